"""The one runner."""

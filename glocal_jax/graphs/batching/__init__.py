"""Padded batches of many small graphs."""

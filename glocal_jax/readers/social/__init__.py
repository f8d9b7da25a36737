"""The archives of social networks."""

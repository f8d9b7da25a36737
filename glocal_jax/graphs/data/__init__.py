"""Data sets: many examples packed into a few arrays, in memory or on disk."""

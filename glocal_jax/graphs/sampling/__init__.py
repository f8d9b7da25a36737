"""Sampled neighbourhoods of one large graph, and exact inference on it."""

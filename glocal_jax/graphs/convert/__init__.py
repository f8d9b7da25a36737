"""Graphs from edge lists, networkx, SciPy and PyG."""

"""A network of graph layers on batches of graphs, beside PyG and jraph."""

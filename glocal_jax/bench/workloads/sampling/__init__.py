"""Training on sampled neighbourhoods of one graph, beside PyG's NeighborLoader."""

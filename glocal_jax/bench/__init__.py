"""The measuring behind `glocal bench`: the layers beside PyG, jraph and PyTorch."""

"""The back ends of the graph primitives, each with its kernels beside it."""

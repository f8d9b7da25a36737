"""The graph layers that can be measured, by the names that `--layer` takes."""

from typing import NamedTuple


class Layer(NamedTuple):
    compared: str  # the parameter of ours whose gradient all systems must agree on
    attends: bool = False  # whether it has heads and attention dropout, and takes edge features
    loops: bool = False  # whether it gives each node a loop, which the peers get beforehand
    jraph: bool = False  # whether jraph's GAT computes it too


LAYERS = {
    "glocal": Layer("kernel", attends=True, loops=True, jraph=True),
    "gat": Layer("kernel", attends=True, loops=True, jraph=True),
    "gatv2": Layer("sender_kernel", attends=True, loops=True),
    "gcn": Layer("kernel", loops=True),
    "sage": Layer("neighbour_kernel"),
    "gin": Layer("mlp.layers.0.kernel"),
    "transformer": Layer("value_kernel", attends=True),
}

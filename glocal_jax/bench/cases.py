"""What is measured: the layers, the measures, and one setting of them."""

import dataclasses
import zlib
from typing import NamedTuple

import numpy as np

CALLS = ("forward", "gradient", "step")  # on one batch that is on the device already
PASSES = ("loading", "epoch")  # over all the graphs, shuffled
MEASURES = CALLS + PASSES


class Layer(NamedTuple):
    """A layer of ours, and PyG's layer that computes the same."""

    ours: str  # a class of `glocal_jax.nn`
    theirs: str  # a class of `torch_geometric.nn`
    attends: bool = True  # whether it has heads and attention dropout, and takes edge features
    jraph: bool = False  # whether jraph's GAT computes it too

    @property
    def weights(self) -> dict[str, str]:
        """Give PyG's name for each parameter of ours. The first is a kernel."""
        from glocal_jax.nn.pyg import COUNTERPARTS

        return COUNTERPARTS[self.theirs].names | {"bias": "bias"}


LAYERS = {
    "glocal": Layer("GlocalConv", "GATConv", jraph=True),  # with β = 1
    "gat": Layer("GATConv", "GATConv", jraph=True),
    "gatv2": Layer("GATv2Conv", "GATv2Conv"),
    "gcn": Layer("GCNConv", "GCNConv", attends=False),
}
BILSTM = "bilstm"


@dataclasses.dataclass(frozen=True)
class Case:
    """A network and its batches. For `BILSTM`, `width` is the units each way."""

    layer: str = "glocal"
    inputs: int = 303
    heads: int = 8
    width: int = 16  # of one head
    depth: int = 2  # layers, with ReLU between them
    edge_features: int = 0
    batch_size: int = 16
    dropout: float = 0.5  # on each layer's input and attention, in the step and the epoch
    measures: tuple[str, ...] = MEASURES

    def __str__(self) -> str:
        if self.layer == BILSTM:
            return f"BiLSTM of {self.width}, batches of {self.batch_size}"
        edges = f", {self.edge_features} edge features" * bool(self.edge_features)
        return f"{self.layer} {self.heads} x {self.width}{edges}, batches of {self.batch_size}"

    def sizes(self) -> list[int]:
        """Give the width of each layer's input."""
        return [self.inputs] + [self.heads * self.width] * (self.depth - 1)


LSTM_CASE = Case(BILSTM, 200, 1, 300, 1, batch_size=64, dropout=0, measures=CALLS[:2])


def weight(name: str, layer: int, shape: tuple[int, ...]) -> np.ndarray:
    """Give a parameter's values, the same in every process. A kernel is [input, output]."""
    random = np.random.default_rng([zlib.crc32(name.encode()), layer])
    scale = shape[0] ** -0.5 if name.endswith("kernel") else 0.1
    return random.standard_normal(shape, np.float32) * np.float32(scale)

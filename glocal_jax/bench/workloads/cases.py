"""What is measured: the measures, the precisions, and one setting of a network."""

import dataclasses
import zlib

import numpy as np

CALLS = ("forward", "gradient", "step")  # on one batch that is on the device already
PASSES = ("loading", "epoch")  # over all the graphs, shuffled
MEASURES = CALLS + PASSES
PRECISIONS = ("highest", "default", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Case:
    """A network and its batches. For a BiLSTM, `width` is the units in each direction."""

    layer: str = "glocal"
    inputs: int = 303
    heads: int = 8
    width: int = 16  # of one head; a layer without heads has heads x width outputs
    depth: int = 2  # layers, with ReLU between them
    edge_features: int = 0
    batch_size: int = 16  # graphs, posts or seeds
    dropout: float = 0.5  # on each layer's input and attention, in the step and the epoch
    precision: str = "highest"
    fanouts: tuple[int, ...] = ()  # one for each layer, if neighbours are sampled
    seeds: int = 0  # how many nodes a sampled epoch starts from
    measures: tuple[str, ...] = MEASURES

    @property
    def outputs(self) -> int:
        return self.heads * self.width

    @property
    def input_gradient(self) -> bool:
        """Whether the inputs get a gradient: a single layer's do, as inside a network."""
        return self.depth == 1

    def sizes(self) -> list[int]:
        """Give the width of each layer's input."""
        return [self.inputs] + [self.outputs] * (self.depth - 1)


def weight(name: str, shape: tuple[int, ...], layer: int = 0) -> np.ndarray:
    """Give a parameter's values, the same in every process. A kernel is [input, output]."""
    random = np.random.default_rng([zlib.crc32(name.encode()), layer])
    scale = shape[0] ** -0.5 if name.endswith("kernel") else 0.1
    return random.standard_normal(shape, np.float32) * np.float32(scale)

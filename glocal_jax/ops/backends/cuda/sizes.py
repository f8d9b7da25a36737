"""The first parameter of every CUDA kernel."""

import struct
from typing import NamedTuple


class Sizes(NamedTuple):
    """It must match `Sizes` in cuda/common.cuh, which explains each field."""

    n_sender: int
    n_receiver: int
    n_edge: int
    n_loop: int = 0
    heads: int = 0
    quads: int = 0
    features: int = 0
    weights: int = 0
    has_node_logits: bool = False
    has_beta: bool = False
    keep: bool = False
    keep_low: bool = False
    threshold: int = 0
    scale: float = 1.0
    slope: float = 1.0

    def packed(self) -> bytes:
        return struct.pack("13I2f", *self)

"""Join graphs into one padded GraphsTuple, on the host."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.gathering import gather_on_host
from glocal_jax.graphs.packing import Packed, check_range, pack
from glocal_jax.graphs.shapes import Shape, Sizes, shape_for


def batch(graphs: Iterable[GraphsTuple], shape: Shape | None = None) -> GraphsTuple:
    """Join graphs and pad them to `shape`, by default to a round size at most about 6% larger.

    Real nodes and edges come first, in their order, and jraph's padding masks work on the result.
    Padding edges are loops spread over the padding nodes, where jraph piles them on one.
    """
    if isinstance(graphs, GraphsTuple):
        raise TypeError("batch takes a list of graphs: write batch([graph])")
    graphs = list(graphs)
    if not graphs:
        raise ValueError("batch needs at least one graph")
    packed = _checked(graphs)
    real = Shape(*packed.offsets[0, :, -1].tolist())
    shape = shape or shape_for(real)
    if not shape.holds(real):
        raise ValueError(f"{shape} has no room for graphs of {real} and their padding")
    return gather_on_host(packed, np.arange(len(graphs)), [shape])


def pad(examples: Sequence[Any], shapes: Sizes, like: Any) -> Any:
    """Join examples that `shapes` holds. `like` gives the fields, so there may be none."""
    return gather_on_host(_checked(examples or [like], like), np.arange(len(examples)), shapes)


def _checked(examples: Sequence[Any], like: Any = None) -> Packed:
    packed = pack(examples, like)
    check_range(packed)
    return packed

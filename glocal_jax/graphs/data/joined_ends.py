"""Join the senders and receivers of many graphs, and check them all at once."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int
from jraph import GraphsTuple

from glocal_jax.graphs.fields import check_edges, edge_ends


def joined_ends(
    graphs: Sequence[GraphsTuple], names: Sequence[str], n_nodes: list[int], n_edges: list[int]
) -> list[Int[np.ndarray, " edge"]]:
    """Give all senders and all receivers, in 32 bits. Each graph's still count from its node 0."""
    joined = []
    for given in zip(*map(edge_ends, graphs), strict=True):
        ends = _joined_if_valid(list(map(np.asarray, given)), n_nodes, n_edges)
        if ends is None:  # only now go graph by graph, which is slow, to say what is wrong
            for graph, n_node, name in zip(graphs, n_nodes, names, strict=True):
                check_edges(graph, n_node, name)
        assert ends is not None
        joined.append(ends)
    return joined


def _joined_if_valid(
    arrays: list[np.ndarray], n_nodes: list[int], n_edges: list[int]
) -> Int[np.ndarray, " edge"] | None:
    if any(array.shape != (n_edge,) for array, n_edge in zip(arrays, n_edges, strict=True)):
        return None
    filled = [array for array in arrays if len(array)]  # an empty one may be of any type
    if not filled:
        return np.zeros(0, np.int32)
    if any(array.dtype.kind not in "iu" for array in filled):
        return None
    ends = np.concatenate(filled)
    lengths = np.array(n_edges)
    has_edges = lengths > 0
    starts = lengths.cumsum() - lengths
    highest = np.maximum.reduceat(ends, starts[has_edges])
    if ends.min() < 0 or (highest >= np.array(n_nodes)[has_edges]).any():
        return None
    return ends.astype(np.int32, copy=False)

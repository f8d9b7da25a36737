"""Read and check the parts of a GraphsTuple."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int
from jraph import GraphsTuple


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def edge_ends(graph: GraphsTuple) -> tuple[Any, Any]:
    """Give senders and receivers, which jraph lets be None in a graph with no edges."""
    if graph.senders is None or graph.receivers is None:
        return np.zeros(0, np.int32), np.zeros(0, np.int32)
    return graph.senders, graph.receivers


def narrow_indices(indices: Any) -> Int[Array, " edge"]:
    """Give indices in 32 bits. A number that does not fit stays out of range."""
    indices = jnp.asarray(indices)
    if indices.dtype.itemsize > 4:
        indices = jnp.where((indices >= 0) & (indices < 2**31), indices, 2**31 - 1)
    return indices.astype(jnp.int32)


def device_ends(graph: GraphsTuple) -> tuple[Int[Array, " edge"], Int[Array, " edge"]]:
    """Give senders and receivers in 32 bits."""
    senders, receivers = edge_ends(graph)
    return narrow_indices(senders), narrow_indices(receivers)


def edge_weights(graph: GraphsTuple) -> Any:
    """Give `edges["weight"]`, or `edges` itself if it is one number for each edge, or None."""
    weights = graph.edges.get("weight") if isinstance(graph.edges, Mapping) else None
    if (shape := getattr(graph.edges, "shape", ())) and shape[1:] in ((), (1,)):
        weights = graph.edges.reshape(-1)
    if weights is not None and np.shape(weights) != np.shape(edge_ends(graph)[0]):
        raise ValueError(f'edges["weight"] needs one number an edge, not shape {np.shape(weights)}')
    return weights


def check_edges(graph: GraphsTuple, n_node: int, name: str = "the graph") -> None:
    """Raise if an edge names a node that does not exist. Under `jit` only shapes are checked."""
    senders, receivers = edge_ends(graph)
    if np.ndim(senders) != 1 or np.shape(senders) != np.shape(receivers):
        raise ValueError(
            f"{name}: senders and receivers must be vectors of one length, not of shapes "
            f"{np.shape(senders)} and {np.shape(receivers)}"
        )
    for field, ends in (("senders", senders), ("receivers", receivers)):
        if is_traced(ends) or not len(ends):
            continue
        ends = np.asarray(ends)
        if ends.dtype.kind not in "iu":
            raise ValueError(f"{name}: {field} must be integers, not {ends.dtype}")
        if ends.min() < 0 or ends.max() >= n_node:
            edge = np.flatnonzero((ends < 0) | (ends >= n_node))[0]
            raise ValueError(
                f"{name}: {field}[{edge}] is {ends[edge]}, out of range for {n_node} nodes"
            )


def owner_of(ends: Int[Array, " owner"], n_row: int) -> Int[Array, " row"]:
    """Give each row's owner from where the owners' rows end, with no loop and no scatter."""
    method = "scan_unrolled" if len(ends) > 8 else "compare_all"  # a scan of one step is a loop
    return jnp.searchsorted(ends, jnp.arange(n_row), side="right", method=method)


def graph_of_node(graph: GraphsTuple, n_node: int) -> Int[Array, " node"]:
    """Give the index of each node's graph."""
    return owner_of(jnp.cumsum(jnp.asarray(graph.n_node)), n_node)

"""Read and check the parts of a GraphsTuple."""

from collections.abc import Mapping, Sequence
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.shapes import MOST_ROWS


def is_traced(tree: PyTree) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def edge_ends(graph: GraphsTuple) -> tuple[Int[Array, " edge"], Int[Array, " edge"]]:
    """Give senders and receivers, which jraph lets be None in a graph with no edges."""
    senders = np.zeros(0, np.int32) if graph.senders is None else graph.senders
    receivers = np.zeros(0, np.int32) if graph.receivers is None else graph.receivers
    return cast(Array, senders), cast(Array, receivers)


def narrow_indices(indices: ArrayLike | Sequence[int]) -> Int[Array, " edge"]:
    """Give indices in 32 bits. A number that does not fit stays out of range."""
    indices = jnp.asarray(indices)
    if indices.dtype.itemsize > 4:
        indices = jnp.where((indices >= 0) & (indices <= MOST_ROWS), indices, MOST_ROWS)
    return indices.astype(jnp.int32)


def device_ends(graph: GraphsTuple) -> tuple[Int[Array, " edge"], Int[Array, " edge"]]:
    """Give senders and receivers in 32 bits."""
    senders, receivers = edge_ends(graph)
    return narrow_indices(senders), narrow_indices(receivers)


def edge_weights(graph: GraphsTuple) -> Array | None:
    """Give `edges["weight"]`, or `edges` itself if it is one number for each edge, or None."""
    weights = graph.edges.get("weight") if isinstance(graph.edges, Mapping) else None
    shape = getattr(graph.edges, "shape", ())
    if shape and shape[1:] in ((), (1,)):
        weights = graph.edges
    if getattr(weights, "shape", ())[1:] == (1,):
        weights = weights.reshape(-1)  # type: ignore[union-attr]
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
    for field, given in (("senders", senders), ("receivers", receivers)):
        if is_traced(given) or not len(given):
            continue
        ends = np.asarray(given)
        if ends.dtype.kind not in "iu":
            raise ValueError(f"{name}: {field} must be integers, not {ends.dtype}")
        if ends.min() < 0 or ends.max() >= n_node:
            edge = np.flatnonzero((ends < 0) | (ends >= n_node))[0]
            advice = "; nodes are numbered from 0" if ends.max() == n_node else ""
            raise ValueError(
                f"{name}: {field}[{edge}] is {ends[edge]}, out of range for {n_node} nodes{advice}"
            )


def check_graphs(batch: PyTree, name: str = "the batch") -> None:
    """Raise if an edge of any GraphsTuple in a pytree names a node that does not exist.

    Under `jit` such an edge would be dropped in silence. The arrays may have leading axes, as they
    have with a batch for each device.
    """
    for graph in jax.tree.leaves(batch, is_leaf=lambda tree: isinstance(tree, GraphsTuple)):
        if not isinstance(graph, GraphsTuple) or graph.senders is None:
            continue
        senders, receivers = map(_local_values, edge_ends(graph))
        node_axis = np.ndim(graph.senders) - 1
        features = graph.nodes.get("features") if isinstance(graph.nodes, Mapping) else None
        shapes = map(np.shape, jax.tree.leaves(graph.nodes if features is None else features))
        counts = [shape[node_axis] for shape in shapes if len(shape) > node_axis]
        if not counts and graph.n_node is not None:
            counts = np.atleast_1d(_local_values(graph.n_node)).sum(axis=-1).ravel().tolist()
        if counts:
            flat = graph._replace(senders=senders.ravel(), receivers=receivers.ravel())
            check_edges(flat, max(counts), name)


def _local_values(array: ArrayLike) -> np.ndarray:
    """Give an array on the host. Of one that spans several processes, give this one's part."""
    if isinstance(array, jax.Array) and not array.is_fully_addressable:
        return np.concatenate([shard.data for shard in array.addressable_shards])
    return np.asarray(array)


def checked_counts(graph: GraphsTuple, name: str) -> tuple[list[int], list[int]]:
    """Give `n_node` and `n_edge`. Without an `n_edge`, all edges are the first graph's."""
    n_node = _counts(graph.n_node, "n_node", name)
    senders, _ = edge_ends(graph)
    n_sent = int(np.size(senders))
    if graph.n_edge is None:
        n_edge = [n_sent] + [0] * (len(n_node) - 1)
    else:
        n_edge = _counts(graph.n_edge, "n_edge", name)
    if len(n_edge) != len(n_node) or sum(n_edge) != n_sent:
        check_edges(graph, sum(n_node), name)  # in case the fault is theirs
        raise ValueError(f"{name}: n_edge does not add up to its {n_sent} edges, graph by graph")
    if max(sum(n_node), n_sent) > MOST_ROWS:
        raise ValueError(
            f"{name}: an n_node of {sum(n_node):,} with {n_sent:,} edges is too large "
            "for 32-bit indices"
        )
    return n_node, n_edge


def _counts(given: ArrayLike, field: str, name: str) -> list[int]:
    array = np.asarray(given)
    counts = array.tolist() if array.ndim == 1 and array.dtype.kind in "iuf" else []
    if array.dtype.kind == "f":
        are_whole = all(count.is_integer() for count in counts)
        counts = [int(count) for count in counts] if are_whole else []
    if not counts or min(counts) < 0:
        raise ValueError(f"{name}: {field} must be a vector of counts, such as [5], not {array}")
    return counts


def owner_of(ends: Int[Array, " owner"], n_row: int) -> Int[Array, " row"]:
    """Give the group of each row, where group i is the rows from `ends[i - 1]` to `ends[i]`."""
    method = "scan_unrolled" if len(ends) > 8 else "compare_all"  # a scan of one step is a loop
    return jnp.searchsorted(ends, jnp.arange(n_row), side="right", method=method)


def graph_of_node(graph: GraphsTuple, n_node: int) -> Int[Array, " node"]:
    """Give the index of each node's graph."""
    return owner_of(jnp.cumsum(jnp.asarray(graph.n_node)), n_node)

"""Pooling: the sum, mean or maximum of the features of each graph's nodes."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from jraph import GraphsTuple

from glocal_jax.graphs.fields import is_traced, owner_of
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import as_floats, sum_type
from glocal_jax.nn.common.graph_io import features_in
from glocal_jax.nn.common.parameters import Reduction, check_reduction
from glocal_jax.ops.backends.indexing import Segments, segments_of


def membership(n_node: ArrayLike | None, n_row: int) -> tuple[Segments, Int[Array, "graph 1"]]:
    """Give each node's graph and the graphs' sizes. With no `n_node` there is one graph."""
    sizes = jnp.full(1, n_row) if n_node is None else jnp.asarray(n_node)
    if sizes.ndim != 1:
        raise ValueError(f"n_node needs one size for each graph, not shape {sizes.shape}")
    ends, n_graph = jnp.cumsum(sizes), sizes.shape[0]
    if jax.export.is_symbolic_dim(n_graph):  # a binary search needs a known depth
        graph_of_node = jnp.cumsum(jax.ops.segment_sum(jnp.ones_like(ends), ends, n_row))
    else:
        graph_of_node = owner_of(ends, n_row)
    return segments_of(graph_of_node.astype(jnp.int32), n_graph), sizes[:, None]


def _check_total(n_node: ArrayLike | None, n_row: int) -> None:
    if n_node is None or is_traced(n_node) or jax.export.is_symbolic_dim(n_row):
        return
    total = np.asarray(n_node).sum()
    if total != n_row:
        raise ValueError(
            f"n_node holds the graphs' sizes, which must add up to {n_row} nodes, not {total}"
        )


@on_any_mesh
@jax.named_scope("pool")
def pool(
    x: Float[ArrayLike, "node ..."] | GraphsTuple,
    reduction: Reduction = "mean",
    *,
    n_node: Int[ArrayLike, " graph"] | None = None,
) -> Float[Array, "graph ..."]:
    """Combine the features of each graph's nodes.

        out[g] = reduction(x[i] for each node i of graph g)

    Args:
        x: a row of any shape for each node, [node, ...], or a GraphsTuple.
        reduction: "sum", "mean" or "max".
        n_node: [graph], the number of nodes in each graph of a batch. By default a GraphsTuple has
            its own, and an array is one graph.

    Returns:
        A row for each graph, [graph, ...], padding graphs included. A graph with no nodes gets
        zeros.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax import nn
        >>> nn.pool(jnp.array([[1.0], [3.0], [7.0]]), "mean", n_node=jnp.array([2, 1])).tolist()
        [[2.0], [7.0]]
        >>> energies = jnp.array([-1.0, -3.0, -7.0])  # one for each atom
        >>> nn.pool(energies, "sum", n_node=jnp.array([2, 1])).tolist()
        [-4.0, -7.0]
    """
    check_reduction("the reduction", reduction)
    features = features_in(x.nodes) if isinstance(x, GraphsTuple) else x
    if isinstance(features, tuple) or np.ndim(features) == 0:
        where = 'graph.nodes or graph.nodes["features"]' if isinstance(x, GraphsTuple) else "x"
        raise ValueError(f"{where} must be an array with a row for each node")
    features = as_floats(features)
    if isinstance(x, GraphsTuple):
        n_node = x.n_node if n_node is None else n_node
    else:
        _check_total(n_node, features.shape[0])

    rows = features.astype(sum_type(features.dtype))
    graphs, sizes = membership(n_node, rows.shape[0])
    sizes = sizes.reshape(sizes.shape[0], *(1,) * (rows.ndim - 1))
    if reduction == "max":
        largest = jax.ops.segment_max(rows, graphs.ids, sizes.shape[0], indices_are_sorted=True)
        return jnp.where(sizes > 0, largest, 0).astype(features.dtype)
    sums = graphs.sum(rows)
    return (sums / sizes.clip(1) if reduction == "mean" else sums).astype(features.dtype)

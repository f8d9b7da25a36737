"""Pooling: the sum, mean or maximum of the features of each graph's nodes."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.graphs.fields import graph_of_node
from glocal_jax.nn.graph_io import read_features
from glocal_jax.ops.graph.indexing import Segments, segments_of


def membership(graph: GraphsTuple, n_node: int) -> tuple[Segments, Float[Array, "graph 1"]]:
    """Give each node's graph, as if by an edge to it, and the graphs' sizes."""
    sizes = jnp.asarray(graph.n_node, jnp.float32)[:, None]
    return segments_of(graph_of_node(graph, n_node).astype(jnp.int32), len(sizes)), sizes


def _maximum(x: Array, owners: Segments, sizes: Array) -> Array:
    top = jax.ops.segment_max(x, owners.ids, len(sizes), indices_are_sorted=True)
    return jnp.where(sizes > 0, top, 0)


_REDUCTIONS: dict[str, Callable[[Array, Segments, Array], Array]] = {
    "sum": lambda x, owners, sizes: owners.sum(x),
    "mean": lambda x, owners, sizes: owners.sum(x) / sizes.clip(1),
    "max": _maximum,
}


@jax.named_scope("pool")
def pool(
    graph: GraphsTuple, reduction: Literal["sum", "mean", "max"] = "mean"
) -> Float[Array, "graph feature"]:
    """Give a row for each graph, padding graphs included. A graph with no nodes gives zeros."""
    if reduction not in _REDUCTIONS:
        raise ValueError(f"the reduction must be one of {tuple(_REDUCTIONS)}, not {reduction!r}")
    features = read_features(graph)
    wide = features.astype(jnp.promote_types(features.dtype, jnp.float32))
    return _REDUCTIONS[reduction](wide, *membership(graph, len(features))).astype(features.dtype)

"""Weighted degrees, which GCN and Chebyshev layers normalise by."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.fields import edge_weights, is_traced
from glocal_jax.nn.graph_io import read_edges

Degrees = Callable[[Array, ops.Edges, int, ops.Backend], Float[Array, "node 1"]]


def read_weights(graph: GraphsTuple, edges: ops.Edges) -> Float[Array, " edge"]:
    weights = edge_weights(graph)
    return jnp.asarray(jnp.ones(len(edges.senders)) if weights is None else weights, jnp.float32)


def incoming(
    weights: Array, edges: ops.Edges, n_node: int, backend: ops.Backend
) -> Float[Array, "node 1"]:
    return ops.aggregate(edges, jnp.ones((n_node, 1), jnp.float32), "sum", weights, backend)


def inverse_root(degree: Array) -> Array:
    return jnp.where(degree > 0, jax.lax.rsqrt(jnp.where(degree > 0, degree, 1)), 0)


def check_degrees(graph: GraphsTuple, n_node: int, degrees: Degrees) -> None:
    """Raise if the host can see that a degree is negative, and so has no square root."""
    weights = edge_weights(graph)
    if weights is None or is_traced((weights, graph.senders, graph.receivers)):
        return
    if not (np.asarray(weights) < 0).any():
        return
    with jax.ensure_compile_time_eval():
        edges = read_edges(graph, n_node)
        found = np.asarray(degrees(read_weights(graph, edges), edges, n_node, "segment"))[:, 0]
    if (found < 0).any():
        raise ValueError(
            f"negative edge weights give node {found.argmin()} the degree {found.min():g}, which "
            "has no square root; use the weights' sizes, or pass them as edge features to GATConv"
        )

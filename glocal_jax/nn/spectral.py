"""GCN and Chebyshev convolutions as pure functions. Both read `edges["weight"]` if it is there."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.fields import edge_weights
from glocal_jax.nn.graph_io import project, read_beta, read_edges, read_features, write_features
from glocal_jax.nn.parameters import Params


def _weights(graph: GraphsTuple, edges: ops.Edges) -> Float[Array, " edge"]:
    weights = edge_weights(graph)
    return jnp.asarray(jnp.ones(len(edges.senders)) if weights is None else weights, jnp.float32)


def _incoming(
    weights: Array, edges: ops.Edges, n_node: int, backend: ops.Backend
) -> Float[Array, "node 1"]:
    return ops.propagate(jnp.ones((n_node, 1), jnp.float32), weights, edges, backend)


def _inverse_root(degree: Array) -> Array:
    return jnp.where(degree > 0, jax.lax.rsqrt(jnp.where(degree > 0, degree, 1)), 0)


def _loop_weights(
    weights: Array, edges: ops.Edges, n_node: int, backend: ops.Backend
) -> Float[Array, "node 1"]:
    """Give each node's loop the weight that the input gives it (the mean of several), or 1."""
    loops = ops.Edges(
        jnp.where(edges.senders == edges.receivers, edges.senders, -1), edges.receivers
    )
    count = _incoming(jnp.ones_like(weights), loops, n_node, backend)
    return jnp.where(count > 0, _incoming(weights, loops, n_node, backend) / count.clip(1), 1)


@jax.named_scope("gcn_conv")
def gcn_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    use_beta: bool = False,
    beta: Any = None,
    self_loops: bool = True,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> GraphsTuple:
    """Apply Eq. 5, with no activation. With `use_beta` or a `beta`, senders are scaled by β."""
    features = read_features(graph, dtype)
    n_node = len(features)
    edges = read_edges(graph, n_node, skip_loops=self_loops)
    weights = _weights(graph, edges)
    own: Any = float(self_loops)
    if self_loops and edge_weights(graph) is not None:
        own = _loop_weights(weights, edges, n_node, backend)
    norm = _inverse_root(_incoming(weights, edges, n_node, backend) + own)
    values = project(features, params["kernel"]) * norm
    if use_beta or beta is not None:
        values *= read_beta(graph, beta, n_node)[:, None]
    out = (ops.propagate(values, weights, edges, backend) + own * values) * norm
    return write_features(graph, out, params, features.dtype)


@jax.named_scope("cheb_conv")
def cheb_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    lambda_max: float = 2.0,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> GraphsTuple:
    """Apply Eq. 2 to the normalised Laplacian of the graph without its loops, with no activation.

    The polynomial is evaluated by Clenshaw's recurrence after the projections, so that sums over
    edges have the output's width.
    """
    features = read_features(graph, dtype)
    edges = read_edges(graph, len(features), skip_loops=True)
    weights = _weights(graph, edges)
    norm = _inverse_root(_incoming(weights, edges.reversed(), len(features), backend))

    def scaled_laplacian(x: Array) -> Array:
        return (x - norm * ops.propagate(norm * x, weights, edges, backend)) * (2 / lambda_max) - x

    first, *terms = (project(features, kernel) for kernel in params["kernel"])
    out = first
    if terms:
        current, previous = terms[-1], jnp.zeros_like(first)
        for term in terms[-2::-1]:
            current, previous = term + 2 * scaled_laplacian(current) - previous, current
        out = first + scaled_laplacian(current) - previous
    return write_features(graph, out, params, features.dtype)

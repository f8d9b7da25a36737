"""Edge weights and weighted degrees, which GCN and Chebyshev layers normalise by."""

import warnings
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.fields import edge_weights, is_traced
from glocal_jax.nn.common.graph_io import read_field

Weights = Float[Array, " edge"] | None  # None where every edge weighs 1
Degrees = Callable[[Edges, Weights, DTypeLike, ops.Backend], Float[Array, "node 1"]]


def read_weights(x: ArrayLike | GraphsTuple, given: ArrayLike | None = None) -> ArrayLike | None:
    """Give the edge weights that were given or else, if `x` is a graph, its own."""
    if given is not None or not isinstance(x, GraphsTuple):
        return given
    weights, features = edge_weights(x), read_field(x, "edges", "features", None)
    one_number_each = features is not None and np.shape(features)[1:] in ((), (1,))
    if weights is None and one_number_each and jnp.issubdtype(features.dtype, jnp.integer):
        warnings.warn(
            'this layer ignores edges["features"], which has a whole number for each edge. If they '
            'are weights, put them in edges["weight"]; if not, call layer(x, Edges.of(graph))',
            stacklevel=3,
        )
    return weights


def as_weights(weights: ArrayLike | None, edges: Edges, dtype: DTypeLike) -> Weights:
    if weights is None:
        return None
    if np.shape(weights) not in ((edges.n_edge,), (edges.n_edge, 1)):
        raise ValueError(
            f"weights needs one number for each of {edges.n_edge} edges, "
            f"not shape {np.shape(weights)}"
        )
    return jnp.asarray(weights, dtype).reshape(edges.n_edge)


def in_degrees(
    edges: Edges, weights: Weights, dtype: DTypeLike, backend: ops.Backend
) -> Float[Array, "node 1"]:
    """Sum the weights of each receiver's edges, or count the edges if they have none."""
    return ops.aggregate(edges, jnp.ones((edges.n_sender, 1), dtype), "sum", weights, backend)


def inverse_root(degree: Array) -> Array:
    """Give 1 / sqrt(degree), or 0 where the degree is not positive."""
    positive = degree > 0
    return jnp.where(positive, jax.lax.rsqrt(jnp.where(positive, degree, 1)), 0)


def check_degrees(edges: Edges, weights: ArrayLike | None, degrees: Degrees) -> None:
    """Raise if the host can see that a degree is negative, and so has no square root."""
    if weights is None or is_traced((weights, edges.senders, edges.receivers)):
        return
    if not (np.asarray(weights) < 0).any():
        return
    with jax.ensure_compile_time_eval():
        checked = as_weights(weights, edges, jnp.float32)
        found = np.asarray(degrees(edges, checked, jnp.float32, "segment"))[:, 0]
    if (found < 0).any():
        raise ValueError(
            f"negative edge weights give node {found.argmin()} the degree {found.min():g}, which "
            "has no square root; use the weights' sizes, or pass them as edge features to GATConv"
        )

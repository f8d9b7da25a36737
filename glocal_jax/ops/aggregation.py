"""The public primitives `aggregate` and `edge_dot`, and two uses of the first on edges' rows."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.registry import BACKENDS, Backend
from glocal_jax.ops.primitives import dot_rows, reduce_rows

Reduction = Literal["sum", "mean", "max"]


def _check(edges: Edges, backend: Backend) -> None:
    BACKENDS.check(backend)
    if not isinstance(edges, Edges):
        raise TypeError(
            f"edges must be a graphs.Edges, not a {type(edges).__name__}; "
            "for a graph, use graphs.Edges.of(graph)"
        )


def _as_floats(name: str, given: ArrayLike) -> Array:
    array = jnp.asarray(given)
    if jnp.issubdtype(array.dtype, jnp.complexfloating):
        raise TypeError(f"{name} must be real, not {array.dtype}")
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(jnp.float32)


def _as_rows(name: str, given: ArrayLike, count: int, end: str) -> Array:
    rows = _as_floats(name, given)
    if rows.shape[:1] != (count,):
        raise ValueError(f"{name} needs a row for each of {count} {end}s, not shape {rows.shape}")
    return rows


def _as_weights(given: ArrayLike, edges: Edges, values: Array) -> Float[Array, "edge head"]:
    weights = _as_floats("weights", given)
    per_edge = (edges.n_edge,)
    per_head = (edges.n_edge, *values.shape[1:2])
    if weights.shape not in (per_edge, (edges.n_edge, 1), per_head):
        raise ValueError(
            f"weights needs one number for each edge, {per_edge}, or for each edge and head, "
            f"{per_head}, not shape {weights.shape}"
        )
    return flatten(weights)


@jax.named_scope("aggregate")
def aggregate(
    edges: Edges,
    values: Float[ArrayLike, "sender ..."],
    reduce: Reduction = "sum",
    weights: Float[ArrayLike, " edge"] | Float[ArrayLike, "edge head"] | None = None,
    backend: Backend = "auto",
) -> Float[Array, "receiver ..."]:
    """Combine, at each receiver, the values of the nodes that send to it.

        out[i] = reduce(weights[e] * values[j] for each edge e from j to i)

    The mean divides by the number of edges, whatever their weights. Edges that tie for a maximum
    share its gradient equally. Sums are taken in float32 at least.

    Args:
        edges: who sends to whom. No self loops are added.
        values: one row of any shape for each sender, [n_sender, ...].
        reduce: how a receiver's messages are combined: "sum", "mean" or "max".
        weights: one factor for each edge, [edge]; by default 1. With values of shape
            [n_sender, head, ...] there may be one for each edge and head, [edge, head].
        backend: the name of a back end, or "auto" for the platform's default.

    Returns:
        One row for each receiver, [n_receiver, ...], in the values' float type. A receiver with no
        edges gets zeros.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn.functional import aggregate
        >>> edges = Edges(senders=[0, 1], receivers=[0, 0], n_sender=2, n_receiver=1)
        >>> aggregate(edges, jnp.array([[1.0], [3.0]]), "mean")
        Array([[2.]], dtype=float32)
    """
    _check(edges, backend)
    if reduce not in get_args(Reduction):
        raise ValueError(f"reduce must be one of {get_args(Reduction)}, not {reduce!r}")
    values = _as_rows("values", values, edges.n_sender, "sender")
    if weights is not None:
        weights = _as_weights(weights, edges, values)
    out = reduce_rows(edges, flatten(values), weights, reduce, backend)
    return out.reshape(edges.n_receiver, *values.shape[1:]).astype(values.dtype)


@jax.named_scope("edge_dot")
def edge_dot(
    edges: Edges,
    at_sender: Float[ArrayLike, "sender ... width"],
    at_receiver: Float[ArrayLike, "receiver ... width"],
    backend: Backend = "auto",
) -> Float[Array, "edge ..."]:
    """Give each edge the dot product of its two ends' rows.

        out[e] = at_sender[j] · at_receiver[i], for the edge e from j to i

    These are the scores of link prediction, and the logits of dot-product attention. The fused
    back ends make no array with a row for each edge.

    Args:
        edges: the pairs of nodes to score.
        at_sender: [n_sender, width], or with heads [n_sender, head, width].
        at_receiver: rows of the same shape for the receivers.
        backend: the name of a back end, or "auto" for the platform's default.

    Returns:
        [edge], or with heads [edge, head], in the rows' float type. An absent edge gets 0.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn.functional import edge_dot
        >>> users, films = jnp.array([[1.0, 2.0]]), jnp.array([[1.0, 0.0], [3.0, 1.0]])
        >>> edge_dot(Edges([0, 0], [0, 1], n_sender=1, n_receiver=2), users, films)
        Array([1., 5.], dtype=float32)
    """
    _check(edges, backend)
    at_sender = _as_rows("at_sender", at_sender, edges.n_sender, "sender")
    at_receiver = _as_rows("at_receiver", at_receiver, edges.n_receiver, "receiver")
    if at_sender.ndim not in (2, 3) or at_sender.shape[1:] != at_receiver.shape[1:]:
        raise ValueError(
            "at_sender and at_receiver must both be [node, width] or [node, head, width], with "
            f"rows alike, not of shapes {at_sender.shape} and {at_receiver.shape}"
        )
    heads = at_sender.shape[1] if at_sender.ndim == 3 else 1
    out = dot_rows(edges, flatten(at_sender), flatten(at_receiver), heads, backend)
    dtype = jnp.result_type(at_sender, at_receiver)
    return out.reshape(edges.n_edge, *at_sender.shape[1:-1]).astype(dtype)


def collect(
    edges: Edges,
    rows: Float[Array, "edge ..."],
    reduce: Reduction = "sum",
    backend: Backend = "auto",
) -> Float[Array, "receiver ..."]:
    """Combine the rows of each receiver's edges."""
    return aggregate(edges.incidence(), rows, reduce, backend=backend)


def take_senders(
    edges: Edges, values: Float[Array, "sender ..."], backend: Backend = "auto"
) -> Float[Array, "edge ..."]:
    """Give each edge its sender's row, or zeros if it is absent. The gradient is `collect`."""
    sender_to_edge = edges.reversed().incidence().reversed()
    return aggregate(sender_to_edge, values, backend=backend)

"""The graph primitives. Each checks its arguments, and then runs on the back end that is asked for.

Float types and empty operands are settled here, so that no back end meets them.
"""

import functools
from collections.abc import Callable
from typing import Literal, TypeVar, get_args

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.protocol import Primitives
from glocal_jax.ops.backends.registry import BACKENDS, REFERENCE, Backend
from glocal_jax.ops.operands import Attention, GATv2
from glocal_jax.ops.table import BackendSpec

Tree = TypeVar("Tree")


def _float_type(operands: object) -> jnp.dtype:
    """Give the type to compute in: float64 if any operand has it, else float32."""
    wide = any(x.dtype == jnp.float64 for x in jax.tree.leaves(operands))
    return jnp.dtype(jnp.float64 if wide else jnp.float32)


def _cast(operands: Tree, dtype: DTypeLike) -> Tree:
    def cast(x: Array) -> Array:
        return x.astype(dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x

    return jax.tree.map(cast, operands)


def _run(backend: Backend, primitive: Callable[[Primitives], Callable], *operands: object) -> Array:
    """The fused kernels compute in float32, so for float64 "auto" takes the reference."""
    is_double = _float_type(operands) == jnp.float64

    def choose(spec: BackendSpec) -> Callable:
        function = primitive(spec.primitives)
        if is_double and spec.fused:
            return lambda *x: function(*_cast(x, jnp.float32)).astype(jnp.float64)
        return function

    return BACKENDS.run(
        REFERENCE if is_double and backend == "auto" else backend, choose, *operands
    )


@functools.partial(jax.jit, static_argnames=("reduce", "backend"))
def reduce_rows(
    edges: Edges,
    values: Float[Array, "sender row"],
    weights: Float[Array, "edge head"] | None,
    reduce: Literal["sum", "mean", "max"],
    backend: Backend,
) -> Float[Array, "receiver row"]:
    """Reduce the values of each receiver's senders, each head times its edge's weight."""
    dtype = _float_type((values, weights))
    if 0 in (*values.shape, edges.n_edge, edges.n_receiver):
        return jnp.zeros((edges.n_receiver, values.shape[1]), dtype)
    weights = _cast(weights, dtype)
    if dtype == jnp.float64:  # narrower values are otherwise converted only as they are read
        values = values.astype(dtype)
    if reduce == "max":
        return _run(backend, lambda on: on.weighted_max, edges, values, weights)
    sums = _run(backend, lambda on: on.weighted_sum, edges, values, weights)
    if reduce == "mean":
        degrees = _run(backend, lambda on: on.in_degrees, edges)
        return sums / degrees.clip(1).astype(dtype)[:, None]
    return sums


@functools.partial(jax.jit, static_argnames=("heads", "backend"))
def dot_rows(
    edges: Edges,
    at_sender: Float[Array, "sender row"],
    at_receiver: Float[Array, "receiver row"],
    heads: int,
    backend: Backend,
) -> Float[Array, "edge head"]:
    """Give each head's dot product of an edge's two ends."""
    dtype = _float_type((at_sender, at_receiver))
    if 0 in (*at_sender.shape, edges.n_edge, edges.n_receiver):
        return jnp.zeros((edges.n_edge, heads), dtype)
    operands = _cast((edges, at_sender, at_receiver), dtype)
    return _run(backend, lambda on: functools.partial(on.edge_dot, heads=heads), *operands)


def _prepared(a: Attention) -> Attention:
    """Give operands of one float type, whose two node terms have one form."""
    if a.receiver_attention is not None and a.edges.n_sender != a.edges.n_receiver:
        raise ValueError("receivers that are not the senders need receiver_logits, not a vector")
    a = _cast(a, _float_type(a))
    return a if a.has_vectors else a.with_node_logits()


@functools.partial(jax.jit, static_argnames="backend")
def attend(a: Attention, backend: Backend) -> Float[Array, "receiver head width"]:
    """Sum neighbours' values, each weighted by its attention times its β (Glocal, Eq. 13)."""
    if 0 in (*a.values.shape, a.n_message, a.edges.n_receiver):
        return jnp.zeros((a.edges.n_receiver, *a.values.shape[1:]), _float_type(a))
    return _run(backend, lambda on: on.attend, _prepared(a))


@functools.partial(jax.jit, static_argnames="backend")
def attention_weights(
    a: Attention, backend: Backend = REFERENCE
) -> tuple[Float[Array, "edge head"], Float[Array, "receiver head"]]:
    """Give α (Eq. 7), before β and dropout: for each edge, and for each receiver's added loop."""
    n_sender, heads, _ = a.values.shape
    if 0 in (n_sender, heads, a.n_message, a.edges.n_receiver):
        weights = jnp.zeros((a.n_message, heads), _float_type(a))
    else:
        weights = _run(backend, lambda on: on.attention_weights, _prepared(a))
    n_edge = a.edges.n_edge
    without_loop = a.edges.n_receiver - a.n_loop
    return weights[:n_edge], jnp.pad(weights[n_edge:], ((0, without_loop), (0, 0)))


@functools.partial(jax.jit, static_argnames="backend")
def gatv2_logits(p: GATv2, backend: Backend) -> Float[Array, "message head"]:
    """Give GATv2's logit for each message, and 0 for an absent edge."""
    dtype = _float_type(p)
    n_message = p.features.shape[0]
    if 0 in (*p.at_sender.shape, n_message, p.edges.n_receiver):
        return jnp.zeros((n_message, len(p.attention)), dtype)
    return _run(backend, lambda on: on.gatv2_logits, _cast(p, dtype))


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

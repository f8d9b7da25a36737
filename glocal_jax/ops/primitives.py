"""The graph primitives. Each checks its arguments, and then runs on the back end that is asked for.

Float types and empty operands are settled here, so that no back end meets them.
"""

import functools
from collections.abc import Callable
from typing import Literal, TypeVar, get_args

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, Shaped

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.indexing import take_or_zero
from glocal_jax.ops.backends.protocol import Primitives
from glocal_jax.ops.backends.registry import BACKENDS, REFERENCE, Backend
from glocal_jax.ops.operands import Attention, GATv2, ReluSum
from glocal_jax.ops.table import BackendSpec

Reduction = Literal["sum", "mean", "max"]
_End = Literal["sender", "receiver"]
Tree = TypeVar("Tree")


def _float_type(operands: object) -> jnp.dtype:
    """Give the type to compute in: float64 if any operand has it, else float32."""
    wide = any(x.dtype == jnp.float64 for x in jax.tree.leaves(operands))
    return jnp.dtype(jnp.float64 if wide else jnp.float32)


def _cast(operands: Tree, dtype: DTypeLike) -> Tree:
    def cast(x: Array) -> Array:
        return x.astype(dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x

    return jax.tree.map(cast, operands)


def _map_edges(function: Callable[[Edges], Edges], operands: Tree) -> Tree:
    def is_edges(x: object) -> bool:
        return isinstance(x, Edges)

    return jax.tree.map(lambda x: function(x) if is_edges(x) else x, operands, is_leaf=is_edges)


def _run(backend: Backend, primitive: Callable[[Primitives], Callable], *operands: object) -> Array:
    """The fused kernels compute in float32, so for float64 "auto" takes the reference."""
    is_double = _float_type(operands) == jnp.float64

    def choose(spec: BackendSpec) -> Callable:
        def run(*operands: object) -> Array:
            function = primitive(spec.primitives)
            operands = _map_edges(spec.primitives.group, operands)
            if is_double and spec.fused:
                return function(*_cast(operands, jnp.float32)).astype(jnp.float64)
            return function(*operands)

        return run

    return BACKENDS.run(
        REFERENCE if is_double and backend == "auto" else backend, choose, *operands
    )


@functools.partial(jax.jit, static_argnames=("reduce", "backend"))
def _reduce_rows(
    edges: Edges,
    values: Float[Array, "sender row"],
    weights: Float[Array, "edge head"] | None,
    reduce: Reduction,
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
    if reduce == "mean":
        return _run(backend, lambda on: on.weighted_mean, edges, values, weights)
    return _run(backend, lambda on: on.weighted_sum, edges, values, weights)


@functools.partial(jax.jit, static_argnames=("reduce", "backend"))
def _collect_rows(
    edges: Edges, rows: Float[Array, "edge row"], reduce: Reduction, backend: Backend
) -> Float[Array, "receiver row"]:
    dtype = _float_type(rows)
    if 0 in (*rows.shape, edges.n_sender, edges.n_receiver):
        return jnp.zeros((edges.n_receiver, rows.shape[1]), dtype)
    operands = edges, rows.astype(dtype)
    if reduce == "max":
        return _run(backend, lambda on: on.collect_max, *operands)
    return _run(backend, lambda on: functools.partial(on.collect, mean=reduce == "mean"), *operands)


@functools.partial(jax.jit, static_argnames=("end", "backend"))
def _take_rows(
    edges: Edges, values: Shaped[Array, "node row"], end: _End, backend: Backend
) -> Shaped[Array, "edge row"]:
    if 0 in (values.shape[1], edges.n_edge, edges.n_sender, edges.n_receiver):
        return jnp.zeros((edges.n_edge, values.shape[1]), values.dtype)
    if not jnp.issubdtype(values.dtype, jnp.floating):
        nodes = edges.senders if end == "sender" else edges.receivers
        return take_or_zero(values, jnp.where(edges.present(), nodes, -1))

    def take(on: Primitives, edges: Edges, values: Array) -> Array:
        return on.at_receivers(edges.reversed() if end == "sender" else edges, values)

    wide = values.astype(_float_type(values))  # in which the gradient is summed
    return _run(backend, lambda on: functools.partial(take, on), edges, wide).astype(values.dtype)


@functools.partial(jax.jit, static_argnames="backend")
def _relu_sum_rows(p: ReluSum, backend: Backend) -> Float[Array, "receiver row"]:
    dtype = _float_type(p)
    if 0 in (*p.at_sender.shape, p.edges.n_edge, p.edges.n_receiver):
        return jnp.zeros((p.edges.n_receiver, p.at_sender.shape[1]), dtype)
    return _run(backend, lambda on: on.relu_sum, _cast(p, dtype))


@functools.partial(jax.jit, static_argnames=("heads", "backend"))
def _dot_rows(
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
@on_any_mesh
def attend(a: Attention, backend: Backend) -> Float[Array, "receiver head width"]:
    """Sum neighbours' values, each weighted by its attention times its β (Glocal, Eq. 13)."""
    if 0 in (*a.values.shape, a.n_message, a.edges.n_receiver):
        return jnp.zeros((a.edges.n_receiver, *a.values.shape[1:]), _float_type(a))
    return _run(backend, lambda on: on.attend, _prepared(a))


@functools.partial(jax.jit, static_argnames="backend")
@on_any_mesh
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
@on_any_mesh
def gatv2_logits(p: GATv2, backend: Backend) -> Float[Array, "message head"]:
    """Give GATv2's logit for each message, and 0 for an absent edge."""
    dtype = _float_type(p)
    n_message = p.features.shape[0]
    if 0 in (*p.at_sender.shape, n_message, p.edges.n_receiver):
        return jnp.zeros((n_message, len(p.attention)), dtype)
    return _run(backend, lambda on: on.gatv2_logits, _cast(p, dtype))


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


def _check_rows(name: str, rows: Array, count: int, owner: str) -> None:
    if rows.shape[:1] != (count,):
        raise ValueError(f"{name} needs a row for each of {count} {owner}s, not shape {rows.shape}")


def _as_rows(name: str, given: ArrayLike, count: int, owner: str) -> Array:
    rows = _as_floats(name, given)
    _check_rows(name, rows, count, owner)
    return rows


def _check_reduction(reduce: Reduction) -> None:
    if reduce not in get_args(Reduction):
        raise ValueError(f"reduce must be one of {get_args(Reduction)}, not {reduce!r}")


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


@on_any_mesh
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
    _check_reduction(reduce)
    values = _as_floats("values", values)
    if values.shape[:1] == (edges.n_edge,) and edges.n_edge != edges.n_sender:
        raise ValueError(
            f"values needs a row for each of {edges.n_sender} senders, not shape {values.shape}; "
            "to combine a row for each edge, use collect(edges, values)"
        )
    _check_rows("values", values, edges.n_sender, "sender")
    if weights is not None:
        weights = _as_weights(weights, edges, values)
    out = _reduce_rows(edges, flatten(values), weights, reduce, backend)
    return out.reshape(edges.n_receiver, *values.shape[1:]).astype(values.dtype)


@on_any_mesh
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
    out = _dot_rows(edges, flatten(at_sender), flatten(at_receiver), heads, backend)
    dtype = jnp.result_type(at_sender, at_receiver)
    return out.reshape(edges.n_edge, *at_sender.shape[1:-1]).astype(dtype)


@on_any_mesh
@jax.named_scope("at_senders")
def at_senders(
    edges: Edges, values: Shaped[ArrayLike, "sender ..."], backend: Backend = "auto"
) -> Shaped[Array, "edge ..."]:
    """Give each edge the row of its sender.

        out[e] = values[j], for the edge e from j to i

    This is `values[edges.senders]`, except that an absent edge gets zeros and that the gradient is
    a fused sum. To pass an edge's two ends through an MLP, apply the first product to the nodes,
    and gather its results.

    Args:
        edges: who sends to whom.
        values: one row of any shape and type for each sender, [n_sender, ...].
        backend: the name of a back end, or "auto" for the platform's default.

    Returns:
        One row for each edge, [edge, ...], in the values' type.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn.functional import at_senders
        >>> edges = Edges(senders=[1, 0, -1], receivers=[0, 1, 1], n_sender=2)
        >>> at_senders(edges, jnp.array([10.0, 20.0]))
        Array([20., 10.,  0.], dtype=float32)
    """
    _check(edges, backend)
    return _at_ends(edges, jnp.asarray(values), "sender", backend)


@on_any_mesh
@jax.named_scope("at_receivers")
def at_receivers(
    edges: Edges, values: Shaped[ArrayLike, "receiver ..."], backend: Backend = "auto"
) -> Shaped[Array, "edge ..."]:
    """Give each edge the row of its receiver.

        out[e] = values[i], for the edge e from j to i

    This is `values[edges.receivers]`, except that an absent edge gets zeros and that the gradient
    is a fused sum.

    Args:
        edges: who sends to whom.
        values: one row of any shape and type for each receiver, [n_receiver, ...].
        backend: the name of a back end, or "auto" for the platform's default.

    Returns:
        One row for each edge, [edge, ...], in the values' type.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn.functional import at_receivers
        >>> edges = Edges(senders=[1, 0, -1], receivers=[0, 1, 1], n_sender=2)
        >>> at_receivers(edges, jnp.array([10.0, 20.0]))
        Array([10., 20.,  0.], dtype=float32)
    """
    _check(edges, backend)
    return _at_ends(edges, jnp.asarray(values), "receiver", backend)


def _at_ends(edges: Edges, values: Array, end: _End, backend: Backend) -> Array:
    _check_rows("values", values, edges.n_sender if end == "sender" else edges.n_receiver, end)
    rows = _take_rows(edges, flatten(values), end, backend)
    return rows.reshape(edges.n_edge, *values.shape[1:])


@on_any_mesh
@jax.named_scope("collect")
def collect(
    edges: Edges,
    messages: Float[ArrayLike, "edge ..."],
    reduce: Reduction = "sum",
    backend: Backend = "auto",
) -> Float[Array, "receiver ..."]:
    """Combine, at each receiver, the messages of the edges that reach it.

        out[i] = reduce(messages[e] for each edge e to i)

    This is jraph's `segment_sum(messages, receivers, n_receiver)`, or its mean or maximum. To
    combine at the senders, pass `edges.reversed()`. Edges that tie for a maximum share its gradient
    equally. Sums are taken in float32 at least.

    Args:
        edges: who sends to whom. An absent edge's message is not read.
        messages: one row of any shape for each edge, [edge, ...].
        reduce: how a receiver's messages are combined: "sum", "mean" or "max".
        backend: the name of a back end, or "auto" for the platform's default.

    Returns:
        One row for each receiver, [n_receiver, ...], in the messages' float type. A receiver with
        no edges gets zeros.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn.functional import collect
        >>> edges = Edges(senders=[0, 1, 1], receivers=[1, 1, 0], n_sender=2)
        >>> collect(edges, jnp.array([1.0, 2.0, 4.0]))
        Array([4., 3.], dtype=float32)
    """
    _check(edges, backend)
    _check_reduction(reduce)
    messages = _as_rows("messages", messages, edges.n_edge, "edge")
    out = _collect_rows(edges, flatten(messages), reduce, backend)
    return out.reshape(edges.n_receiver, *messages.shape[1:]).astype(messages.dtype)


@on_any_mesh
@jax.named_scope("relu_sum")
def relu_sum(
    edges: Edges,
    at_sender: Float[ArrayLike, "sender width"],
    at_receiver: Float[ArrayLike, "receiver width"] | None = None,
    at_edge: Float[ArrayLike, "edge width"] | None = None,
    backend: Backend = "auto",
) -> Float[Array, "receiver width"]:
    """Sum, at each receiver, the ReLU of what its edges and their two ends hold.

        out[i] = sum(relu(at_sender[j] + at_receiver[i] + at_edge[e]) for each edge e from j to i)

    This is GINE's sum, and all that touches the edges when messages pass through an MLP of two
    layers: apply the first product to the nodes beforehand, and the second to the result. The fused
    back ends make no float row for each edge, other than the gradient of `at_edge`.

    Args:
        edges: who sends to whom. No self loops are added.
        at_sender: [n_sender, width].
        at_receiver: [n_receiver, width]; by default zeros.
        at_edge: [edge, width]; by default zeros.
        backend: the name of a back end, or "auto" for the platform's default.

    Returns:
        [n_receiver, width], in the rows' float type. A receiver with no edges gets zeros.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn.functional import relu_sum
        >>> edges = Edges(senders=[0, 1], receivers=[0, 0], n_sender=2, n_receiver=1)
        >>> relu_sum(edges, jnp.array([[-3.0], [2.0]]), jnp.array([[1.0]]))
        Array([[3.]], dtype=float32)
    """
    _check(edges, backend)
    rows = {"at_sender": _as_rows("at_sender", at_sender, edges.n_sender, "sender")}
    if at_receiver is not None:
        rows["at_receiver"] = _as_rows("at_receiver", at_receiver, edges.n_receiver, "receiver")
    if at_edge is not None:
        rows["at_edge"] = _as_rows("at_edge", at_edge, edges.n_edge, "edge")
    row_shape = rows["at_sender"].shape[1:]
    if any(array.shape[1:] != row_shape for array in rows.values()):
        shapes = ", ".join(f"{name} has {array.shape}" for name, array in rows.items())
        raise ValueError(f"relu_sum needs rows of one width, but {shapes}")
    flat_rows = {name: flatten(array) for name, array in rows.items()}
    out = _relu_sum_rows(ReluSum(edges, **flat_rows), backend)
    return out.reshape(edges.n_receiver, *row_shape).astype(jnp.result_type(*rows.values()))

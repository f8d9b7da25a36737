"""Run each primitive on the back end that is asked for, in float32 or float64.

Empty operands are settled here, so that no back end meets them.
"""

import functools
from collections.abc import Callable
from typing import Literal, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from glocal_jax.graphs.edges import Edges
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

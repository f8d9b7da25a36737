"""The table of the graph back ends, and the primitives that run on any of them."""

import functools
from typing import TYPE_CHECKING, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.ffi import extension, launching
from glocal_jax.ops.graph import cuda, flat, gather, native, segment
from glocal_jax.ops.graph.operands import Attention, Edges, Pairs
from glocal_jax.ops.table import OTHER, Row, Table

# A back end is a module with the five functions below, less their `backend`.
BACKENDS = Table(
    native=Row(
        "fused, threaded C++ kernels",
        native,
        platform="cpu",
        default_on=("cpu",),
        fused=True,
        not_installed=extension.unavailable,
    ),
    cuda=Row(
        "fused CUDA kernels, compiled at first use",
        cuda,
        platform="cuda",
        default_on=(),  # ("cuda",) once `glocal check` has passed on a GPU
        fused=True,
        not_installed=launching.not_installed,
        device_fault=launching.device_fault,
    ),
    flat=Row(
        "segment sums over flat rows, with a backward pass of its own",
        flat,
        default_on=(OTHER,),
        deterministic=False,
    ),
    gather=Row("plain XLA on neighbour tables, with no scatter", gather),
    segment=Row(
        "segment sums; the readable reference",
        segment,
        default_on=("cpu",),
        any_derivative=True,
        deterministic=False,
    ),
)
REFERENCE = "segment"

if TYPE_CHECKING:
    Backend = str
else:
    Backend = Literal[("auto", *BACKENDS)]


@functools.partial(jax.jit, static_argnames="backend")
def attend(a: Attention, backend: Backend) -> Float[Array, "node head width"]:
    """Sum neighbours' values, each weighted by its attention times its β (Glocal, Eq. 13)."""
    if not a.values.size:
        return a.values
    return BACKENDS.run(backend, lambda row: row.primitives.attend, a)


@functools.partial(jax.jit, static_argnames="backend")
def attention_weights(
    a: Attention, backend: Backend = REFERENCE
) -> tuple[Float[Array, "edge head"], Float[Array, "node head"]]:
    """Give α (Eq. 7), before β and dropout: for each edge, and for each node's own loop."""
    n_node, heads, _ = a.values.shape
    if not n_node:
        return jnp.zeros((len(a.edges.senders), heads), "float32"), jnp.zeros((0, heads), "float32")
    return BACKENDS.run(backend, lambda row: row.primitives.attention_weights, a)


@functools.partial(jax.jit, static_argnames="backend")
def pair_logits(p: Pairs, backend: Backend) -> Float[Array, "slot head"]:
    """Give GATv2's logit for each slot, and 0 for an absent edge."""
    if not p.at_sender.size or not len(p.features):
        return jnp.zeros((len(p.features), len(p.attention)), jnp.float32)
    return BACKENDS.run(backend, lambda row: row.primitives.pair_logits, p)


@functools.partial(jax.jit, static_argnames="backend")
def propagate(
    values: Float[Array, "node width"],
    weights: Float[Array, " edge"],
    edges: Edges,
    backend: Backend,
) -> Float[Array, "node width"]:
    """Sum neighbours' values, each times its edge's weight, in float32."""
    values, weights = values.astype(jnp.float32), weights.astype(jnp.float32)
    if not values.size:
        return values
    return BACKENDS.run(backend, lambda row: row.primitives.propagate, values, weights, edges)


@functools.partial(jax.jit, static_argnames=("n_node", "backend"))
def collect(
    rows: Float[Array, "edge width"], edges: Edges, n_node: int, backend: Backend
) -> Float[Array, "node width"]:
    """Sum the rows of each node's incoming edges, in float32."""
    rows = rows.astype(jnp.float32)
    if not rows.size or not n_node:
        return jnp.zeros((n_node, rows.shape[1]), rows.dtype)
    return BACKENDS.run(
        backend, lambda row: functools.partial(row.primitives.collect, n_node=n_node), rows, edges
    )

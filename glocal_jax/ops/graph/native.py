"""The CPU back end: the fused C++ kernels in `ffi/cpu/`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from glocal_jax.ops.ffi.extension import call
from glocal_jax.ops.graph.operands import SLOPE, Attention, Edges

_GROUP = 8  # kGroup in ffi/cpu/graph.h


def _round_up(n: int) -> int:
    return n + -n % _GROUP


def _widen(x: Array) -> Array:
    """Pad the last axis with zeros to whole vectors."""
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % _GROUP)])


def _attention_call(
    name: str, a: Attention, shapes: Sequence[tuple[int, ...]], *more: Array
) -> Any:
    vectors = map(_widen, (a.values, a.sender_attention, a.receiver_attention))
    return call(
        name,
        shapes,
        *(*vectors, a.beta, a.edges.senders, a.edges.receivers, a.seed, *more),
        self_loops=a.edges.skip_loops,
        slope=np.float32(SLOPE),
        rate=np.float32(a.rate),
    )


def attend(a: Attention) -> tuple[Float[Array, "node head width"], Any]:
    n_node, heads, width = a.values.shape
    shapes = [(n_node, heads, _round_up(width)), (n_node, 4, _round_up(heads))]
    out, saved = _attention_call("attend", a, shapes)
    return out[..., :width], saved


def attend_backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    n_node, heads, width = a.values.shape
    row = (heads, _round_up(width))
    scratch = [(n_node, 3, _round_up(heads)), (len(a.edges.senders), _round_up(heads))]
    shapes = [(n_node, *row), row, row, (n_node,), *scratch]
    # Flat, as the layer's bias gradient takes it, so that XLA does not compute `d_out` twice.
    flat = _widen(d_out).reshape(n_node, -1)
    d = _attention_call("attend_backward", a, shapes, _widen(out), saved, flat)
    return dataclasses.replace(
        a,
        values=d[0][..., :width],
        sender_attention=d[1][:, :width],
        receiver_attention=d[2][:, :width],
        beta=d[3],
    )


def propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    wide = _widen(values)
    operands = wide, weights, edges.senders, edges.receivers
    [out] = call("propagate", [wide.shape], *operands, skip_loops=edges.skip_loops)
    return out[:, : values.shape[1]]


def edge_products(
    at_sender: Float[Array, "node width"], at_receiver: Float[Array, "node width"], edges: Edges
) -> Float[Array, " edge"]:
    operands = _widen(at_sender), _widen(at_receiver), edges.senders, edges.receivers
    return call("edge_products", [edges.senders.shape], *operands, skip_loops=edges.skip_loops)[0]

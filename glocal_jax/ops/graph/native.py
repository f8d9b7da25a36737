"""The CPU back end: the fused C++ kernels in `ffi/cpu/`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from glocal_jax.ops.ffi.extension import Result, call
from glocal_jax.ops.gradients import differentiable
from glocal_jax.ops.graph import segment, sum_passes
from glocal_jax.ops.graph.operands import Attention, Edges, Pairs, widen

_GROUP = 8  # kGroup in ffi/cpu/graph.h


def _round_up(n: int) -> int:
    return n + -n % _GROUP


def _widen(x: Array) -> Array:
    return widen(x, _GROUP)


def _flat(rows: Float[Array, "node head width"]) -> Float[Array, "node row"]:
    """XLA computes an array once for each shape that it is used in, and layers use them flat."""
    return _widen(rows).reshape(len(rows), -1)


def _attention_call(name: str, a: Attention, results: Sequence[Result], *more: Array) -> Any:
    vectors = _flat(a.values), _widen(a.sender_attention), _widen(a.receiver_attention)
    terms = a.beta[:0] if a.terms is None else a.terms
    return call(
        name,
        results,
        *(*vectors, a.beta, terms, a.edges.senders, a.edges.receivers, a.seed, *more),
        self_loops=a.edges.skip_loops,
        slope=np.float32(a.slope),
        rate=np.float32(a.rate),
    )


def _attend(a: Attention, keep: bool) -> tuple[Float[Array, "node head width"], Any]:
    n_node, heads, width = a.values.shape
    shapes = [(n_node, heads, _round_up(width)), (n_node, 4, _round_up(heads))]
    out, saved = _attention_call("attend", a, shapes)
    return out[..., :width], saved


def _attend_backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    n_node, heads, width = a.values.shape
    row, scratch = (heads, _round_up(width)), (n_node, 3, _round_up(heads))
    shapes = [(n_node, *row), row, row, (n_node,), (a.edges.n_slot(n_node), heads), scratch]
    d = _attention_call("attend_backward", a, shapes, _widen(out), saved, _flat(d_out))
    return dataclasses.replace(
        a,
        values=d[0][..., :width],
        sender_attention=d[1][:, :width],
        receiver_attention=d[2][:, :width],
        beta=d[3],
        terms=None if a.terms is None else a.edges.zero_absent(d[4], n_node),
    )


def _pairs_call(name: str, p: Pairs, results: Sequence[Result], *operands: Array) -> Any:
    return call(
        name,
        results,
        *(p.edges.senders, p.edges.receivers, *operands),
        shape=np.array([len(p.at_sender), *p.attention.shape, len(p.kernel)], np.int64),
        self_loops=p.edges.skip_loops,
        slope=np.float32(p.slope),
    )


def _pair_logits(p: Pairs) -> tuple[Float[Array, "slot head"], Array]:
    n_slot, words = len(p.features), _round_up(-(-p.attention.size // 32))
    results: list[Result] = [(n_slot, len(p.attention)), ((n_slot, words), jnp.uint32)]
    operands = p.at_sender, p.at_receiver, p.attention, p.features, p.kernel
    return tuple(_pairs_call("pair_logits", p, results, *operands))


def _gated(p: Pairs, gates: Array, d_logits: Array, what: str) -> Array:
    operand, like = {
        "sums": (p.kernel[:0], p.at_sender),
        "features": (p.features, p.kernel),
        "products": (p.kernel, p.features),
    }[what]
    return _pairs_call(f"gated_{what}", p, [like.shape], gates, d_logits, operand)[0]


def _propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    wide = _widen(values)
    operands = wide, weights, edges.senders, edges.receivers
    [out] = call("propagate", [wide.shape], *operands, skip_loops=edges.skip_loops)
    return out[:, : values.shape[1]]


def _edge_products(
    at_sender: Float[Array, "node width"], at_receiver: Float[Array, "node width"], edges: Edges
) -> Float[Array, " edge"]:
    operands = _widen(at_sender), _widen(at_receiver), edges.senders, edges.receivers
    return call("edge_products", [edges.senders.shape], *operands, skip_loops=edges.skip_loops)[0]


attend = differentiable(_attend, _attend_backward)
pair_logits = sum_passes.pairing(_pair_logits, _gated, _GROUP)
propagate = sum_passes.propagation(_propagate, _edge_products)
# These have no row for each head, and XLA's scatters are deterministic on CPU.
attention_weights, collect = segment.attention_weights, segment.collect

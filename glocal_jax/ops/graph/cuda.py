"""The NVIDIA back end: the fused kernels in `ffi/cuda/`, which explain their own operands."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.ffi.launching import Sizes
from glocal_jax.ops.gradients import differentiable, vary_alike
from glocal_jax.ops.graph import segment, sum_passes
from glocal_jax.ops.graph.indexing import take
from glocal_jax.ops.graph.operands import Attention, Edges, Pairs, activate, widen
from glocal_jax.ops.graph.teams import QUAD, Teams, group
from glocal_jax.ops.randomness import threshold_and_scale

_SLOTS_PER_TEAM = 64  # kSlotsPerTeam in gatv2.cu


def _sizes(edges: Edges, n_node: int, **more: Any) -> Sizes:
    return Sizes(n_node, len(edges.senders), edges.skip_loops, **more)


def _attention(a: Attention, keep: bool) -> tuple[Teams, list[Array]]:
    """Give the kernels for some operands, and their first parameters."""
    n_node, heads, width = a.values.shape
    threshold, scale = threshold_and_scale(a.rate)
    sizes = _sizes(a.edges, n_node, own_loops=a.edges.skip_loops)
    sizes = sizes._replace(keep=keep, keep_low=keep and a.slope != 1, slope=a.slope)
    sizes = sizes._replace(threshold=threshold, scale=float(scale))
    flags = {"bfloat16": a.values.dtype == jnp.bfloat16, "terms": a.terms is not None}
    teams = Teams("attention", sizes, heads, width, **flags)
    terms = a.beta[:0] if a.terms is None else a.terms
    vectors = a.sender_attention, a.receiver_attention
    return teams, [a.values.reshape(n_node, -1), *vectors, a.beta, terms, a.seed]


def _attend(a: Attention, keep: bool, gradients: bool = True) -> tuple[Array, Any]:
    (n_node, heads, _), (teams, operands) = a.values.shape, _attention(a, keep)
    low, (rows, *_) = teams.sizes.keep_low and gradients, operands
    results: list[Any] = [((n, rows.shape[1]), rows.dtype) for n in (n_node, n_node * low)]
    out, *saved = teams.launch(
        "attend_keeping_low" if low else "attend",
        n_node,
        [*operands, *group(a.edges, n_node)],
        [*results, (n_node * keep, heads, 4), (n_node * keep, heads)],
    )
    return out.reshape(a.values.shape), saved


def _attend_backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    (n_node, heads, width), (teams, operands) = a.values.shape, _attention(a, keep=True)
    (low, summary, as_sender), d_out = saved, d_out.reshape(n_node, -1)
    prepared = teams.launch(
        "prepare_backward",
        n_node,
        [out.reshape(n_node, -1), low, summary, d_out],
        [summary.shape, as_sender.shape],
    )
    d_values, d_vectors, d_beta, d_terms = teams.launch(
        "attend_backward",
        n_node,
        [*operands, *group(a.edges.reversed(), n_node), as_sender, *prepared, d_out],
        [
            (d_out.shape, d_out.dtype),
            (teams.blocks(n_node), 2 * heads * width),
            as_sender.shape,
            (0,) if a.terms is None else a.terms.shape,
        ],
    )
    d_sender, d_receiver = d_vectors.sum(axis=0).reshape(2, heads, width)
    return dataclasses.replace(
        a,
        values=d_values.reshape(a.values.shape),
        sender_attention=d_sender,
        receiver_attention=d_receiver,
        beta=d_beta.sum(axis=1),
        terms=None if a.terms is None else a.edges.zero_absent(d_terms, n_node),
    )


def _stored(a: Attention) -> Attention:
    """Give the operands as the kernels read them: in whole quads, and perhaps in bfloat16."""
    return dataclasses.replace(
        a,
        values=widen(a.values.astype(jnp.bfloat16) if a.bfloat16 else a.values, QUAD),
        sender_attention=widen(a.sender_attention, QUAD),
        receiver_attention=widen(a.receiver_attention, QUAD),
    )


def attend(a: Attention) -> Float[Array, "node head width"]:
    out = differentiable(_attend, _attend_backward)(_stored(a))
    return out[..., : a.values.shape[2]].astype(jnp.float32)


@jax.custom_jvp
def _weights(a: Attention) -> tuple[Array, Array]:
    _, (_, summary, as_sender) = _attend(_stored(a), keep=True, gradients=False)
    n_edge, n_node = len(a.edges.senders), len(summary)
    slots = a.edges.slot_ends(n_node)
    as_receiver, top, inverse = (take(summary[..., i], slots.receivers) for i in range(3))
    logits = take(as_sender, slots.senders) + as_receiver + (0 if a.terms is None else a.terms)
    alpha = jnp.exp(jnp.minimum(activate(logits, a.slope) - top, 0)) * inverse
    alpha = a.edges.zero_absent(alpha, n_node)
    return alpha[:n_edge], alpha[n_edge:] if a.edges.skip_loops else jnp.zeros_like(as_sender)


@_weights.defjvp
def _weights_jvp(primals: tuple[Attention], tangents: tuple[Attention]) -> tuple[Any, Any]:
    """Weights are seldom differentiated, so their derivative is left to the reference."""
    return _weights(*primals), jax.jvp(segment.attention_weights, primals, tangents)[1]


def attention_weights(a: Attention) -> tuple[Float[Array, "edge head"], Float[Array, "node head"]]:
    return _weights(vary_alike(a))


def _pairs(p: Pairs) -> Teams:
    more = {"own_loops": p.edges.skip_loops, "features": len(p.kernel), "slope": p.slope}
    return Teams("gatv2", _sizes(p.edges, len(p.at_sender), **more), *p.attention.shape)


def _pair_logits(p: Pairs) -> tuple[Float[Array, "slot head"], Array]:
    n_slot, ends = len(p.features), (p.edges.senders, p.edges.receivers)
    operands = [p.at_sender, p.at_receiver, p.attention, p.features, p.kernel, *ends]
    gates = (n_slot, p.attention.size // QUAD), jnp.uint8
    results: list[Any] = [(n_slot, len(p.attention)), gates]
    return tuple(_pairs(p).launch("pair_logits", n_slot, operands, results))


def _gated(p: Pairs, gates: Array, d_logits: Array, what: str) -> Array:
    teams, n_node, n_slot = _pairs(p), len(p.at_sender), len(p.features)
    if what == "sums":
        operands = [gates, d_logits, *group(p.edges, n_node)]
        return teams.launch("gated_sums", n_node, operands, [p.at_sender.shape])[0]
    runs = -(-n_slot // _SLOTS_PER_TEAM)
    count, operand, shape = {
        "features": (runs, p.features, (teams.blocks(runs), *p.kernel.shape)),
        "products": (n_slot, p.kernel, (teams.parts, *p.features.shape)),
    }[what]
    operands = [gates, d_logits, operand, p.edges.senders, p.edges.receivers]
    return teams.launch(f"gated_{what}", count, operands, [shape])[0].sum(axis=0)


def _propagation(rows: Array, sizes: Sizes) -> Teams:
    return Teams("aggregation", sizes, -(-rows.shape[1] // QUAD), QUAD)


def _sums(rows: Array, weights: Array | None, edges: Edges, n_node: int) -> Array:
    """With no weights, the rows are the edges' own."""
    teams = _propagation(rows, _sizes(edges, n_node, per_edge=weights is None))
    wide = widen(rows, QUAD)
    operands = [wide, wide[:0] if weights is None else weights, *group(edges, n_node)]
    [out] = teams.launch("propagate", n_node, operands, [(n_node, wide.shape[1])])
    return out[:, : rows.shape[1]]


def _edge_products(at_sender: Array, at_receiver: Array, edges: Edges) -> Float[Array, " edge"]:
    teams, n_edge = _propagation(at_sender, _sizes(edges, len(at_sender))), len(edges.senders)
    operands = [widen(at_sender, QUAD), widen(at_receiver, QUAD), edges.senders, edges.receivers]
    return teams.launch("edge_products", n_edge, operands, [(teams.parts, n_edge)])[0].sum(axis=0)


pair_logits = sum_passes.pairing(_pair_logits, _gated, QUAD)
propagate = sum_passes.propagation(lambda x, w, edges: _sums(x, w, edges, len(x)), _edge_products)
collect = sum_passes.collection(lambda rows, edges, n_node: _sums(rows, None, edges, n_node))

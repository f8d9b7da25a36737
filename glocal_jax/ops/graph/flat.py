"""The default on GPU and TPU: segment sums over flat rows, with no loop and no sort.

The backward pass is written out, so that only [edge, head] arrays are kept for it, and the
gradients of the softmax take two scatters.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.gradients import differentiable
from glocal_jax.ops.graph import segment
from glocal_jax.ops.graph.heads import fold, spread
from glocal_jax.ops.graph.indexing import both_ends, take
from glocal_jax.ops.graph.operands import Attention, Pairs, activate

attention_weights, propagate, collect = (
    segment.attention_weights,
    segment.propagate,
    segment.collect,
)


def _flat(x: Array) -> Array:
    return x.reshape(len(x), -1)


def _vectors(a: Attention) -> list[Float[Array, "1 row"]]:
    return [a.sender_attention.reshape(1, -1), a.receiver_attention.reshape(1, -1)]


def _forward(a: Attention, keep: bool) -> tuple[Float[Array, "node head width"], Any]:
    (n_node, heads, width), values = a.values.shape, _flat(a.values)
    senders, receivers = both_ends(a.edges, n_node)
    as_sender, as_receiver = (fold(values * vector, heads) for vector in _vectors(a))
    terms, own_terms = a.split_terms()
    logits = take(as_sender, senders.node) + take(as_receiver, receivers.node) + terms
    own_logits = as_sender + as_receiver + own_terms
    alpha, own_alpha = segment.softmax(
        activate(logits, a.slope),
        activate(own_logits, a.slope) if a.edges.skip_loops else None,
        receivers,
    )
    # Without the barrier XLA may repeat dropout's hash for each number of a row.
    weights = jax.lax.optimization_barrier(a.drop(alpha, jnp.arange(len(alpha))))
    own = a.drop(own_alpha, ~jnp.arange(n_node))
    scaled = values * a.beta[:, None]
    out = receivers.sum(spread(weights, width) * take(scaled, senders.node))
    out += spread(own, width) * scaled
    saved = (alpha, weights, logits > 0), (own_alpha, own, own_logits > 0)
    return out.reshape(a.values.shape), saved


def _backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    (n_node, heads, width), (of_edges, of_loops) = a.values.shape, saved
    values, d_out = _flat(a.values), _flat(d_out)
    senders, receivers = both_ends(a.edges, n_node)
    scaled, out_dot = values * a.beta[:, None], fold(_flat(out) * d_out, heads)

    def gradients(kept: Any, sent: Array, d_heard: Array, dot: Array) -> tuple[Array, Array]:
        """Give the gradients of what some edges sent, and of their logits."""
        alpha, weights, high = kept
        d_activated = weights * fold(sent * d_heard, heads) - alpha * dot
        return spread(weights, width) * d_heard, jnp.where(high, d_activated, a.slope * d_activated)

    at_receiver = (take(x, receivers.node) for x in (d_out, out_dot))
    d_sent, d_logits = gradients(of_edges, take(scaled, senders.node), *at_receiver)
    d_own, d_own_logits = gradients(of_loops, scaled, d_out, out_dot)
    d_scaled = senders.sum(d_sent) + d_own
    d_sender, d_receiver = (
        spread(ends.sum(d_logits) + d_own_logits, width) for ends in (senders, receivers)
    )
    sender, receiver = _vectors(a)
    d_values = d_scaled * a.beta[:, None] + d_sender * sender + d_receiver * receiver
    d_terms = jnp.vstack([d_logits, d_own_logits]) if a.edges.skip_loops else d_logits
    return dataclasses.replace(
        a,
        values=d_values.reshape(a.values.shape),
        sender_attention=jnp.sum(d_sender * values, axis=0).reshape(heads, width),
        receiver_attention=jnp.sum(d_receiver * values, axis=0).reshape(heads, width),
        beta=jnp.sum(d_scaled * values, axis=1),
        terms=None if a.terms is None else d_terms,
    )


attend = differentiable(_forward, _backward)


def pair_logits(p: Pairs) -> Float[Array, "slot head"]:
    activated = activate(segment.pair_sums(p), p.slope)
    return fold(activated * p.attention.reshape(1, -1), len(p.attention))

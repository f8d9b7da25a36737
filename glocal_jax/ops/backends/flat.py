"""The default where no kernel runs: segment sums over flat rows, with no loop and no sort.

Attention's backward pass is written out, so that only [edge, head] arrays are kept for it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.attention_passes import AttentionPasses
from glocal_jax.ops.backends.heads import clear_heads, flatten, scale_heads, sum_heads
from glocal_jax.ops.backends.indexing import Segments, by_receiver, by_sender, take_or_zero
from glocal_jax.ops.gradients import Wanted
from glocal_jax.ops.operands import Attention


class _Softmax(NamedTuple):
    alpha: Float[Array, "message head"]
    weights: Float[Array, "message head"]  # α after dropout
    positive: Bool[Array, "message head"]  # the logit's side of the LeakyReLU


def _weighted_sum(
    a: Attention, rows: Array, weights: Array, sources: Segments, targets: Segments
) -> Float[Array, "target row"]:
    """Sum over messages in either direction. Added loops need no gather and no scatter."""
    n_edge, masked = a.edges.n_edge, a.masked()

    def messages(sent: Array, part: slice) -> Array:
        kept = clear_heads(sent, None if masked is None else masked[part])
        return scale_heads(kept, weights[part])

    sent = take_or_zero(rows, sources.ids[:n_edge])
    out = targets.first(n_edge).sum(messages(sent, slice(n_edge)))
    if not a.self_loops:
        return out
    loops = messages(rows[: a.n_loop], slice(n_edge, None))
    return out + jnp.pad(loops, ((0, targets.count - a.n_loop), (0, 0)))


class Flat(AttentionPasses):
    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        return super().attend(a.with_node_logits())

    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, _Softmax]:
        messages = a.messages()
        senders, receivers = by_sender(messages), by_receiver(messages)
        logits = segment.raw_logits(a, senders, receivers)
        alpha = segment.softmax(a.activate(logits), receivers)
        # Without the barrier XLA may repeat dropout's hash for each number of a row.
        weights = jax.lax.optimization_barrier(a.drop(alpha))
        out = _weighted_sum(a, a.times_beta(flatten(a.values)), weights, senders, receivers)
        out = out.reshape(messages.n_receiver, *a.values.shape[1:])
        return out, _Softmax(alpha, weights, logits > 0)

    def attention_backward(
        self, a: Attention, out: Array, saved: _Softmax, d_out: Array, wanted: Wanted
    ) -> Attention:
        messages = a.messages()
        senders, receivers = by_sender(messages), by_receiver(messages)
        values, d_out = flatten(a.values), flatten(d_out)

        sent = take_or_zero(a.times_beta(values), senders.ids)
        d_weights = sum_heads(sent * take_or_zero(d_out, receivers.ids), a.values.shape[1])
        # Where one message has all the weight, the difference below must be exactly 0, or large
        # features would magnify its rounding. So both of its sides come from one rounded array.
        d_log_alpha = jax.lax.optimization_barrier(a.unless_masked(saved.weights * d_weights, 0))
        totals = take_or_zero(receivers.sum(d_log_alpha), receivers.ids)
        d_activated = d_log_alpha - saved.alpha * totals
        d_logits = a.unless_masked(jnp.where(saved.positive, d_activated, a.slope * d_activated), 0)

        d_scaled = _weighted_sum(a, d_out, saved.weights, receivers, senders)
        return a.replacing(
            values=a.times_beta(d_scaled).reshape(a.values.shape),
            sender_logits=senders.sum(d_logits),
            receiver_logits=receivers.sum(d_logits),
            edge_logits=d_logits,
            beta=jnp.sum(d_scaled * values, axis=1),
        )

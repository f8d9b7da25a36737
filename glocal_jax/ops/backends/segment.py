"""The reference: each primitive as plain segment sums, for any device and float type."""

from typing import Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.heads import clear_heads, flatten, scale_heads, sum_heads
from glocal_jax.ops.backends.indexing import by_receiver, by_sender, take_or_zero, zero_absent
from glocal_jax.ops.operands import Attention, GATv2, ReluSum, leaky_relu


class Grouping(Protocol):
    """Edges grouped by one end: `indexing.Segments`, or the same on a back end's kernels."""

    @property
    def count(self) -> int: ...
    @property
    def ids(self) -> Int[Array, " edge"]: ...
    def sum(self, per_edge: Float[Array, "edge row"]) -> Float[Array, "node row"]: ...
    def take(self, per_node: Float[Array, "node row"]) -> Float[Array, "edge row"]: ...


def _weighted_messages(senders: Grouping, values: Array, weights: Array | None) -> Array:
    rows = senders.take(values.astype(jnp.promote_types(values.dtype, jnp.float32)))
    return rows if weights is None else scale_heads(rows, weights)


def weighted_sum(edges: Edges, values: Array, weights: Array | None) -> Array:
    return by_receiver(edges).sum(_weighted_messages(by_sender(edges), values, weights))


def weighted_max(edges: Edges, values: Array, weights: Array | None, senders: Grouping) -> Array:
    receivers = jnp.where(edges.present(), edges.receivers, edges.n_receiver)
    weights = None if weights is None else zero_absent(edges, weights)
    messages = _weighted_messages(senders, values, weights)
    largest = jax.ops.segment_max(messages, receivers, edges.n_receiver)
    return jnp.where(edges.in_degrees()[:, None] > 0, largest, 0)


def edge_dot(edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
    products = by_sender(edges).take(at_sender) * by_receiver(edges).take(at_receiver)
    return sum_heads(products, heads)


def relu_sum(p: ReluSum, senders: Grouping, receivers: Grouping) -> Float[Array, "receiver row"]:
    sums = senders.take(p.at_sender)
    if p.at_receiver is not None:
        sums += receivers.take(p.at_receiver)
    if p.at_edge is not None:
        sums += p.at_edge
    return receivers.sum(jax.nn.relu(sums))


def softmax(logits: Float[Array, "edge head"], receivers: Grouping) -> Float[Array, "edge head"]:
    """Normalise over each receiver's edges. An absent edge, or one at -inf, gets 0."""
    present = receivers.ids < receivers.count
    logits = jnp.where(present[:, None], logits, -jnp.inf)
    largest = jax.ops.segment_max(jax.lax.stop_gradient(logits), receivers.ids, receivers.count)
    largest = jnp.where(largest == -jnp.inf, 0, largest)
    shares = jnp.exp(logits - take_or_zero(largest, receivers.ids))
    total = receivers.sum(shares)
    return shares * receivers.take(1 / jnp.where(total > 0, total, 1))


def raw_logits(
    a: Attention, senders: Grouping, receivers: Grouping
) -> Float[Array, "message head"]:
    """Give what attention takes the LeakyReLU of."""
    if a.edge_logits is not None and not a.has_node_terms:
        return a.edge_logits
    sender_logits, receiver_logits = a.node_logits()
    logits = senders.take(sender_logits) + receivers.take(receiver_logits)
    return logits if a.edge_logits is None else logits + a.edge_logits


def attention_weights(
    a: Attention, senders: Grouping, receivers: Grouping
) -> Float[Array, "message head"]:
    return softmax(a.activate(raw_logits(a, senders, receivers)), receivers)


def attend(a: Attention) -> Float[Array, "receiver head width"]:
    """The softmax is taken before β is applied, so a row's weights need not sum to one."""
    messages = a.messages()
    senders, receivers = by_sender(messages), by_receiver(messages)
    weights = a.drop(attention_weights(a, senders, receivers))
    sent = clear_heads(senders.take(a.times_beta(flatten(a.values))), a.masked())
    out = receivers.sum(scale_heads(sent, weights))
    return out.reshape(messages.n_receiver, *a.values.shape[1:])


def gatv2_sums(p: GATv2, senders: Grouping, receivers: Grouping) -> Float[Array, "message row"]:
    """Give what GATv2 takes the LeakyReLU of."""
    sums = senders.take(p.at_sender) + receivers.take(p.at_receiver)
    if not len(p.kernel):
        return sums
    return sums + jnp.matmul(zero_absent(p.messages(), p.features), p.kernel, precision=p.precision)


def gatv2_logits(p: GATv2, sums: Float[Array, "message row"]) -> Float[Array, "message head"]:
    return sum_heads(leaky_relu(sums, p.slope) * p.attention.reshape(1, -1), len(p.attention))

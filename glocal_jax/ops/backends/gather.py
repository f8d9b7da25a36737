"""Plain XLA that sums with no scatter, so is deterministic on any device.

The forward pass reads a table of each node's senders. The backward pass reads the transposed
table as well, in place of the scatter that differentiating a gather would give.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.attention_passes import AttentionPasses, GATv2Passes, weights_by_sums
from glocal_jax.ops.backends.heads import flatten, scale_heads
from glocal_jax.ops.backends.indexing import by_receiver, by_sender, take_clipped, zero_absent
from glocal_jax.ops.backends.neighbours import NeighbourTable, build_table
from glocal_jax.ops.backends.sum_passes import SumPasses
from glocal_jax.ops.operands import Attention, GATv2, leaky_relu


class _Softmax(NamedTuple):
    largest: Float[Array, "receiver head"]
    inverse_sum: Float[Array, "receiver head"]


def _raw_logits(
    a: Attention, table: NeighbourTable, senders: Array, receivers: Array
) -> Float[Array, "row cell head"]:
    sender_logits, receiver_logits = a.node_logits()
    logits = take_clipped(sender_logits, senders) + take_clipped(receiver_logits, receivers)
    return logits if a.edge_logits is None else logits + take_clipped(a.edge_logits, table.edge)


def _times_beta(a: Attention, cells: Array, senders: Array) -> Float[Array, "row cell head"]:
    return cells if a.beta is None else cells * take_clipped(a.beta, senders)[..., None]


def _masked_rows(p: GATv2, mask: Array, d_logits: Array) -> Float[Array, "message row"]:
    slopes = jnp.where(mask, 1, p.slope).astype(d_logits.dtype)
    return scale_heads(slopes, zero_absent(p.messages(), d_logits))


class Gather(SumPasses, AttentionPasses, GATv2Passes):
    def in_degrees(self, edges: Edges) -> Array:
        table = build_table(edges)
        return table.combine(table.filled.sum(axis=1, dtype=jnp.int32))

    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        table = build_table(edges)
        if weights is None:
            cells = jnp.ones((*table.filled.shape, 1), jnp.float32)
        else:
            cells = take_clipped(weights, table.edge)
        by_head = values.reshape(edges.n_sender, cells.shape[-1], -1)
        return flatten(table.weighted_sum(cells, by_head))

    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        return segment.edge_dot(edges, at_sender, at_receiver, heads)

    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        return super().attend(a.with_node_logits())

    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, _Softmax]:
        table = build_table(a.messages(), a.n_loop)
        filled = table.filled[..., None]
        logits = leaky_relu(_raw_logits(a, table, table.neighbour, table.owner[:, None]), a.slope)
        largest = table.combine(jnp.where(filled, logits, -jnp.inf).max(axis=1), jnp.maximum)
        largest = jnp.maximum(largest, jnp.finfo(largest.dtype).min)
        shares = jnp.exp(logits - take_clipped(largest, table.owner)[:, None])
        shares = jnp.where(filled, shares, 0)
        inverse_sum = 1 / jnp.maximum(table.total(shares), 1)  # the largest share is 1
        weights = _times_beta(a, a.drop(shares, table.edge), table.neighbour)
        out = table.weighted_sum(weights, a.values) * inverse_sum[..., None]
        return out, _Softmax(largest, inverse_sum)

    def attention_backward(
        self, a: Attention, out: Array, saved: _Softmax, d_out: Array
    ) -> Attention:
        out_dot = jnp.sum(out * d_out, axis=-1)

        def cells(
            table: NeighbourTable, senders: Array, receivers: Array, dots: Array
        ) -> tuple[Array, Array]:
            """Give each cell's weight before β, and its logit's gradient."""
            logits = _raw_logits(a, table, senders, receivers)
            shares = jnp.exp(leaky_relu(logits, a.slope) - take_clipped(saved.largest, receivers))
            alpha = shares * take_clipped(saved.inverse_sum, receivers)
            weights = a.drop(alpha, table.edge)
            d_log_alpha = _times_beta(a, weights * dots, senders)
            d_activated = d_log_alpha - alpha * take_clipped(out_dot, receivers)
            d_logits = jnp.where(logits > 0, d_activated, a.slope * d_activated)
            # A message with all the weight has no gradient, only rounding that features magnify.
            return weights, jnp.where(table.filled[..., None] & (alpha != 1), d_logits, 0)

        messages = a.messages()
        incoming = build_table(messages, a.n_loop)
        dots = incoming.dots(d_out, a.values)
        _, d_incoming = cells(incoming, incoming.neighbour, incoming.owner[:, None], dots)

        outgoing = build_table(messages.reversed(), a.n_loop)
        dots = outgoing.dots(a.values, d_out)
        weights, d_outgoing = cells(outgoing, outgoing.owner[:, None], outgoing.neighbour, dots)
        d_scaled = outgoing.weighted_sum(weights, d_out)
        return a.replacing(
            values=a.times_beta(flatten(d_scaled)).reshape(a.values.shape),
            sender_logits=outgoing.total(d_outgoing),
            receiver_logits=incoming.total(d_incoming),
            edge_logits=incoming.by_edge(d_incoming, messages),
            beta=jnp.sum(d_scaled * a.values, axis=(1, 2)),
        )

    def attention_weights(self, a: Attention) -> Float[Array, "message head"]:
        return weights_by_sums(self, a)

    def gatv2_forward(self, p: GATv2, keep: bool) -> tuple[Array, Array]:
        messages = p.messages()
        sums = segment.gatv2_sums(p, by_sender(messages), by_receiver(messages))
        return segment.gatv2_logits(p, sums), sums > 0

    def masked_sums(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return self.sum_pass(p.messages().incidence(), _masked_rows(p, mask, d_logits), None)

    def masked_features(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return zero_absent(p.messages(), p.features).T @ _masked_rows(p, mask, d_logits)

    def masked_products(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return _masked_rows(p, mask, d_logits) @ p.kernel.T

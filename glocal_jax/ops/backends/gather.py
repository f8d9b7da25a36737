"""Plain XLA that sums with no scatter, so is deterministic on any device.

The forward pass reads a table of each node's senders. The backward pass reads the transposed
table as well, in place of the scatter that differentiating a gather would give.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.attention_passes import AttentionPasses, GATv2Passes, weights_by_sums
from glocal_jax.ops.backends.heads import flatten, scale_heads
from glocal_jax.ops.backends.indexing import by_receiver, by_sender, take_clipped, zero_absent
from glocal_jax.ops.backends.sum_passes import SumPasses
from glocal_jax.ops.gradients import Wanted
from glocal_jax.ops.operands import Attention, GATv2, leaky_relu


class NeighbourTable(NamedTuple):
    """Each receiver's edges, in consecutive rows. A hub takes many rows, and any receiver one.

    So the table's size follows from the numbers of nodes and edges alone, whatever the degrees.
    """

    owner: Int[Array, " row"]
    neighbour: Int[Array, "row cell"]  # the owner itself in an empty cell: no row is a hot spot
    edge: Int[Array, "row cell"]
    filled: Bool[Array, "row cell"]
    rows_left: Int[Array, " row"]  # of the same owner, this one included
    first_row: Int[Array, " receiver"]

    def combine(
        self, rows: Float[Array, "row ..."], join: Callable[[Array, Array], Array] = jnp.add
    ) -> Float[Array, "receiver ..."]:
        """Join each receiver's rows in a fixed binary tree, as deep as the largest hub needs."""
        rows_left = self.rows_left.reshape(-1, *(1,) * (rows.ndim - 1))

        def double(state: tuple[Array, Array]) -> tuple[Array, Array]:
            step, rows = state
            ahead = take_clipped(rows, jnp.arange(len(rows), dtype=jnp.int32) + step)
            return 2 * step, jnp.where(rows_left > step, join(rows, ahead), rows)

        most = self.rows_left.max()
        _, rows = jax.lax.while_loop(lambda state: state[0] < most, double, (jnp.int32(1), rows))
        return take_clipped(rows, self.first_row)

    def total(self, cells: Float[Array, "row cell head"]) -> Float[Array, "receiver head"]:
        """Sum each receiver's cells. Empty cells must hold zero."""
        return self.combine(cells.sum(axis=1))

    def weighted_sum(
        self,
        weights: Float[Array, "row cell head"],
        values: Float[Array, "sender head width"],
        counted: Bool[Array, "row cell #head"],
    ) -> Float[Array, "receiver head width"]:
        """Sum neighbours' values a cell at a time, so that no row x cell x width array exists."""

        def term(cell: int) -> Array:
            message = weights[:, cell, :, None] * take_clipped(values, self.neighbour[:, cell])
            return jnp.where(counted[:, cell, :, None], message, 0)

        first, *others = map(term, range(weights.shape[1]))
        return self.combine(sum(others, first))

    def dots(self, at_owner: Array, at_neighbour: Array) -> Float[Array, "row cell head"]:
        """Give each cell's dot product of its two ends' rows."""

        def one_cell(neighbour: Array) -> Array:
            products = take_clipped(at_owner, self.owner) * take_clipped(at_neighbour, neighbour)
            return products.sum(axis=-1)

        return jnp.moveaxis(jax.lax.map(one_cell, self.neighbour.T), 0, 1)

    def by_edge(
        self, cells: Float[Array, "row cell head"], edges: Edges
    ) -> Float[Array, "edge head"]:
        """Put the cells in the order of the edges. Absent edges get zeros."""
        n_edge, present = edges.n_edge, edges.present()
        of_cells = jnp.where(self.filled, self.edge, n_edge)
        of_absent = jnp.where(present, n_edge, jnp.arange(n_edge))  # these hold their places
        order = jnp.argsort(jnp.append(of_cells, of_absent))[:n_edge]
        rows = take_clipped(cells.reshape(-1, cells.shape[-1]), order)
        return jnp.where(present[:, None], rows, 0)


def _search(ascending: Array, queries: Array) -> Array:
    return jnp.searchsorted(ascending, queries, method="scan_unrolled").astype(jnp.int32)


def build_table(edges: Edges, n_loop: int = 0) -> NeighbourTable:
    """Lay edges out by receiver, on the device. XLA shares the work among layers.

    If the last `n_loop` edges are added loops, they fill cells that the table has anyway.
    """
    n_node = edges.n_receiver
    owners = jnp.where(edges.present(), edges.receivers, n_node)
    ids = jnp.arange(edges.n_edge, dtype=jnp.int32)
    owners, order = jax.lax.sort((owners, ids), num_keys=1, is_stable=True)
    starts = _search(owners, jnp.arange(n_node + 1, dtype=jnp.int32))
    degree = jnp.diff(starts)

    n_cell = 8 if edges.n_edge < 64 * n_node else 32
    rows_of_node = jnp.maximum((degree + n_cell - 1) // n_cell, 1)
    row_ends = jnp.cumsum(rows_of_node, dtype=jnp.int32)
    first_row = row_ends - rows_of_node
    rows = jnp.arange(n_node + (edges.n_edge - n_loop) // n_cell, dtype=jnp.int32)
    owner = jnp.minimum(_search(row_ends, rows + 1), n_node - 1)

    earlier_cells = (rows - take_clipped(first_row, owner)) * n_cell
    rank = earlier_cells[:, None] + jnp.arange(n_cell, dtype=jnp.int32)[None]
    filled = rank < take_clipped(degree, owner)[:, None]
    edge = take_clipped(order, take_clipped(starts, owner)[:, None] + rank)
    return NeighbourTable(
        owner=owner,
        neighbour=jnp.where(filled, take_clipped(edges.senders, edge), owner[:, None]),
        edge=edge,
        filled=filled,
        rows_left=take_clipped(row_ends, owner) - rows,
        first_row=first_row,
    )


class _Softmax(NamedTuple):
    largest: Float[Array, "receiver head"]
    inverse_sum: Float[Array, "receiver head"]


def _raw_logits(
    a: Attention, table: NeighbourTable, senders: Array, receivers: Array
) -> Float[Array, "row cell head"]:
    sender_logits, receiver_logits = a.node_logits()
    logits = take_clipped(sender_logits, senders) + take_clipped(receiver_logits, receivers)
    return logits if a.edge_logits is None else logits + take_clipped(a.edge_logits, table.edge)


def _counted(a: Attention, table: NeighbourTable) -> Bool[Array, "row cell #head"]:
    """Say which cells hold a message that is not masked."""
    filled, masked = table.filled[..., None], a.masked()
    return filled if masked is None else filled & ~take_clipped(masked, table.edge)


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
        return flatten(table.weighted_sum(cells, by_head, table.filled[..., None]))

    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        return segment.edge_dot(edges, at_sender, at_receiver, heads)

    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        return super().attend(a.with_node_logits())

    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, _Softmax]:
        table = build_table(a.messages(), a.n_loop)
        counted = _counted(a, table)
        logits = leaky_relu(_raw_logits(a, table, table.neighbour, table.owner[:, None]), a.slope)
        largest = table.combine(jnp.where(counted, logits, -jnp.inf).max(axis=1), jnp.maximum)
        largest = jnp.maximum(largest, jnp.finfo(largest.dtype).min)
        shares = jnp.exp(logits - take_clipped(largest, table.owner)[:, None])
        shares = jnp.where(counted, shares, 0)
        inverse_sum = 1 / jnp.maximum(table.total(shares), 1)  # the largest share is 1
        weights = _times_beta(a, a.drop(shares, table.edge), table.neighbour)
        out = table.weighted_sum(weights, a.values, counted) * inverse_sum[..., None]
        return out, _Softmax(largest, inverse_sum)

    def attention_backward(
        self, a: Attention, out: Array, saved: _Softmax, d_out: Array, wanted: Wanted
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
            return weights, jnp.where(_counted(a, table) & (alpha != 1), d_logits, 0)

        messages = a.messages()
        incoming = build_table(messages, a.n_loop)
        dots = incoming.dots(d_out, a.values)
        _, d_incoming = cells(incoming, incoming.neighbour, incoming.owner[:, None], dots)

        outgoing = build_table(messages.reversed(), a.n_loop)
        dots = outgoing.dots(a.values, d_out)
        weights, d_outgoing = cells(outgoing, outgoing.owner[:, None], outgoing.neighbour, dots)
        d_scaled = outgoing.weighted_sum(weights, d_out, _counted(a, outgoing))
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
        features = zero_absent(p.messages(), p.features)
        return jnp.matmul(features.T, _masked_rows(p, mask, d_logits), precision=p.precision)

    def masked_products(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return jnp.matmul(_masked_rows(p, mask, d_logits), p.kernel.T, precision=p.precision)

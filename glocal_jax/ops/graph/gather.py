"""Plain XLA with no scatter, so deterministic on any device.

The forward pass reads a table of each node's senders. The backward pass reads the transposed
table as well, in place of the scatter that differentiating a gather would give.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.gradients import differentiable
from glocal_jax.ops.graph import segment, sum_passes
from glocal_jax.ops.graph.heads import fold, spread
from glocal_jax.ops.graph.neighbours import Table, build_table, take
from glocal_jax.ops.graph.operands import Attention, Edges, Pairs, activate


def _slots(table: Table, edges: Edges) -> Array:
    return jnp.where(table.edge < 0, len(edges.senders) + ~table.edge, table.edge)


def _with_terms(a: Attention, table: Table, logits: Array) -> Array:
    if a.terms is None or not len(a.terms):
        return logits
    return logits + take(a.terms, _slots(table, a.edges))


def _attend(a: Attention, keep: bool) -> tuple[Float[Array, "node head width"], Any]:
    table = build_table(a.edges, len(a.values), own_loops=a.edges.skip_loops)
    as_sender, as_receiver = a.logits()
    logits = take(as_sender, table.neighbour) + take(as_receiver, table.owner)[:, None]
    logits = activate(_with_terms(a, table, logits), a.slope)
    filled = table.filled[..., None]
    top = table.combine(jnp.where(filled, logits, -jnp.inf).max(axis=1), jnp.maximum)
    top = jnp.maximum(top, jnp.finfo(top.dtype).min)
    shares = jnp.where(filled, jnp.exp(logits - take(top, table.owner)[:, None]), 0)
    inverse = 1 / jnp.maximum(table.total(shares), 1)  # the largest share is 1
    weights = a.drop(shares, table.edge) * take(a.beta, table.neighbour)[..., None]
    out = table.weighted_sum(weights, a.values) * inverse[..., None]
    return out, (as_sender, as_receiver, top, inverse)


def _attend_backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    as_sender, as_receiver, top, inverse = saved
    out_dot = jnp.sum(out * d_out, axis=-1)

    def terms(table: Table, senders: Array, receivers: Array, dots: Array) -> tuple[Array, Array]:
        """Give each cell's weight before β, and its logit's gradient."""
        logits = _with_terms(a, table, take(as_sender, senders) + take(as_receiver, receivers))
        alpha = jnp.exp(activate(logits, a.slope) - take(top, receivers)) * take(inverse, receivers)
        alpha = jnp.where(table.filled[..., None], alpha, 0)
        weights = a.drop(alpha, table.edge)
        push = weights * dots * take(a.beta, senders)[..., None]
        d_activated = push - alpha * take(out_dot, receivers)
        return weights, jnp.where(logits > 0, d_activated, a.slope * d_activated)

    incoming, outgoing = (
        build_table(edges, len(a.values), own_loops=a.edges.skip_loops)
        for edges in (a.edges, a.edges.reversed())
    )
    dots = incoming.products(d_out, a.values)
    _, d_incoming = terms(incoming, incoming.neighbour, incoming.owner[:, None], dots)
    d_receiver = incoming.total(d_incoming)
    dots = outgoing.products(a.values, d_out)
    weights, d_logits = terms(outgoing, outgoing.owner[:, None], outgoing.neighbour, dots)
    d_sender = outgoing.total(d_logits)
    d_scaled = outgoing.weighted_sum(weights, d_out)
    return dataclasses.replace(
        a,
        values=d_scaled * a.beta[:, None, None]
        + d_sender[..., None] * a.sender_attention[None]
        + d_receiver[..., None] * a.receiver_attention[None],
        sender_attention=jnp.sum(d_sender[..., None] * a.values, axis=0),
        receiver_attention=jnp.sum(d_receiver[..., None] * a.values, axis=0),
        beta=jnp.sum(d_scaled * a.values, axis=(1, 2)),
        terms=None if a.terms is None else _by_slot(d_incoming, incoming, a.edges),
    )


def _by_slot(cells: Float[Array, "row cell head"], table: Table, edges: Edges) -> Array:
    """Put a table's cells in the order of the edges. Absent edges hold their places."""
    n_node, (n_row, n_cell, heads) = len(table.first_row), cells.shape
    n_slot = edges.n_slot(n_node)
    absent = edges.slot_ends(n_node).senders == n_node
    keys = jnp.append(
        jnp.where(table.filled, _slots(table, edges), n_slot),
        jnp.where(absent, jnp.arange(n_slot), n_slot),
    )
    rows = take(cells.reshape(n_row * n_cell, heads), jnp.argsort(keys)[:n_slot])
    return edges.zero_absent(rows, n_node)


def _sum_slots(rows: Float[Array, "slot width"], edges: Edges, n_node: int, loops: bool) -> Array:
    table = build_table(edges, n_node, own_loops=loops)
    padded = jnp.pad(rows, ((0, 1), (0, 0)))
    by_slot = table._replace(neighbour=jnp.where(table.filled, _slots(table, edges), len(rows)))
    return by_slot.weighted_sum(jnp.ones(table.filled.shape, rows.dtype), padded)


def _pair_logits(p: Pairs) -> tuple[Float[Array, "slot head"], Array]:
    sums = segment.pair_sums(p)
    return fold(activate(sums, p.slope) * p.attention.reshape(1, -1), len(p.attention)), sums > 0


def _gated(p: Pairs, gates: Array, d_logits: Array, what: str) -> Array:
    n_node = len(p.at_sender)
    rows = spread(p.edges.zero_absent(d_logits, n_node), p.attention.shape[1])
    rows = jnp.where(gates, rows, p.slope * rows)
    if what == "sums":
        return _sum_slots(rows, p.edges, n_node, p.edges.skip_loops)
    if what == "features":
        return p.edges.zero_absent(p.features, n_node).T @ rows
    return rows @ p.kernel.T


def _propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    table = build_table(edges, len(values))
    weights = take(jnp.append(weights, 0), table.edge)
    return table.weighted_sum(jnp.where(table.filled, weights, 0), values)


def _edge_products(
    at_sender: Float[Array, "node width"], at_receiver: Float[Array, "node width"], edges: Edges
) -> Float[Array, " edge"]:
    products = jnp.sum(take(at_sender, edges.senders) * take(at_receiver, edges.receivers), axis=-1)
    return jnp.where(edges.exist(len(at_sender)), products, 0)


attend = differentiable(_attend, _attend_backward)
attention_weights = segment.attention_weights
pair_logits = sum_passes.pairing(_pair_logits, _gated)
propagate = sum_passes.propagation(_propagate, _edge_products)
collect = sum_passes.collection(lambda rows, edges, n_node: _sum_slots(rows, edges, n_node, False))

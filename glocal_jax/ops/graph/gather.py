"""The GPU and TPU back end: plain XLA with no scatter, so deterministic and unharmed by hubs.

The forward pass reads a table of each node's senders. The backward pass reads the transposed
table as well, in place of the scatter that differentiating a gather would give.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.graph.operands import SLOPE, Attention, Edges, activate
from glocal_jax.ops.graph.tables import Table, build_table, take


def attend(a: Attention) -> tuple[Float[Array, "node head width"], Any]:
    table = build_table(a.edges, len(a.values), own_loops=a.edges.skip_loops)
    as_sender, as_receiver = a.logits()
    logits = activate(take(as_sender, table.neighbour) + take(as_receiver, table.owner)[:, None])
    filled = table.filled[..., None]
    top = table.combine(jnp.where(filled, logits, -jnp.inf).max(axis=1), jnp.maximum)
    shares = jnp.where(filled, jnp.exp(logits - take(top, table.owner)[:, None]), 0)
    inverse = 1 / jnp.maximum(table.total(shares), 1)  # the largest share is 1
    weights = a.drop(shares, table.edge) * take(a.beta, table.neighbour)[..., None]
    out = table.weighted_sum(weights, a.values) * inverse[..., None]
    return out, (as_sender, as_receiver, top, inverse)


def attend_backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    as_sender, as_receiver, top, inverse = saved
    out_dot = jnp.sum(out * d_out, axis=-1)

    def terms(table: Table, senders: Array, receivers: Array, dots: Array) -> tuple[Array, Array]:
        """Give each slot's weight before β, and its logit's gradient."""
        logits = take(as_sender, senders) + take(as_receiver, receivers)
        alpha = jnp.exp(activate(logits) - take(top, receivers)) * take(inverse, receivers)
        alpha = jnp.where(table.filled[..., None], alpha, 0)
        weights = a.drop(alpha, table.edge)
        push = weights * dots * take(a.beta, senders)[..., None]
        d_activated = push - alpha * take(out_dot, receivers)
        return weights, jnp.where(logits > 0, d_activated, SLOPE * d_activated)

    incoming, outgoing = (
        build_table(edges, len(a.values), own_loops=a.edges.skip_loops)
        for edges in (a.edges, a.edges.reversed())
    )
    dots = incoming.products(d_out, a.values)
    d_receiver = incoming.total(
        terms(incoming, incoming.neighbour, incoming.owner[:, None], dots)[1]
    )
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
    )


def propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    table = build_table(edges, len(values))
    weights = take(jnp.append(weights, 0), table.edge)
    return table.weighted_sum(jnp.where(table.filled, weights, 0), values)


def edge_products(
    at_sender: Float[Array, "node width"], at_receiver: Float[Array, "node width"], edges: Edges
) -> Float[Array, " edge"]:
    products = jnp.sum(take(at_sender, edges.senders) * take(at_receiver, edges.receivers), axis=-1)
    return jnp.where(edges.exist(len(at_sender)), products, 0)

"""The reference back end: plain segment sums, differentiable to any order, on any device."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from glocal_jax.ops.graph.operands import Attention, Edges, activate


def _ends(edges: Edges, n_node: int) -> tuple[Int[Array, " edge"], Int[Array, " edge"]]:
    """Point absent edges out of range. Scatters drop those, so padding piles up nowhere."""
    exist = edges.exist(n_node)
    return jnp.where(exist, edges.senders, n_node), jnp.where(exist, edges.receivers, n_node)


def _take(rows: Array, index: Int[Array, " edge"]) -> Array:
    return rows.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def attention_weights(a: Attention) -> tuple[Float[Array, "edge head"], Float[Array, "node head"]]:
    """Give α (Eq. 7), before β and dropout: for each edge, and for each node's own loop."""
    n_node = len(a.values)
    senders, receivers = _ends(a.edges, n_node)
    as_sender, as_receiver = a.logits()
    logits = activate(_take(as_sender, senders) + _take(as_receiver, receivers))
    logits = jnp.where((receivers < n_node)[:, None], logits, -jnp.inf)
    own = activate(as_sender + as_receiver)
    if not a.edges.skip_loops:
        own = jnp.full_like(own, -jnp.inf)

    top = jax.ops.segment_max(jax.lax.stop_gradient(logits), receivers, n_node)
    top = jnp.maximum(top, jax.lax.stop_gradient(own))
    top = jnp.where(top == -jnp.inf, 0, top)
    shares, own_share = jnp.exp(logits - _take(top, receivers)), jnp.exp(own - top)
    total = jax.ops.segment_sum(shares, receivers, n_node) + own_share
    inverse = 1 / jnp.where(total > 0, total, 1)
    return shares * _take(inverse, receivers), own_share * inverse


def attend(a: Attention) -> Float[Array, "node head width"]:
    """Sum neighbours' values, each weighted by its attention times its β (Glocal, Eq. 13).

    The softmax is taken before β is applied, so a row's weights need not sum to one.
    """
    n_node = len(a.values)
    senders, receivers = _ends(a.edges, n_node)
    weights, own = attention_weights(a)
    weights = a.drop(weights, jnp.arange(len(senders)))
    own = a.drop(own, ~jnp.arange(n_node))
    values = a.values * a.beta[:, None, None]
    # An absent edge has weight 0, so it may read any row, and this large gather needs no mask.
    rows = jnp.where(senders < n_node, senders, jnp.arange(len(senders)) % n_node)
    messages = weights[..., None] * values.at[rows].get(mode="promise_in_bounds")
    return jax.ops.segment_sum(messages, receivers, n_node) + own[..., None] * values


def propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    """Sum neighbours' values, each times its edge's weight."""
    senders, receivers = _ends(edges, len(values))
    return jax.ops.segment_sum(weights[:, None] * _take(values, senders), receivers, len(values))

"""The reference back end: plain segment sums, differentiable to any order, on any device."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.graph.indexing import Ends, both_ends, take
from glocal_jax.ops.graph.operands import Attention, Edges, Pairs, activate


def softmax(
    logits: Float[Array, "edge head"], own: Float[Array, "node head"] | None, receivers: Ends
) -> tuple[Float[Array, "edge head"], Float[Array, "node head"]]:
    """Normalise over each node's edges, and its own loop if it has one."""
    n_node = receivers.n_node
    logits = jnp.where((receivers.node < n_node)[:, None], logits, -jnp.inf)
    top = jax.ops.segment_max(jax.lax.stop_gradient(logits), receivers.node, n_node)
    own = jnp.full_like(top, -jnp.inf) if own is None else own
    top = jnp.maximum(top, jax.lax.stop_gradient(own))
    top = jnp.where(top == -jnp.inf, 0, top)
    shares, own_share = jnp.exp(logits - take(top, receivers.node)), jnp.exp(own - top)
    total = receivers.sum(shares) + own_share
    inverse = 1 / jnp.where(total > 0, total, 1)
    return shares * receivers.take(inverse), own_share * inverse


def attention_weights(a: Attention) -> tuple[Float[Array, "edge head"], Float[Array, "node head"]]:
    senders, receivers = both_ends(a.edges, len(a.values))
    (as_sender, as_receiver), (terms, own_terms) = a.logits(), a.split_terms()
    logits = activate(senders.take(as_sender) + receivers.take(as_receiver) + terms, a.slope)
    own = activate(as_sender + as_receiver + own_terms, a.slope) if a.edges.skip_loops else None
    return softmax(logits, own, receivers)


def attend(a: Attention) -> Float[Array, "node head width"]:
    """The softmax is taken before β is applied, so a row's weights need not sum to one."""
    senders, receivers = both_ends(a.edges, len(a.values))
    weights, own = attention_weights(a)
    weights = a.drop(weights, jnp.arange(len(weights)))
    own = a.drop(own, ~jnp.arange(len(own)))
    values = a.values * a.beta[:, None, None]
    messages = weights[..., None] * senders.take_any(values)
    return receivers.sum(messages) + own[..., None] * values


def pair_sums(p: Pairs) -> Float[Array, "slot row"]:
    """Give what GATv2 takes the LeakyReLU of."""
    n_node = len(p.at_sender)
    senders, receivers = both_ends(p.edges.slot_ends(n_node), n_node)
    sums = senders.take(p.at_sender) + receivers.take(p.at_receiver)
    return sums + p.edges.zero_absent(p.features, n_node) @ p.kernel if len(p.kernel) else sums


def pair_logits(p: Pairs) -> Float[Array, "slot head"]:
    activated = activate(pair_sums(p), p.slope).reshape(-1, *p.attention.shape)
    return jnp.sum(activated * p.attention[None], axis=-1)


def propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    senders, receivers = both_ends(edges, len(values))
    return receivers.sum(weights[:, None] * senders.take(values))


def collect(
    rows: Float[Array, "edge width"], edges: Edges, n_node: int
) -> Float[Array, "node width"]:
    return both_ends(edges, n_node)[1].sum(rows)

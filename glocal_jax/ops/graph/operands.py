"""What every back end takes.

An operand for each *slot* has a row for each edge and then, if `Edges.skip_loops`, one for each
node's own loop.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from glocal_jax.ops.randomness import keep_scale

SLOPE = 0.2  # of the LeakyReLU on attention logits, by default


def _static(default: Any) -> Any:
    return dataclasses.field(default=default, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Edges:
    """Edges in any order. One with an end out of range does not exist, on any back end."""

    senders: Int[Array, " edge"]
    receivers: Int[Array, " edge"]
    skip_loops: bool = _static(False)  # for attention, each node then attends to itself once

    def exist(self, n_node: int) -> Bool[Array, " edge"]:
        low, high = (f(self.senders, self.receivers) for f in (jnp.minimum, jnp.maximum))
        in_range = (low >= 0) & (high < n_node)
        return in_range & (low != high) if self.skip_loops else in_range

    def reversed(self) -> "Edges":
        return Edges(self.receivers, self.senders, self.skip_loops)

    def n_slot(self, n_node: int) -> int:
        return len(self.senders) + self.skip_loops * n_node

    def slot_ends(self, n_node: int) -> "Edges":
        """Give an edge for each slot. Absent ones point to `n_node`."""
        exist, own = self.exist(n_node), jnp.arange(self.skip_loops * n_node, dtype=jnp.int32)
        ends = self.senders, self.receivers
        senders, receivers = (jnp.append(jnp.where(exist, e, n_node), own) for e in ends)
        return Edges(senders, receivers)

    def zero_absent(self, rows: Float[Array, "slot column"], n_node: int) -> Array:
        """Clear the rows of absent edges, whatever they hold."""
        return jnp.where(self.slot_ends(n_node).senders[:, None] < n_node, rows, 0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Attention:
    """The operands of Eq. 13, in float32.

    A logit is LeakyReLU(the sender's term + the receiver's term + the slot's row of `terms`).
    """

    values: Float[Array, "node head width"]
    sender_attention: Float[Array, "head width"]
    receiver_attention: Float[Array, "head width"]
    beta: Float[Array, " node"]
    edges: Edges
    seed: UInt32[Array, " 2"]
    rate: float = _static(0.0)  # of dropout on the attention weights
    terms: Float[Array, "slot head"] | None = None
    slope: float = _static(SLOPE)
    bfloat16: bool = _static(False)  # a back end may keep rows in that type

    def logits(self) -> tuple[Float[Array, "node head"], Float[Array, "node head"]]:
        """Give each node's share of the logit as a sender, and as a receiver."""
        return (
            jnp.sum(self.values * self.sender_attention[None], axis=-1),
            jnp.sum(self.values * self.receiver_attention[None], axis=-1),
        )

    def split_terms(self) -> tuple[Any, Any]:
        """Give the terms of the edges and of the own loops. Each is 0 if there are none."""
        if self.terms is None:
            return 0, 0
        n_edge = len(self.edges.senders)
        return self.terms[:n_edge], self.terms[n_edge:] if self.edges.skip_loops else 0

    def drop(
        self, weights: Float[Array, "*edge head"], edge_ids: Int[Array, "*edge"]
    ) -> Float[Array, "*edge head"]:
        """Apply dropout. An edge's id is its index, and that of a node's own loop is `~node`."""
        if not self.rate:
            return weights
        heads = weights.shape[-1]
        head = jax.lax.broadcasted_iota(jnp.uint32, weights.shape, weights.ndim - 1)
        counter = edge_ids.astype(jnp.uint32)[..., None] * heads + head
        return weights * keep_scale(counter, self.seed, self.rate)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Pairs:
    """The operands of GATv2's logits, in float32. A row is all heads, one after the other.

    A logit is attention · LeakyReLU(the sender's row + the receiver's row + features @ kernel).
    """

    at_sender: Float[Array, "node row"]
    at_receiver: Float[Array, "node row"]
    attention: Float[Array, "head width"]
    features: Float[Array, "slot feature"]  # there may be no feature
    kernel: Float[Array, "feature row"]
    edges: Edges
    slope: float = _static(SLOPE)

    def widened(self, unit: int) -> "Pairs":
        """Pad each head with zeros to a multiple of `unit`."""
        heads, width = self.attention.shape

        def rows(x: Array) -> Array:
            wide = widen(x.reshape(len(x), heads, width), unit)
            return wide.reshape(len(x), heads * wide.shape[-1])

        sender, receiver, kernel = map(rows, (self.at_sender, self.at_receiver, self.kernel))
        attention = widen(self.attention, unit)
        return Pairs(sender, receiver, attention, self.features, kernel, self.edges, self.slope)


def widen(x: Array, unit: int) -> Array:
    """Pad the last axis with zeros to a multiple of `unit`."""
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % unit)])


def activate(logits: Array, slope: float) -> Array:
    """LeakyReLU. At 0 its gradient is the slope, as in PyTorch and in our kernels."""
    return logits if slope == 1 else jnp.where(logits > 0, logits, slope * logits)

"""What every back end takes."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from glocal_jax.ops.randomness import keep_scale

SLOPE = 0.2  # of the LeakyReLU on attention logits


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


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Attention:
    """The operands of Eq. 13, in float32."""

    values: Float[Array, "node head width"]
    sender_attention: Float[Array, "head width"]
    receiver_attention: Float[Array, "head width"]
    beta: Float[Array, " node"]
    edges: Edges
    seed: UInt32[Array, " 2"]
    rate: float = _static(0.0)  # of dropout on the attention weights

    def logits(self) -> tuple[Float[Array, "node head"], Float[Array, "node head"]]:
        """Give each node's share of the logit as a sender, and as a receiver."""
        return (
            jnp.sum(self.values * self.sender_attention[None], axis=-1),
            jnp.sum(self.values * self.receiver_attention[None], axis=-1),
        )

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


def activate(logits: Array) -> Array:
    """LeakyReLU. At 0 its gradient is the slope, as in PyTorch and the native kernel."""
    return jnp.where(logits > 0, logits, SLOPE * logits)

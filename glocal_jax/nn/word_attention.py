"""Attention over a sequence's words, which reading times can supervise."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int


class WordAttention(nnx.Module):
    """Eq. 3 to 5 of the human attention paper.

    Eq. 5 divides by a sum that could be zero, so here Eq. 3's score passes through a sigmoid. That
    also puts it on the scale of N-ATRT.
    """

    def __init__(self, in_features: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = nnx.Linear(in_features, hidden, rngs=rngs)
        self.score = nnx.Linear(hidden, 1, rngs=rngs)

    def __call__(
        self, states: Float[Array, "batch time feature"], lengths: Int[Array, " batch"]
    ) -> tuple[Float[Array, "batch time"], Float[Array, "batch time"]]:
        """Give the raw scores, and the weights that sum to one. Both are zero in padding."""
        real = jnp.arange(states.shape[1])[None] < jnp.asarray(lengths)[:, None]
        raw = jnp.where(real, nnx.sigmoid(self.score(jnp.tanh(self.hidden(states)))[..., 0]), 0)
        return raw, raw / raw.sum(axis=1, keepdims=True).clip(1e-12)

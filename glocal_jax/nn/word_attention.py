"""Attention over a sequence's words, which reading times can supervise."""

import functools

import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jaxtyping import Array, Float, Int

from glocal_jax.nn.common.modules import ConstructorSignature


class WordAttention(nnx.Module):
    """A weight for each word of a sequence (the human attention paper's Eq. 3 to 5).

        score_t = sigmoid(w · tanh(W h_t + b) + c),    weight_t = score_t / Σ_s score_s

    The sigmoid is not in the paper, whose Eq. 5 divides by a sum that could be zero. It also puts
    the scores on the scale of normalised reading times, so that those can supervise them.

    Args:
        in_features: the width of a word's state.
        hidden: the width of the tanh layer.
        kernel_init: makes W and w, as in Flax; by default LeCun's normal.
        precision: of the matrix products, as in Flax.
        rngs: the source of the initial weights.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import nn
        >>> layer = nn.WordAttention(5, 8, rngs=nnx.Rngs(0))
        >>> scores, weights = layer(jnp.zeros((1, 3, 5)), lengths=jnp.array([2]))
        >>> weights.tolist()
        [[0.5, 0.5, 0.0]]
    """

    __signature__ = ConstructorSignature()

    def __init__(
        self,
        in_features: int,
        hidden: int,
        *,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
        rngs: nnx.Rngs,
    ) -> None:
        init = kernel_init or nnx.initializers.lecun_normal()
        linear = functools.partial(nnx.Linear, kernel_init=init, precision=precision, rngs=rngs)
        self.hidden = linear(in_features, hidden)
        self.score = linear(hidden, 1)

    def __call__(
        self, states: Float[Array, "batch time feature"], lengths: Int[Array, " batch"]
    ) -> tuple[Float[Array, "batch time"], Float[Array, "batch time"]]:
        """Weigh the words.

        Args:
            states: [batch, time, in_features], padded at the end.
            lengths: [batch], each sequence's length.

        Returns:
            The scores, from 0 to 1, and the weights, which sum to one. Each is [batch, time], and
            zero past each length.
        """
        real = jnp.arange(states.shape[1])[None] < jnp.asarray(lengths)[:, None]
        logits = self.score(jnp.tanh(self.hidden(states)))[..., 0]
        scores = jnp.where(real, nnx.sigmoid(logits), 0)
        return scores, scores / scores.sum(axis=1, keepdims=True).clip(1e-12)

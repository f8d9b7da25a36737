"""Phrase scorers that train side by side from different weights, and are averaged."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.papers.config import Config
from glocal_jax.papers.examples import Example
from glocal_jax.papers.networks.convolution import Key, fold
from glocal_jax.papers.networks.phrase_scorer import PhraseScorer, with_fallback


def _mean(arrays: list[Array]) -> Array:
    return jnp.stack(arrays).mean(axis=0)


class Ensemble(nnx.Module):
    def __init__(self, config: Config, vectors: Array, rngs: nnx.Rngs) -> None:
        self.vectors = nnx.Variable(vectors)
        self.members = nnx.List(
            PhraseScorer(config, vectors, rngs) for _ in range(config.network.members)
        )
        for member in self.members:
            member.vectors = self.vectors

    def __call__(self, batch: Example) -> Float[Array, "phrase question"]:
        return _mean([member(batch) for member in self.members])

    def scores(self, batch: Example) -> Float[Array, " phrase"]:
        return with_fallback(self(batch), batch.phrases)

    def loss(self, batch: Example, key: Key) -> tuple[Array, Array]:
        """Give the mean of the members' own losses, so that none relies on another."""
        each = [member.loss(batch, fold(key, n)) for n, member in enumerate(self.members)]
        return _mean([loss for loss, _ in each]), each[0][1]

    def attention(self, words: GraphsTuple) -> Float[Array, " edge"]:
        return _mean([member.attention(words) for member in self.members])

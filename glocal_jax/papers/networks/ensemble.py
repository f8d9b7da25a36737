"""Phrase scorers that train side by side from different weights, and are averaged."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.papers.examples import Example
from glocal_jax.papers.networks.convolution import Key, fold
from glocal_jax.papers.networks.phrase_scorer import PhraseScorer, with_fallback
from glocal_jax.training.variables import others_of

T = TypeVar("T")


class Ensemble(nnx.Module):
    def __init__(self, members: Sequence[PhraseScorer], vectors: Array) -> None:
        self.vectors = nnx.Variable(vectors)
        self.members = nnx.List(members)
        for member in self.members:
            member.vectors = self.vectors

    def _of_each(self, function: Callable[[PhraseScorer, Any], T]) -> T:
        """Stack `function(member, number)` of all members. Under `vmap`, one network is traced."""
        graphdef, shared = nnx.graphdef(self.members[0]), others_of(self.members[0])
        each = (nnx.state(member, nnx.Param) for member in self.members)
        stacked = jax.tree.map(lambda *arrays: jnp.stack(arrays), *each)

        def of_one(params: nnx.State, number: Array) -> T:
            return function(nnx.merge(graphdef, params, shared), number)

        return jax.vmap(of_one)(stacked, jnp.arange(len(self.members)))

    def __call__(self, batch: Example) -> Float[Array, "phrase question"]:
        return self._of_each(lambda member, _: member(batch)).mean(axis=0)

    def scores(self, batch: Example) -> Float[Array, " phrase"]:
        return with_fallback(self(batch), batch.phrases)

    def loss(self, batch: Example, key: Key) -> tuple[Array, Array]:
        """Give the mean of the members' own losses, so that none relies on another."""
        losses, counts = self._of_each(lambda member, number: member.loss(batch, fold(key, number)))
        return losses.mean(), counts[0]

    def attention(self, words: GraphsTuple) -> Float[Array, " edge"]:
        return self._of_each(lambda member, _: member.attention(words)).mean(axis=0)

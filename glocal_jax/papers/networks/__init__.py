"""The networks: the paper's word classifier, and the phrase scorers that ship."""

import dataclasses

from flax import nnx
from jaxtyping import Array

from glocal_jax.papers.config import Config
from glocal_jax.papers.networks.ensemble import Ensemble
from glocal_jax.papers.networks.phrase_scorer import PhraseScorer
from glocal_jax.papers.networks.word_classifier import WordClassifier
from glocal_jax.training import TrainConfig
from glocal_jax.training.compiling import initialised

# Each has `scores`, `loss`, and `attention`: the first layer's α on each edge of the words.
Network = WordClassifier | PhraseScorer | Ensemble


def make_network(config: Config, vectors: Array) -> Network:
    """Make the untrained network that a config describes."""
    rngs = nnx.Rngs(config.training.seed)
    shape = dataclasses.replace(config, training=TrainConfig())  # all seeds share a compilation
    if not config.network.scorer:
        return initialised(WordClassifier, shape, vectors, rngs=rngs)
    each = range(config.network.members)
    members = [initialised(PhraseScorer, shape, vectors, rngs=rngs) for _ in each]
    return Ensemble(members, vectors) if len(members) > 1 else members[0]

"""The networks: the paper's word classifier, and the phrase scorers that ship."""

from flax import nnx
from jaxtyping import Array

from glocal_jax.papers.config import Config
from glocal_jax.papers.networks.ensemble import Ensemble
from glocal_jax.papers.networks.phrase_scorer import PhraseScorer
from glocal_jax.papers.networks.word_classifier import WordClassifier

# Each has `scores`, `loss`, and `attention`: the first layer's α on each edge of the words.
Network = WordClassifier | PhraseScorer | Ensemble


def make_network(config: Config, vectors: Array) -> Network:
    scorer = Ensemble if config.network.members > 1 else PhraseScorer
    kind = scorer if config.network.scorer else WordClassifier
    return kind(config, vectors, nnx.Rngs(config.training.seed))

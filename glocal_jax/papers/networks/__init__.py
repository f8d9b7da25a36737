"""The two networks: the paper's word classifier, and the phrase scorer that ships."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.nn import GlocalConv
from glocal_jax.papers.config import NetworkConfig
from glocal_jax.papers.networks.phrase_scorer import PhraseScorer
from glocal_jax.papers.networks.word_classifier import WordClassifier

Network = WordClassifier | PhraseScorer


def make_network(config: NetworkConfig, vectors: Array, seed: int) -> Network:
    return (PhraseScorer if config.scorer else WordClassifier)(config, vectors, nnx.Rngs(seed))


def edge_attention(network: Network, words: GraphsTuple) -> Float[Array, " edge"]:
    """Give the first layer's α on each edge, averaged over heads, or 0 if it has no attention."""
    first, x = network.layers[0], network.inputs(words)
    if not isinstance(first.layer, GlocalConv):
        return jnp.zeros(len(words.senders))
    graph = words._replace(nodes={"features": x, "beta": words.nodes["beta"]})
    return first.layer(graph, deterministic=True, return_weights=True)[1].edges.mean(axis=1)

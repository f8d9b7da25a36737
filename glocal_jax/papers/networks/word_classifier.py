"""The Glocal paper's network, which scores words."""

import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.nn import dropout
from glocal_jax.papers.config import Config
from glocal_jax.papers.examples import Example
from glocal_jax.papers.features import WORD_FEATURES
from glocal_jax.papers.networks.convolution import Convolution, Key, fold


class WordClassifier(nnx.Module):
    """The paper's network: two graph layers with ReLU, then a 2-way softmax for each word."""

    def __init__(self, config: Config, vectors: Array, rngs: nnx.Rngs) -> None:
        own, edges = config.network, config.graph.edge_features
        units = own.heads * own.width
        inputs = vectors.shape[1] + WORD_FEATURES.width(config.word_features)
        self.rate, self.vectors = own.dropout, nnx.Variable(vectors)
        self.layers = nnx.List(
            Convolution(own, n, own.width, own.heads, rngs, edge_features=edges)
            for n in (inputs, units)
        )
        self.output = nnx.Linear(units, 2, kernel_init=nnx.initializers.glorot_uniform(), rngs=rngs)

    def inputs(self, words: GraphsTuple) -> Float[Array, "word feature"]:
        return jnp.hstack([self.vectors[words.nodes["row"]], words.nodes["features"]])

    def __call__(self, batch: Example, key: Key = None) -> Float[Array, " word"]:
        """Give the log odds that each word is part of a keyphrase."""
        nodes, x = batch.words.nodes, self.inputs(batch.words)
        for number, layer in enumerate(self.layers):
            x = dropout(x, self.rate, fold(key, 2 * number))
            x = nnx.relu(layer(batch.words, x, nodes["beta"], fold(key, 2 * number + 1)))
        logits = self.output(x)
        return logits[:, 1] - logits[:, 0]

    def scores(self, batch: Example) -> Float[Array, " word"]:
        return nnx.sigmoid(self(batch))

    def attention(self, words: GraphsTuple) -> Float[Array, " edge"]:
        return self.layers[0].attention(words, self.inputs(words), words.nodes["beta"])

    def loss(self, batch: Example, key: Key) -> tuple[Array, Array]:
        """Give the summed cross-entropy and the number of words."""
        nodes = batch.words.nodes
        losses = optax.sigmoid_binary_cross_entropy(self(batch, key), nodes["label"])
        return jnp.sum(losses * nodes["real"]), jnp.sum(nodes["real"])

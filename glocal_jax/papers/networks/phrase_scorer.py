"""The network that ships, which scores whole phrases."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.graphs.fields import graph_of_node
from glocal_jax.nn import dropout
from glocal_jax.papers.config import Config, NetworkConfig
from glocal_jax.papers.examples import Example
from glocal_jax.papers.features import PHRASE_FEATURES, WORD_FEATURES
from glocal_jax.papers.networks.convolution import Convolution, Key, fold

_CONTEXT_WIDTH = 16  # leading components of the vectors of the words around a phrase
_WORD_LOSS = 0.2  # the weight of `word_head`'s loss


def with_fallback(
    odds: Float[Array, "phrase question"], phrases: GraphsTuple
) -> Float[Array, " phrase"]:
    """Turn a scorer's log odds into scores from 0 to 1; see `papers.fallback`."""
    (logits, *within), (lean, credit) = odds.T, phrases.nodes["fallback"].T
    gold = nnx.sigmoid(logits + lean)
    return gold + (1 - gold) * credit * nnx.sigmoid(within[0]) if within else gold


class _PhraseRound(nnx.Module):
    """Candidates attend to their longer forms and to their parts, with their own scores as β."""

    def __init__(self, config: NetworkConfig, rngs: nnx.Rngs) -> None:
        make = functools.partial(
            Convolution, config, config.hidden, 8, 4, rngs, config.phrase_loops
        )
        self.longer, self.parts = make(), make()
        self.importance = nnx.Linear(config.hidden, 1, rngs=rngs)
        self.mix = nnx.Linear(config.hidden + 64, config.hidden, rngs=rngs)

    def __call__(self, graph: GraphsTuple, x: Array) -> Array:
        beta = nnx.softplus(self.importance(x)[:, 0])
        upward = graph._replace(senders=graph.receivers, receivers=graph.senders)
        heard = [self.longer(graph, x, beta, None), self.parts(upward, x, beta, None)]
        return x + nnx.relu(self.mix(jnp.hstack([x, *heard])))


class PhraseScorer(nnx.Module):
    """Two graph layers over the words, then a network over each candidate's words and features."""

    def __init__(self, config: Config, vectors: Array, rngs: nnx.Rngs) -> None:
        own, edges = config.network, config.graph.edge_features
        units, hidden = own.heads * own.width, own.hidden
        self.config, self.vectors = own, nnx.Variable(vectors)
        inputs = (
            vectors.shape[1] + WORD_FEATURES.width(config.word_features) + config.graph.passages
        )
        self.embed = nnx.Linear(inputs, units, rngs=rngs)
        self.layers = nnx.List(
            Convolution(own, units, own.width, own.heads, rngs, edge_features=edges)
            for _ in range(2)
        )
        context = 2 * min(_CONTEXT_WIDTH, vectors.shape[1])
        features = PHRASE_FEATURES.width(config.features.phrases)
        self.join = nnx.Linear(3 * units + features + context, hidden, rngs=rngs)
        self.rounds = nnx.List(_PhraseRound(own, rngs) for _ in range(own.phrase_layers))
        self.last = nnx.Linear(hidden, hidden // 2, rngs=rngs)
        rare = nnx.initializers.constant(-4)
        self.output = nnx.Linear(hidden // 2, 1 + own.word_head, bias_init=rare, rngs=rngs)

    def _history(self, graph: GraphsTuple, key: Key) -> Array:
        """Hide, in some training documents, what other documents chose: new fields have none."""
        history = graph.nodes["history"]
        if key is None:
            return history
        shown = dropout(jnp.ones(len(graph.n_node)), self.config.table_dropout, key) > 0
        return history * shown[graph_of_node(graph, len(history)), None]

    def inputs(self, words: GraphsTuple, key: Key = None) -> Float[Array, "word unit"]:
        vectors = dropout(self.vectors[words.nodes["row"]], self.config.dropout, fold(key, 1)) * 3
        history = self._history(words, fold(key, 0))
        return nnx.relu(self.embed(jnp.hstack([vectors, words.nodes["features"], history])))

    def _word_states(self, words: GraphsTuple, key: Key) -> Float[Array, "word unit"]:
        x = self.inputs(words, key)
        for number, layer in enumerate(self.layers):
            x += nnx.relu(layer(words, x, words.nodes["beta"], fold(key, 2 + number)))
        return dropout(x, self.config.dropout, fold(key, 4))

    def __call__(self, batch: Example, key: Key = None) -> Float[Array, "phrase question"]:
        """Give the log odds of being gold and, with `word_head`, of being a word of gold."""
        words, phrases = batch
        nodes, states = phrases.nodes, self._word_states(words, key)
        offsets = (jnp.cumsum(words.n_node) - words.n_node)[
            graph_of_node(phrases, len(nodes["real"]))
        ]

        def state_of(word: Array) -> Array:
            at = jnp.where((word >= 0) & nodes["real"], word + offsets, len(states))
            return states.at[at].get(mode="fill", fill_value=0)

        each = list(map(state_of, nodes["words"].T))
        mean = sum(each[1:], each[0]) / jnp.sum(nodes["words"] >= 0, axis=1, keepdims=True).clip(1)
        context = self.vectors[:, :_CONTEXT_WIDTH][nodes["context"]].reshape(len(mean), -1) * 2
        features = [nodes["features"], self._history(phrases, fold(key, 0)), context]
        x = nnx.relu(self.join(jnp.hstack([each[0], state_of(nodes["last"]), mean, *features])))
        x = dropout(x, self.config.dropout, fold(key, 5))
        for phrase_round in self.rounds:
            x = phrase_round(phrases, x)
        return self.output(nnx.relu(self.last(x)))

    def scores(self, batch: Example) -> Float[Array, " phrase"]:
        return with_fallback(self(batch), batch.phrases)

    def attention(self, words: GraphsTuple) -> Float[Array, " edge"]:
        return self.layers[0].attention(words, self.inputs(words), words.nodes["beta"])

    def loss(self, batch: Example, key: Key) -> tuple[Array, Array]:
        """Give cross-entropy plus a softmax loss in each document, and the document count."""
        (logits, *within), nodes = self(batch, key).T, batch.phrases.nodes
        real, gold, n_graph = nodes["real"], nodes["label"], len(batch.phrases.n_node)
        owner = graph_of_node(batch.phrases, len(logits))
        # Padding belongs to no document, so it is dropped and not piled on a row.
        each: Any = {"segment_ids": jnp.where(real, owner, n_graph), "num_segments": n_graph}
        highest = jax.ops.segment_max(jax.lax.stop_gradient(logits), **each)
        shifted = jnp.where(real, logits - highest[owner], 0)
        sums, n_gold = (jax.ops.segment_sum(x, **each) for x in (jnp.exp(shifted), gold * 1.0))
        listwise = jnp.sum(n_gold * jnp.log(jnp.where(sums > 0, sums, 1))) - jnp.sum(shifted * gold)
        pointwise = jnp.sum(optax.sigmoid_binary_cross_entropy(logits, gold) * real)
        if within:
            losses = optax.sigmoid_binary_cross_entropy(within[0], nodes["word_label"])
            pointwise += _WORD_LOSS * jnp.sum(losses * real * nodes["single"])
        return pointwise + self.config.listwise * listwise, jnp.sum(sums > 0)

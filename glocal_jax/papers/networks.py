"""The two networks: the paper's word classifier, and the phrase scorer that ships."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax.graphs.fields import graph_of_node
from glocal_jax.nn import GATConv, GCNConv, GlocalConv, dropout
from glocal_jax.papers.config import NetworkConfig
from glocal_jax.papers.examples import Example

Key = PRNGKeyArray | None  # None turns dropout off

_WORD_FEATURES, _SCORER_WORD_FEATURES, _PHRASE_FEATURES = 3, 10, 109
_CONTEXT_WIDTH = 16  # leading components of the vectors of the words around a phrase


def _fold(key: Key, number: int) -> Key:
    return None if key is None else jax.random.fold_in(key, number)


class _Convolution(nnx.Module):
    """One layer of the configured kind, from features to features."""

    def __init__(
        self,
        config: NetworkConfig,
        inputs: int,
        width: int,
        heads: int,
        rngs: nnx.Rngs,
        self_loops: bool = True,
    ) -> None:
        self.kind = config.layer
        self.layer: Any
        if self.kind == "none":
            self.layer = nnx.Linear(inputs, heads * width, rngs=rngs)
        elif self.kind in ("gcn", "gcn_beta"):
            self.layer = GCNConv(inputs, heads * width, use_beta=self.kind == "gcn_beta", rngs=rngs)
        else:
            self.layer = (GATConv if self.kind == "gat" else GlocalConv)(
                inputs,
                width,
                heads,
                self_loops=self_loops,
                additive=self.kind == "additive",
                normalise_beta=self.kind == "normalised",
                dropout=config.attention_dropout,
                rngs=rngs,
            )

    def __call__(self, graph: GraphsTuple, x: Array, beta: Array, key: Key) -> Array:
        if self.kind == "none":
            return self.layer(x)
        options = {"key": key, "deterministic": key is None}
        options = options if isinstance(self.layer, GlocalConv) else {}
        return self.layer(graph._replace(nodes={"features": x, "beta": beta}), **options).nodes[
            "features"
        ]


class WordClassifier(nnx.Module):
    """The paper's network: two graph layers with ReLU, then a 2-way softmax for each word."""

    def __init__(self, config: NetworkConfig, vectors: Array, rngs: nnx.Rngs) -> None:
        units = config.heads * config.width
        inputs = vectors.shape[1] + _WORD_FEATURES + config.beta_feature
        self.rate, self.vectors = config.dropout, nnx.Variable(vectors)
        self.layers = nnx.List(
            _Convolution(config, n, config.width, config.heads, rngs) for n in (inputs, units)
        )
        self.output = nnx.Linear(units, 2, kernel_init=nnx.initializers.glorot_uniform(), rngs=rngs)

    def inputs(self, words: GraphsTuple) -> Float[Array, "word feature"]:
        return jnp.hstack([self.vectors[words.nodes["row"]], words.nodes["features"]])

    def __call__(self, batch: Example, key: Key = None) -> Float[Array, " word"]:
        """Give the log odds that each word is part of a keyphrase."""
        nodes, x = batch.words.nodes, self.inputs(batch.words)
        for number, layer in enumerate(self.layers):
            x = dropout(x, self.rate, _fold(key, 2 * number))
            x = nnx.relu(layer(batch.words, x, nodes["beta"], _fold(key, 2 * number + 1)))
        logits = self.output(x)
        return logits[:, 1] - logits[:, 0]

    def loss(self, batch: Example, key: Key) -> tuple[Array, Array]:
        """Give the summed cross-entropy and the number of words."""
        nodes = batch.words.nodes
        losses = optax.sigmoid_binary_cross_entropy(self(batch, key), nodes["label"])
        return jnp.sum(losses * nodes["real"]), jnp.sum(nodes["real"])


class _PhraseRound(nnx.Module):
    """Candidates attend to their longer forms and to their parts, with their own scores as β."""

    def __init__(self, config: NetworkConfig, rngs: nnx.Rngs) -> None:
        make = functools.partial(_Convolution, config, config.hidden, 8, 4, rngs, self_loops=False)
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

    def __init__(self, config: NetworkConfig, vectors: Array, rngs: nnx.Rngs) -> None:
        units, hidden = config.heads * config.width, config.hidden
        self.config, self.vectors = config, nnx.Variable(vectors)
        inputs = vectors.shape[1] + _SCORER_WORD_FEATURES + config.beta_feature
        self.embed = nnx.Linear(inputs, units, rngs=rngs)
        self.layers = nnx.List(
            _Convolution(config, units, config.width, config.heads, rngs) for _ in range(2)
        )
        context = 2 * min(_CONTEXT_WIDTH, vectors.shape[1])
        self.join = nnx.Linear(3 * units + _PHRASE_FEATURES + context, hidden, rngs=rngs)
        self.rounds = nnx.List(_PhraseRound(config, rngs) for _ in range(config.phrase_layers))
        self.last = nnx.Linear(hidden, hidden // 2, rngs=rngs)
        self.output = nnx.Linear(hidden // 2, 1, bias_init=nnx.initializers.constant(-4), rngs=rngs)

    def _history(self, graph: GraphsTuple, key: Key) -> Array:
        """Hide, in some training documents, what other documents chose: new fields have none."""
        history = graph.nodes["history"]
        if key is None:
            return history
        shown = dropout(jnp.ones(len(graph.n_node)), self.config.table_dropout, key) > 0
        return history * shown[graph_of_node(graph, len(history)), None]

    def inputs(self, words: GraphsTuple, key: Key = None) -> Float[Array, "word unit"]:
        vectors = dropout(self.vectors[words.nodes["row"]], self.config.dropout, _fold(key, 1)) * 3
        history = self._history(words, _fold(key, 0))
        return nnx.relu(self.embed(jnp.hstack([vectors, words.nodes["features"], history])))

    def _word_states(self, words: GraphsTuple, key: Key) -> Float[Array, "word unit"]:
        x = self.inputs(words, key)
        for number, layer in enumerate(self.layers):
            x += nnx.relu(layer(words, x, words.nodes["beta"], _fold(key, 2 + number)))
        return dropout(x, self.config.dropout, _fold(key, 4))

    def __call__(self, batch: Example, key: Key = None) -> Float[Array, " phrase"]:
        """Give the log odds that each candidate is a keyphrase."""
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
        features = [nodes["features"], self._history(phrases, _fold(key, 0)), context]
        x = nnx.relu(self.join(jnp.hstack([each[0], state_of(nodes["last"]), mean, *features])))
        x = dropout(x, self.config.dropout, _fold(key, 5))
        for phrase_round in self.rounds:
            x = phrase_round(phrases, x)
        return self.output(nnx.relu(self.last(x)))[:, 0]

    def loss(self, batch: Example, key: Key) -> tuple[Array, Array]:
        """Give cross-entropy plus a softmax loss in each document, and the document count."""
        logits, nodes = self(batch, key), batch.phrases.nodes
        real, gold, n_graph = nodes["real"], nodes["label"], len(batch.phrases.n_node)
        owner = graph_of_node(batch.phrases, len(logits))
        # Padding belongs to no document, so it is dropped and not piled on a row.
        each: Any = {"segment_ids": jnp.where(real, owner, n_graph), "num_segments": n_graph}
        highest = jax.ops.segment_max(jax.lax.stop_gradient(logits), **each)
        shifted = jnp.where(real, logits - highest[owner], 0)
        sums, n_gold = (jax.ops.segment_sum(x, **each) for x in (jnp.exp(shifted), gold * 1.0))
        listwise = jnp.sum(n_gold * jnp.log(jnp.where(sums > 0, sums, 1))) - jnp.sum(shifted * gold)
        pointwise = jnp.sum(optax.sigmoid_binary_cross_entropy(logits, gold) * real)
        return pointwise + self.config.listwise * listwise, jnp.sum(sums > 0)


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

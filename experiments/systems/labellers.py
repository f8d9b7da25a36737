"""The Glocal paper's RNN and GRU baselines: the same words and features, read in text order."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from experiments.corpora.keyphrases import Splits
from experiments.runner import Job
from experiments.runner.cache import cached
from experiments.systems.gru import gru_step
from glocal_jax.graphs import Batcher
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.graphs.fields import graph_of_node
from glocal_jax.nn import dropout
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.config import Config, NetworkConfig
from glocal_jax.papers.examples import Example
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.networks.convolution import Key
from glocal_jax.papers.networks.word_classifier import WordClassifier
from glocal_jax.papers.training import Collection, log_likelihood
from glocal_jax.papers.word_graph import word_graph
from glocal_jax.readers.documents import Document
from glocal_jax.settings import Checked, Count
from glocal_jax.storage.digests import digest
from glocal_jax.text.layout import in_references
from glocal_jax.text.tokens import tokenise
from glocal_jax.training import fit
from glocal_jax.training.compiling import initialised
from glocal_jax.training.steps import PureLoss

_CHUNK = 32  # words that the recurrence runs over before it starts afresh


@dataclasses.dataclass(frozen=True)
class LabellerConfig(Checked):
    gated: bool = True  # a GRU, not a plain RNN
    units: Count = 64  # each way, for the paper's 128


def node_sequence(text: str, config: Config) -> np.ndarray:
    """Give the word graph's nodes in the order that the text's body has them."""
    tokens = tokenise(text)
    in_body = ~in_references(tokens)
    nodes = word_graph(tokens, in_body, config.graph)[1][in_body]
    return nodes[nodes >= 0].astype(np.int32)


def sequences(documents: Sequence[Document], config: Config) -> list[np.ndarray]:
    texts = [document.text for document in documents]
    settings = digest(*texts), config.graph
    return cached("sequences", settings, lambda: [node_sequence(text, config) for text in texts])


def with_sequence(example: Example, nodes: np.ndarray) -> Example:
    """Put the sequence where the phrases would be, in whole chunks so that texts never mix."""
    padded = np.pad(nodes + 1, (0, -len(nodes) % _CHUNK))
    return example._replace(phrases=make_graph(len(padded), [], [], padded))


class SequenceLabeller(nnx.Module):
    """A bidirectional RNN or GRU. A word's log odds are the mean over its occurrences."""

    inputs: Any = WordClassifier.inputs
    loss = WordClassifier.loss

    def __init__(
        self, config: LabellerConfig, network: NetworkConfig, vectors: Array, rngs: nnx.Rngs
    ) -> None:
        self.gated, self.units, self.rate = config.gated, config.units, network.dropout
        self.vectors = nnx.Variable(vectors)
        inputs = vectors.shape[1] + 3 + network.beta_feature
        width = self.units * (3 if self.gated else 1)
        self.projections = nnx.List(nnx.Linear(inputs, width, rngs=rngs) for _ in range(2))
        self.recurrent = nnx.List(nnx.Linear(self.units, width, rngs=rngs) for _ in range(2))
        self.output = nnx.Linear(2 * self.units, 1, rngs=rngs)

    def _run(self, direction: int, projected: Array) -> Array:
        def step(state: Array, x: Array) -> tuple[Array, Array]:
            h = self.recurrent[direction](state)
            return (gru_step(state, x, h) if self.gated else jnp.tanh(x + h),) * 2

        start = jnp.zeros_like(projected[0, :, : self.units])
        return jax.lax.scan(step, start, projected, reverse=bool(direction))[1]

    def __call__(self, batch: Example, key: Key = None) -> Array:
        words, sequence = batch
        x = dropout(self.inputs(words), self.rate, key)
        n_node = len(x)
        offsets = (jnp.cumsum(words.n_node) - words.n_node)[
            graph_of_node(sequence, len(sequence.nodes))
        ]
        at = jnp.where(sequence.nodes > 0, sequence.nodes - 1 + offsets, n_node)
        at = jnp.pad(at, (0, -len(at) % _CHUNK), constant_values=n_node).reshape(-1, _CHUNK).T
        projected = (linear(x).at[at].get(mode="fill", fill_value=0) for linear in self.projections)
        states = jnp.concatenate([self._run(*pair) for pair in enumerate(projected)], axis=-1)
        logits, at = self.output(states).ravel().astype(jnp.float32), at.ravel()
        counts = jax.ops.segment_sum(jnp.ones_like(logits), at, n_node)
        return jax.ops.segment_sum(logits, at, n_node) / counts.clip(1)


@nnx.jit
def _forward(network: SequenceLabeller, batch: Example) -> Array:
    return jax.nn.sigmoid(network(batch))


def _probabilities(network: SequenceLabeller, examples: Sequence[Example]) -> list[np.ndarray]:
    running = [
        (_forward(network, batch), batch.words.nodes["real"]) for batch in Batcher(examples, 8)
    ]
    real = [output[is_real] for output, is_real in jax.device_get(running)]
    return np.split(np.concatenate(real), np.cumsum([e.words.n_node[0] for e in examples]))[:-1]


def trained(
    job: Job, splits: Splits, model: PaperModel, collection: Collection
) -> Callable[[Sequence[Document], Sequence[Analysis]], list[np.ndarray]]:
    """Train a labeller on `model`'s features. Give a function to documents' word probabilities."""
    config, training = model.config, model.config.training

    def in_order(documents: Sequence[Document], examples: list[Example]) -> list[Example]:
        return list(map(with_sequence, examples, sequences(documents, config)))

    train = in_order(splits.train, [model.encoder(*d, counted=True) for d in collection.train])
    validation = in_order(splits.validation, [model.encoder(*d) for d in collection.validation])
    settings, vectors = (job.config.labeller, config.network), model.network.vectors[...]
    network = initialised(SequenceLabeller, *settings, vectors, rngs=nnx.Rngs(job.seed))
    job.set_up(network)
    job.history = fit(
        network,
        PureLoss(SequenceLabeller.loss),
        Batcher(train, training.batch_size, shuffle=True, seed=job.seed, mesh=job.mesh),
        lambda _: log_likelihood(_probabilities(network, validation), validation),
        training,
        **job.fit_options,
    )
    return lambda documents, analyses: _probabilities(
        network, in_order(documents, list(map(model.encoder, analyses)))
    )

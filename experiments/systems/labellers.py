"""The Glocal paper's RNN and GRU baselines: the same words and features, read in text order."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from glocal_jax.graphs.converters import make_graph
from glocal_jax.graphs.fields import graph_of_node
from glocal_jax.nn import dropout
from glocal_jax.papers.config import Config
from glocal_jax.papers.examples import Example
from glocal_jax.papers.networks import Key, WordClassifier
from glocal_jax.papers.word_graph import word_graph
from glocal_jax.text.references import in_references
from glocal_jax.text.tokens import tokenise

_UNITS = 64  # each way, for the paper's 128
_CHUNK = 32  # words that the recurrence runs over before it starts afresh


def node_sequence(text: str, config: Config) -> np.ndarray:
    """Give the word graph's nodes in the order that the text's body has them."""
    tokens = tokenise(text)
    in_body = ~in_references(tokens)
    nodes = word_graph(tokens, in_body, config.graph)[1][in_body]
    return nodes[nodes >= 0].astype(np.int32)


def with_sequence(example: Example, nodes: np.ndarray) -> Example:
    """Put the sequence where the phrases would be, in whole chunks so that texts never mix."""
    padded = np.pad(nodes + 1, (0, -len(nodes) % _CHUNK))
    return example._replace(phrases=make_graph(len(padded), [], [], padded))


class SequenceLabeller(nnx.Module):
    """A bidirectional RNN or GRU. A word's log odds are the mean over its occurrences."""

    inputs: Any = WordClassifier.inputs
    loss = WordClassifier.loss

    def __init__(self, gated: bool, vectors: Array, rate: float, rngs: nnx.Rngs) -> None:
        self.gated, self.rate, self.vectors = gated, rate, nnx.Variable(vectors)
        width = _UNITS * (3 if gated else 1)
        self.projections = nnx.List(
            nnx.Linear(vectors.shape[1] + 3, width, rngs=rngs) for _ in range(2)
        )
        self.recurrent = nnx.List(nnx.Linear(_UNITS, width, rngs=rngs) for _ in range(2))
        self.output = nnx.Linear(2 * _UNITS, 1, rngs=rngs)

    def _run(self, direction: int, projected: Array) -> Array:
        def step(state: Array, x: Array) -> tuple[Array, Array]:
            h = self.recurrent[direction](state)
            if not self.gated:
                return (jnp.tanh(x + h),) * 2
            reset, keep = jnp.split(nnx.sigmoid((x + h)[:, : 2 * _UNITS]), 2, axis=1)
            new = jnp.tanh(x[:, 2 * _UNITS :] + reset * h[:, 2 * _UNITS :])
            return (keep * state + (1 - keep) * new,) * 2

        start = jnp.zeros((projected.shape[1], _UNITS))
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
        logits, at = self.output(states).ravel(), at.ravel()
        counts = jax.ops.segment_sum(jnp.ones_like(logits), at, n_node)
        return jax.ops.segment_sum(logits, at, n_node) / counts.clip(1)

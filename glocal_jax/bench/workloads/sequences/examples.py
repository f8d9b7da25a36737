"""The batches and the networks of a case on posts, the same in both libraries' processes."""

from pathlib import Path

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, Int

from glocal_jax import nn
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs.networks import compute_type, set_weights
from glocal_jax.bench.workloads.sequences.posts import read_posts
from glocal_jax.posts.batches import Batch, Example, by_length, make_batch
from glocal_jax.posts.config import preset
from glocal_jax.posts.tagger import Tagger
from glocal_jax.text.vectors import WordVectors

Sequences = tuple[Float[np.ndarray, "post time feature"], Int[np.ndarray, " post"]]


def tagger_batches(case: Case, folder: Path) -> tuple[list[Batch], WordVectors]:
    """Give the posts in the tagger's length buckets, longest first, and seeded word vectors."""
    examples = [Example(words) for words in read_posts(folder)]
    words = sorted({word for example in examples for word in example.words})
    rows = 0.3 * np.random.default_rng(0).normal(size=(len(words), case.inputs))
    vectors = WordVectors.from_stems(words, rows)
    batches = []
    for numbers in by_length(examples, range(len(examples)), case.batch_size):
        chosen = sorted((examples[n] for n in numbers), key=lambda example: -len(example.words))
        batches.append(make_batch(chosen, len(chosen), vectors))
    return batches, vectors


def lstm_batches(case: Case, folder: Path) -> list[Sequences]:
    """Give batches of the tagger's shapes, with seeded inputs and the posts' lengths."""
    random, batches = np.random.default_rng(0), []
    for batch in tagger_batches(case, folder)[0]:
        x = np.zeros((*batch.types.shape, case.inputs), np.float32)
        shape = batch.lengths.sum(), case.inputs
        x[_is_real(x, batch.lengths)] = random.standard_normal(shape, np.float32)
        batches.append((x, batch.lengths))
    return batches


def real_tokens(padded: list[np.ndarray], lengths: list[np.ndarray]) -> np.ndarray:
    """Join batches' rows without their padding, which differs between platforms."""
    return np.concatenate([x[_is_real(x, n)] for x, n in zip(padded, lengths, strict=True)])


def _is_real(x: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.arange(x.shape[1])[None] < lengths[:, None]


def make_lstm(case: Case, backend: str = "auto") -> nn.BiLSTM:
    layer = nn.BiLSTM(case.inputs, case.width, backend=backend, rngs=nnx.Rngs(0))
    set_weights(layer, 0)
    return layer


def make_tagger(vectors: WordVectors, backend: str = "auto") -> Tagger:
    """Make the paper's HA-BiLSTM (single)."""
    tagger = Tagger(preset("paper").tagger, vectors.matrix(), nnx.Rngs(0))
    nn.use_backend(tagger, backend)
    return tagger


def split(model: nnx.Module, case: Case) -> tuple[nnx.GraphDef, nnx.State]:
    """Give a model's structure, and its weights in the case's type."""
    graphdef, state = nnx.split(model)
    return graphdef, jax.tree.map(lambda array: array.astype(compute_type(case)), state)

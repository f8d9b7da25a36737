"""Word vectors, looked up by stem and stored as 8-bit integers."""

import dataclasses
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, Int8, UInt64

from glocal_jax.errors import require_gensim
from glocal_jax.readers.vector_files import read_keyed_vectors
from glocal_jax.text.keys import find
from glocal_jax.text.stemming import stem
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens, stem_key


@dataclasses.dataclass(frozen=True)
class WordVectors:
    """Row `i + 1` belongs to the stem with `keys[i]`. Row 0, for unknown words, is zero."""

    keys: UInt64[np.ndarray, " stem"]  # sorted
    codes: Int8[np.ndarray, "row width"]
    scales: Float[np.ndarray, " row"]

    @classmethod
    def from_stems(cls, stems: list[str], matrix: Float[np.ndarray, "stem width"]) -> "WordVectors":
        """Quantise vectors. Of equal stems the first wins."""
        keys, first = np.unique(np.array(list(map(stem_key, stems)), np.uint64), return_index=True)
        matrix = np.pad(matrix[first].astype(np.float32), ((1, 0), (0, 0)))
        return cls(keys, *_quantise(matrix))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "WordVectors":
        """Take the vectors among a saved model's arrays."""
        return cls(*(arrays[f"vectors.{field.name}"] for field in dataclasses.fields(cls)))

    def with_matrix(self, matrix: Float[np.ndarray, "row width"]) -> "WordVectors":
        """Give the same stems other vectors."""
        return WordVectors(self.keys, *_quantise(matrix))

    def rows(self, keys: UInt64[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape"]:
        """Find the row of each stem key."""
        return (find(self.keys, keys) + 1).astype(np.int32)

    def matrix(self) -> Float[np.ndarray, "row width"]:
        """Decode all rows to float32."""
        return self.codes * self.scales[:, None]

    def narrowed(self, width: int) -> "WordVectors":
        """Centre the vectors and keep their leading principal components, at unit length."""
        if len(self.keys) < 2:
            return self.with_matrix(_unit(self.matrix()[:, :width]))
        matrix = _unit(self.matrix()[1:])
        matrix -= matrix.mean(axis=0)
        _, axes = np.linalg.eigh(matrix.T @ matrix)
        matrix = np.pad(_unit(matrix @ axes[:, : -width - 1 : -1]), ((1, 0), (0, 0)))
        return self.with_matrix(matrix)


def _unit(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-12)


def _quantise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = (np.abs(matrix).max(axis=1) / 127).astype(np.float32)
    return np.rint(matrix / np.maximum(scales, 1e-30)[:, None]).astype(np.int8), scales


def stem_sentences(tokens: Tokens) -> Iterator[list[str]]:
    """Give a text's stems, without punctuation, in pieces that gensim takes whole."""
    stems = list(map(stem, tokens.words))
    words = [stems[i] for i in tokens.word[tokens.tags < Tag.COMMA].tolist()]
    return (words[at : at + 1000] for at in range(0, len(words), 1000))


def train_vectors(
    sentences: Iterable[list[str]],
    *,
    width: int,
    min_count: int = 5,
    epochs: int = 5,
    workers: int = 1,
    seed: int = 0,
) -> WordVectors:
    """Train skip-gram vectors on lists of stems. Only one worker gives repeatable results."""
    require_gensim()
    from gensim.models import Word2Vec
    from gensim.models.word2vec import LineSentence

    model = Word2Vec(
        vector_size=width,
        sg=1,
        sample=1e-4,
        min_count=min_count,
        workers=workers,
        seed=seed,
        hashfxn=lambda word: zlib.crc32(word.encode()),
    )
    with tempfile.TemporaryDirectory() as folder:  # each epoch streams the corpus from disk
        path = Path(folder, "stems.txt")
        with path.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(" ".join(sentence) + "\n" for sentence in sentences)
        model.build_vocab(LineSentence(str(path)))
        if len(model.wv):
            model.train(LineSentence(str(path)), total_examples=model.corpus_count, epochs=epochs)
    return WordVectors.from_stems(model.wv.index_to_key, model.wv.vectors)


def read_vectors(source: str | Path, limit: int = 400_000) -> WordVectors:
    """Read the first `limit` published vectors. A stem gets its most frequent word's vector."""
    keyed = read_keyed_vectors(source, limit)
    return WordVectors.from_stems(
        list(map(stem, keyed.index_to_key[:limit])), keyed.vectors[:limit]
    )

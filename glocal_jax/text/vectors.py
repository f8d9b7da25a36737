"""Word vectors, looked up by stem and stored as 8-bit integers."""

import dataclasses
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Int8, UInt64

from glocal_jax.errors import InputError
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

    def rows(self, keys: UInt64[np.ndarray, " word"]) -> Int[np.ndarray, " word"]:
        """Find the row of each stem key."""
        if not len(self.keys):
            return np.zeros(len(keys), np.int32)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at + 1, 0).astype(np.int32)

    def matrix(self) -> Float[np.ndarray, "row width"]:
        """Decode all rows to float32."""
        return self.codes * self.scales[:, None]

    def narrowed(self, width: int) -> "WordVectors":
        """Keep the leading principal components, each row at unit length."""
        if self.codes.shape[1] <= width or len(self.keys) <= width:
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
    stems = [word.stem for word in tokens.words]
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


def read_keyed_vectors(source: str | Path, limit: int | None = None) -> Any:
    """Open a GloVe, word2vec or fastText file, or a gensim-data name, as gensim's KeyedVectors."""
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors
    from gensim.utils import open as open_compressed

    path = Path(source)
    if not path.exists():
        return _download(str(source))
    try:
        with open_compressed(str(path), "rb") as file:
            first_line = file.readline(1 << 16)
        if first_line.startswith((793712314).to_bytes(4, "little")):  # fastText's magic number
            return load_facebook_vectors(str(path))
        if ".bin" in path.suffixes:
            return KeyedVectors.load_word2vec_format(
                str(path), binary=True, limit=limit, unicode_errors="replace"
            )
        with open_compressed(str(path), "rb") as file:
            words, matrix = _read_text_vectors(file, limit)
    except (OSError, ValueError, EOFError, NotImplementedError) as error:
        raise InputError(f"{path}: not GloVe, word2vec or fastText vectors: {error}") from error
    vectors = KeyedVectors(matrix.shape[1])
    vectors.add_vectors(words, matrix)
    return vectors


def _read_text_vectors(lines: Iterable[bytes], limit: int | None) -> tuple[list[str], np.ndarray]:
    # gensim's own text reader stops at the words with spaces in them that GloVe 840B holds.
    rows: dict[str, np.ndarray] = {}
    width = 0
    for number, raw in enumerate(lines, 1):
        fields = raw.decode("utf-8-sig", "replace").rstrip("\r\n\t ").replace("\t", " ").split(" ")
        is_header = number == 1 and len(fields) == 2 and all(map(str.isdigit, fields))
        if is_header or fields == [""]:
            continue
        width = width or len(fields) - 1
        try:
            row = np.array(fields[1:][-width:], np.float32)
        except ValueError:
            row = np.empty(0, np.float32)
        if not width or len(row) != width or not np.isfinite(row).all():
            raise ValueError(f"line {number} is not a word followed by {width or 'its'} numbers")
        rows.setdefault(" ".join(fields[:-width]), row)
        if len(rows) == limit:
            break
    if not rows:
        raise ValueError("the file is empty")
    return list(rows), np.stack(list(rows.values()))


def _download(name: str) -> Any:
    if not name.startswith(("glove-", "word2vec-", "fasttext-", "conceptnet-")) or "." in name:
        raise InputError(f"{name}: no such file, and not a gensim-data name of word vectors")
    import gensim.downloader

    try:
        return gensim.downloader.load(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: could not be fetched from gensim-data ({error}). Download the vectors and "
            "give the file's path instead."
        ) from error


def read_vectors(source: str | Path, limit: int = 400_000) -> WordVectors:
    """Read the first `limit` published vectors. A stem gets its most frequent word's vector."""
    keyed = read_keyed_vectors(source, limit)
    return WordVectors.from_stems(
        list(map(stem, keyed.index_to_key[:limit])), keyed.vectors[:limit]
    )

"""Posts as padded arrays. A batch lists each word type once, so work on types is done once."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from glocal_jax.posts.spans import MAX_SPAN, well_formed
from glocal_jax.text.post_tokens import LINK, USER
from glocal_jax.text.tokens import stem_key
from glocal_jax.text.vectors import WordVectors

LENGTHS = (8, 12, 16, 20, 26, 34, 64)  # what posts are padded to
WORD_BYTES = 12  # a longer word is read by its two ends

Tensor = Any  # a NumPy array on the host, and a JAX array under jit


class Example(NamedTuple):
    words: list[str]  # at most LENGTHS[-1]
    labels: Int[np.ndarray, " token"] | None = None
    gaze: Float[np.ndarray, " token"] | None = None


class Batch(NamedTuple):
    rows: Int[Tensor, " type"]  # of the embedding table
    spelling: Int[Tensor, "type byte"]  # UTF-8, then zeros
    types: Int[Tensor, "post time"]  # out of range in padding
    lengths: Int[Tensor, " post"]
    allowed: Bool[Tensor, "post time length"]  # the spans that may be keyphrases
    labels: Int[Tensor, "post time"]
    gold: Bool[Tensor, "post time length"]
    gaze: Float[Tensor, "post time"]


@functools.lru_cache(1 << 16)
def _describe(word: str) -> tuple[int, bytes, bool, bool]:
    data = word.encode("utf-8", "replace")
    data = data if len(data) <= WORD_BYTES else data[:7] + data[7 - WORD_BYTES :]
    return stem_key(word), data.ljust(WORD_BYTES, b"\0"), word[:1].isalnum(), word in (USER, LINK)


def padded_length(example: Example) -> int:
    return next(length for length in LENGTHS if length >= len(example.words))


def make_batch(examples: Sequence[Example], n_post: int, vectors: WordVectors) -> Batch:
    """Pad to `n_post` posts, one of `LENGTHS`, and one of two numbers of types."""
    shape = n_post, max(map(padded_length, examples))
    words = list(itertools.chain.from_iterable(example.words for example in examples))
    index = {word: i for i, word in enumerate(dict.fromkeys(words))}
    n_type = shape[0] * shape[1]
    n_type = n_type * 5 // 8 if len(index) <= n_type * 5 // 8 else n_type
    keys, spellings, is_word, is_private = zip(
        *map(_describe, [*index, *[""] * (n_type + 1 - len(index))]), strict=True
    )

    lengths = np.zeros(n_post, np.int32)
    lengths[: len(examples)] = [len(example.words) for example in examples]
    types = np.full(shape, n_type, np.int32)
    types[np.arange(shape[1])[None] < lengths[:, None]] = [index[word] for word in words]

    # A phrase starts and ends on a word, and holds no mention or link.
    wide = np.pad(types, ((0, 0), (0, MAX_SPAN - 1)), constant_values=n_type)
    windows = np.lib.stride_tricks.sliding_window_view(wide, MAX_SPAN, axis=1)
    ends = np.array(is_word)[windows]
    allowed = (
        ends[..., :1] & ends & ~np.logical_or.accumulate(np.array(is_private)[windows], axis=2)
    )

    labels, gaze, gold = (
        np.zeros(shape, np.int32),
        np.zeros(shape, np.float32),
        np.zeros_like(allowed),
    )
    for post, example in enumerate(examples):
        if example.gaze is not None:
            gaze[post, : lengths[post]] = example.gaze
        if example.labels is not None:
            labels[post, : lengths[post]] = example.labels
            for start, end, _ in well_formed(example.labels):
                gold[post, start, end - start - 1 : end - start] = True
    spelling = np.frombuffer(b"".join(spellings[:n_type]), np.uint8).reshape(n_type, WORD_BYTES)
    rows = vectors.rows(np.array(keys[:n_type], np.uint64))
    return Batch(
        rows, spelling.astype(np.int32), types, lengths, allowed, labels, gold & allowed, gaze
    )


def by_length(examples: Sequence[Example], order: Sequence[int], size: int) -> Iterator[list[int]]:
    """Group examples of like length, otherwise in `order`. Only the last group may be short."""
    ranked = sorted(order, key=lambda i: padded_length(examples[i]))
    return (ranked[at : at + size] for at in range(0, len(ranked), size))

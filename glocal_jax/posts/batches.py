"""Posts as padded arrays. A batch lists each word type once, so work on types is done once."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, UInt64

from glocal_jax.posts.phrases import PhraseTable, span_keys, word_hash
from glocal_jax.posts.spans import MAX_SPAN, well_formed
from glocal_jax.text.post_tokens import LINK, USER
from glocal_jax.text.tokens import stem_key
from glocal_jax.text.vectors import WordVectors

LENGTHS = (8, 12, 16, 20, 26, 34, 64)  # what posts are padded to
_ACCELERATOR_LENGTHS = (20, 34, 64)  # there a compilation costs far more than padding does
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
    counts: Float[Tensor, "post time length 2"]  # of each span in the phrase table


@functools.lru_cache(1 << 16)
def _describe(word: str) -> tuple[int, bytes, bool, bool, tuple[int, int]]:
    data = word.encode("utf-8", "replace")
    data = data if len(data) <= WORD_BYTES else data[:7] + data[7 - WORD_BYTES :]
    spelling = data.ljust(WORD_BYTES, b"\0")
    return stem_key(word), spelling, word[:1].isalnum(), word in (USER, LINK), word_hash(word)


def padded_length(example: Example) -> int:
    return next(length for length in LENGTHS if length >= len(example.words))


def _windows(of_types: np.ndarray, types: Int[np.ndarray, "post time"]) -> np.ndarray:
    """Give each token the values of the `MAX_SPAN` tokens from it on. The last type is padding."""
    wide = np.pad(types, ((0, 0), (0, MAX_SPAN - 1)), constant_values=len(of_types) - 1)
    return of_types[np.lib.stride_tricks.sliding_window_view(wide, MAX_SPAN, axis=1)]


def _assemble(
    examples: Sequence[Example], n_post: int, vectors: WordVectors
) -> tuple[Batch, UInt64[np.ndarray, "type 2"]]:
    """Give a batch with counts of zero, and each type's `word_hash`."""
    time, on_cpu = max(map(padded_length, examples)), jax.default_backend() == "cpu"
    shape = n_post, time if on_cpu else next(n for n in _ACCELERATOR_LENGTHS if n >= time)
    words = list(itertools.chain.from_iterable(example.words for example in examples))
    index = {word: i for i, word in enumerate(dict.fromkeys(words))}
    n_type = shape[0] * shape[1]
    n_type = n_type * 5 // 8 if on_cpu and len(index) <= n_type * 5 // 8 else n_type
    keys, spellings, is_word, is_private, hashes = zip(
        *map(_describe, [*index, *[""] * (n_type + 1 - len(index))]), strict=True
    )

    lengths = np.zeros(n_post, np.int32)
    lengths[: len(examples)] = [len(example.words) for example in examples]
    types = np.full(shape, n_type, np.int32)
    types[np.arange(shape[1])[None] < lengths[:, None]] = [index[word] for word in words]

    # A phrase starts and ends on a word, and holds no mention or link.
    ends, private = (_windows(np.array(flags), types) for flags in (is_word, is_private))
    allowed = ends[..., :1] & ends & ~np.logical_or.accumulate(private, axis=2)

    labels, gaze = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    gold = np.zeros_like(allowed)
    for post, example in enumerate(examples):
        if example.gaze is not None:
            gaze[post, : lengths[post]] = example.gaze
        if example.labels is not None:
            labels[post, : lengths[post]] = example.labels
            for start, end, _ in well_formed(example.labels):
                gold[post, start, end - start - 1 : end - start] = True
    spelling = np.frombuffer(b"".join(spellings[:n_type]), np.uint8).reshape(n_type, WORD_BYTES)
    batch = Batch(
        rows=vectors.rows(np.array(keys[:n_type], np.uint64)),
        spelling=spelling.astype(np.int32),
        types=types,
        lengths=lengths,
        allowed=allowed,
        labels=labels,
        gold=gold & allowed,
        gaze=gaze,
        counts=np.zeros((*allowed.shape, 2), np.float32),
    )
    return batch, np.array(hashes, np.uint64)


def make_batch(
    examples: Sequence[Example],
    n_post: int,
    vectors: WordVectors,
    phrases: PhraseTable | None = None,
) -> Batch:
    """Pad to `n_post` posts, one of `LENGTHS`, and one of two numbers of types.

    Examples with labels must be among those that `phrases` has counted. Each is left out of its own
    counts, which would give its gold away.
    """
    batch, hashes = _assemble(examples, n_post, vectors)
    if phrases is not None:
        keys, own_gold = span_keys(_windows(hashes, batch.types)), None
        if examples[0].labels is not None:
            is_gold = np.zeros_like(batch.gold)
            for at in zip(*batch.gold.nonzero(), strict=True):
                is_gold[at[0]] |= keys[at[0]] == keys[at]
            own_gold = is_gold[batch.allowed]
        batch.counts[batch.allowed] = phrases.look_up(keys[batch.allowed], own_gold)
    return batch


def keys_of(
    examples: Sequence[Example], vectors: WordVectors
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the keys of each example's spans and of its gold, as `PhraseTable.plus` takes them."""
    for group in by_length(examples, range(len(examples)), 256):
        batch, hashes = _assemble([examples[i] for i in group], len(group), vectors)
        keys = span_keys(_windows(hashes, batch.types))
        for own, allowed, gold in zip(keys, batch.allowed, batch.gold, strict=True):
            yield own[allowed], own[gold]


def by_length(examples: Sequence[Example], order: Sequence[int], size: int) -> Iterator[list[int]]:
    """Group examples of like length, otherwise in `order`. Only the last group may be short."""
    ranked = sorted(order, key=lambda i: padded_length(examples[i]))
    return (ranked[at : at + size] for at in range(0, len(ranked), size))

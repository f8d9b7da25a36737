"""Posts as batches of arrays, and the shapes of those batches.

A batch lists each word type once, so work on types is done once. Its posts are laid out in one of
two ways. *Padded*, each has a row of its own, which suits an LSTM that is scanned along the rows.
*Packed*, they lie end to end in one row with a gap after each, which suits the C++ kernel: posts
of any lengths then fill one shape, and the network is compiled once.
"""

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
_CHUNK = 4096  # posts whose spans are hashed at once
_SPREAD = np.uint64(0xD1B54A32D192ED03)  # odd; sets apart one key's occurrences in different posts

Tensor = Any  # a NumPy array on the host, and a JAX array under jit
Numbers = Int[np.ndarray, " post"]  # of some posts, among those of a `PostArrays`


class Example(NamedTuple):
    words: list[str]  # at most LENGTHS[-1]
    labels: Int[np.ndarray, " token"] | None = None
    gaze: Float[np.ndarray, " token"] | None = None


class Shape(NamedTuple):
    """The size of a batch. Each distinct one is compiled."""

    n_row: int
    time: int
    n_type: int
    packed: bool = False  # then there is one row


class Batch(NamedTuple):
    rows: Int[Tensor, " type"]  # of the embedding table
    spelling: Int[Tensor, "type byte"]  # UTF-8, then zeros
    types: Int[Tensor, "row time"]  # out of range in padding and gaps
    lengths: Int[Tensor, " row"]  # up to the end of the row's last post
    allowed: Bool[Tensor, "row time length"]  # the spans that may be keyphrases
    labels: Int[Tensor, "row time"]
    gold: Bool[Tensor, "row time length"]
    gaze: Float[Tensor, "row time"]
    counts: Float[Tensor, "row time length 2"]  # of each span in the phrase table
    posts: Int[Tensor, " time"] | None  # if packed, the post that a token or a gap belongs to

    @property
    def real(self) -> Bool[Tensor, "row time"]:
        return self.types < len(self.rows)


@functools.lru_cache(1 << 16)
def _describe(word: str) -> tuple[int, bytes, bool, bool, tuple[int, int]]:
    data = word.encode("utf-8", "replace")
    data = data if len(data) <= WORD_BYTES else data[:7] + data[7 - WORD_BYTES :]
    spelling = data.ljust(WORD_BYTES, b"\0")
    return stem_key(word), spelling, word[:1].isalnum(), word in (USER, LINK), word_hash(word)


def padded_length(example: Example) -> int:
    return next(length for length in LENGTHS if length >= len(example.words))


class PostArrays:
    """Examples as arrays with a row for each token. A batch is a gather from them."""

    def __init__(self, examples: Sequence[Example], vectors: WordVectors) -> None:
        self.lengths = np.array([len(example.words) for example in examples], np.int32)
        self._ends = self.lengths.cumsum()
        self._starts = self._ends - self.lengths
        self._labelled = examples[0].labels is not None
        index = {"": 0}  # the padding
        words = itertools.chain.from_iterable(example.words for example in examples)
        self._words = np.fromiter((index.setdefault(word, len(index)) for word in words), np.int32)
        keys, spellings, is_word, is_private, hashes = zip(*map(_describe, index), strict=True)
        self._rows, self._hashes = (
            vectors.rows(np.array(keys, np.uint64)),
            np.array(hashes, np.uint64),
        )
        self._spelling = np.frombuffer(b"".join(spellings), np.uint8).reshape(-1, WORD_BYTES)

        # A phrase starts and ends on a word, and holds no mention or link.
        windows = self._windows(0, len(examples))
        ends, private = np.array(is_word)[windows], np.array(is_private)[windows]
        self._allowed = ends[:, :1] & ends & ~np.logical_or.accumulate(private, axis=1)
        self._labels, self._gaze = (np.zeros(len(windows), kind) for kind in (np.int32, np.float32))
        self._gold = np.zeros_like(self._allowed)
        self._counts = np.zeros((*self._allowed.shape, 2), np.float32)
        for at, example in zip(self._starts.tolist(), examples, strict=True):
            if example.gaze is not None:
                self._gaze[at : at + len(example.words)] = example.gaze
            if example.labels is not None:
                self._labels[at : at + len(example.words)] = example.labels
                for start, end, _ in well_formed(example.labels):
                    self._gold[at + start, end - start - 1 : end - start] = True
        self._gold &= self._allowed

    def _windows(self, first: int, last: int) -> Int[np.ndarray, "token length"]:
        """Give each token of a run of posts the `MAX_SPAN` words from it on, then padding."""
        ends = self._ends[first:last].repeat(self.lengths[first:last])
        at = (self._starts[first] + np.arange(len(ends)))[:, None] + np.arange(MAX_SPAN)[None]
        return np.where(at < ends[:, None], self._words.take(at, mode="clip"), 0)

    def _keys(self) -> Iterator[tuple[slice, np.ndarray, UInt64[np.ndarray, "token length"]]]:
        """Go through the posts some at a time. Yield their tokens, lengths and spans' keys."""
        for first in range(0, len(self.lengths), _CHUNK):
            windows, at = self._windows(first, first + _CHUNK), self._starts[first]
            lengths = self.lengths[first : first + _CHUNK]
            yield slice(at, at + len(windows)), lengths, span_keys(self._hashes[windows])

    def phrase_keys(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the keys of each post's spans and of its gold, as `PhraseTable.plus` takes them."""
        for tokens, lengths, keys in self._keys():
            allowed, gold = self._allowed[tokens], self._gold[tokens]
            for start, end in itertools.pairwise([0, *lengths.cumsum().tolist()]):
                yield keys[start:end][allowed[start:end]], keys[start:end][gold[start:end]]

    def look_up(self, phrases: PhraseTable) -> None:
        """Fill in the spans' counts. Posts with labels must be among those that `phrases` counted.

        Each is left out of its own counts, which would give its gold away.
        """
        for tokens, lengths, keys in self._keys():
            allowed, own_gold = self._allowed[tokens], None
            if self._labelled:
                posts = np.arange(len(lengths), dtype=np.uint64).repeat(lengths)
                in_post = keys + posts[:, None] * _SPREAD
                own_gold = np.isin(in_post[allowed], in_post[self._gold[tokens]])
            self._counts[tokens][allowed] = phrases.look_up(keys[allowed], own_gold)

    def _tokens(self, numbers: Numbers) -> Int[np.ndarray, " token"]:
        return _ranges(self._starts[numbers], self.lengths[numbers])

    def word_types(self, numbers: Numbers) -> Int[np.ndarray, " type"]:
        """Give the distinct words of these posts, by number."""
        return np.unique(self._words[self._tokens(numbers)])

    def padded_shape(self, numbers: Numbers, n_post: int) -> Shape:
        """Give `n_post` rows of one of a few lengths, and one of two numbers of types."""
        on_cpu = jax.default_backend() == "cpu"
        choices = LENGTHS if on_cpu else _ACCELERATOR_LENGTHS
        time = next(n for n in choices if n >= self.lengths[numbers].max())
        fewer = n_post * time * 5 // 8
        has_few = on_cpu and len(self.word_types(numbers)) <= fewer
        return Shape(n_post, time, fewer if has_few else n_post * time)

    def offsets(self, numbers: Numbers, shape: Shape) -> Int[np.ndarray, " post"]:
        """Give the place of each post's first token, counted along the rows of a batch."""
        if not shape.packed:
            return np.arange(len(numbers)) * shape.time
        with_gap = self.lengths[numbers] + 1
        return with_gap.cumsum() - with_gap

    def batch(self, numbers: Numbers, shape: Shape) -> Batch:
        """Lay out these posts in a shape that holds them."""
        offsets, tokens = self.offsets(numbers, shape), self._tokens(numbers)
        places = _ranges(offsets, self.lengths[numbers])

        def laid_out(values: np.ndarray, fill: int = 0) -> np.ndarray:
            out = np.full((shape.n_row * shape.time, *values.shape[1:]), fill, values.dtype)
            out[places] = values
            return out.reshape(shape.n_row, shape.time, *values.shape[1:])

        words, types = np.unique(self._words[tokens], return_inverse=True)
        words = np.pad(words, (0, shape.n_type - len(words)))
        lengths, posts = np.zeros(shape.n_row, np.int32), None
        if shape.packed:
            lengths[0] = places.max(initial=-1) + 1
            posts = offsets[1:].searchsorted(np.arange(shape.time), "right").astype(np.int32)
        else:
            lengths[: len(numbers)] = self.lengths[numbers]
        return Batch(
            rows=self._rows[words],
            spelling=self._spelling[words].astype(np.int32),
            types=laid_out(types.astype(np.int32), fill=shape.n_type),
            lengths=lengths,
            allowed=laid_out(self._allowed[tokens]),
            labels=laid_out(self._labels[tokens]),
            gold=laid_out(self._gold[tokens]),
            gaze=laid_out(self._gaze[tokens]),
            counts=laid_out(self._counts[tokens]),
            posts=posts,
        )


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join `range(start, start + length)` for each start and length."""
    return (starts - (lengths.cumsum() - lengths)).repeat(lengths) + np.arange(lengths.sum())


def make_batch(
    examples: Sequence[Example],
    n_post: int,
    vectors: WordVectors,
    phrases: PhraseTable | None = None,
) -> Batch:
    """Make one batch of these examples, padded to `n_post` posts."""
    posts = PostArrays(examples, vectors)
    if phrases is not None:
        posts.look_up(phrases)
    numbers = np.arange(len(examples))
    return posts.batch(numbers, posts.padded_shape(numbers, n_post))


def by_length(examples: Sequence[Example], order: Sequence[int], size: int) -> Iterator[list[int]]:
    """Group examples of like length, otherwise in `order`. Only the last group may be short."""
    ranked = sorted(order, key=lambda i: padded_length(examples[i]))
    return (ranked[at : at + size] for at in range(0, len(ranked), size))

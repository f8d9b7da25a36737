"""How often each run of words occurred in the training posts, and how often it was the gold."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np
from jaxtyping import Bool, Float, UInt64

from glocal_jax.extraction.counts import KeyedCounts

_BASE, _MODULUS = 0x9E3779B97F4A7C15, 1 << 64
_LEAST_SEEN = 3  # a rarer run that was never gold counts as unseen, so the table need not hold it


def word_hash(word: str) -> tuple[int, int]:
    """Give a word's polynomial hash, and the factor that shifts a hash past the word."""
    value = 0
    for character in word:
        value = (value * _BASE + ord(character)) % _MODULUS
    return value, pow(_BASE, len(word), _MODULUS)


def span_keys(
    windows: UInt64[np.ndarray, "*start length 2"],
) -> UInt64[np.ndarray, "*start length"]:
    """Hash each prefix of windows of `word_hash`es. "new york" and "newyork" get one key."""
    keys = windows[..., 0].copy()
    for extra in range(1, keys.shape[-1]):
        keys[..., extra] += keys[..., extra - 1] * windows[..., extra, 1]
    return keys


def _known(counts: np.ndarray) -> Bool[np.ndarray, "..."]:
    return (counts[..., 0] >= _LEAST_SEEN) | (counts[..., 1] > 0)


@dataclasses.dataclass(frozen=True)
class PhraseTable(KeyedCounts):
    """Its columns count the posts that hold a run, and those that have it as gold."""

    @classmethod
    def empty(cls) -> "PhraseTable":
        return cls(np.zeros(0, np.uint64), np.zeros((0, 2), np.int32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "PhraseTable":
        """Take the table among a saved model's arrays."""
        return cls(arrays["phrases.keys"], arrays["phrases.counts"])

    def plus(self, posts: Iterable[tuple[np.ndarray, np.ndarray]]) -> "PhraseTable":
        """Count more posts, each given as the keys of its spans and the keys of its gold."""
        keys, counts = [self.keys], [self.counts]
        for spans, gold in posts:
            keys.append(np.unique(spans))
            counts.append(np.ones((len(keys[-1]), 2), np.int32))
            counts[-1][:, 1] = (keys[-1][:, None] == gold[None]).any(axis=1)
        distinct, inverse = np.unique(np.concatenate(keys), return_inverse=True)
        totals = np.zeros((len(distinct), 2), np.int32)
        np.add.at(totals, inverse, np.concatenate(counts))
        return PhraseTable(distinct[_known(totals)], totals[_known(totals)])

    def look_up(
        self, keys: UInt64[np.ndarray, " span"], own_gold: Bool[np.ndarray, " span"] | None = None
    ) -> Float[np.ndarray, "span 2"]:
        """Give both counts. With `own_gold`, leave out the counted post that a span is from."""
        own = None if own_gold is None else np.stack([np.ones_like(own_gold), own_gold], axis=1)
        counts = self.counts_of(keys, own)
        return (counts * _known(counts)[:, None]).astype(np.float32)

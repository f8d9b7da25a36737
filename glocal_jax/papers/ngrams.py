"""Candidates by stop words and punctuation alone, as KP-Miner and Maui choose them."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool

from glocal_jax.papers.candidates import Candidates, longer_keys
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens


def content_words(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Mark all but stop words, numbers and marks.

    The tagger's closed classes, its adverbs and single letters stand in for a stop list.
    """
    is_long = np.array([len(word) > 1 for word in tokens.words], bool)
    return (tokens.tags < Tag.ADVERB) & is_long[tokens.word]


def _runs(tokens: Tokens, ends: np.ndarray, inside: np.ndarray, most: int) -> Iterator[tuple]:
    """Yield, for each length, the runs' keys, starts and lengths."""
    goes_on = np.append((ends | inside) & ~tokens.opens_paragraph, False)
    start = np.flatnonzero(ends)
    keys = tokens.keys[start]
    for length in range(1, most + 1):
        whole = ends[start + length - 1]
        yield keys[whole], start[whole], np.full(whole.sum(), length)
        longer = goes_on[start + length]
        start = start[longer]
        keys = longer_keys(keys[longer], tokens.keys[start + length])


def ngrams(tokens: Tokens, max_words: int, stop_words_inside: bool = False) -> Candidates:
    """Group by their stems the runs of words that start and end on a content word.

    No run crosses a mark or a paragraph's end. Keys are `phrase_key`s, and `whole` is all true.
    """
    inside = (tokens.tags < Tag.COMMA) & stop_words_inside
    return runs_between(tokens, content_words(tokens), inside, max_words)


def runs_between(
    tokens: Tokens,
    ends: Bool[np.ndarray, " token"],
    inside: Bool[np.ndarray, " token"],
    max_words: int,
) -> Candidates:
    """Group the runs that start and end on one of `ends`, and hold only those and `inside`."""
    runs = _runs(tokens, ends, inside, max_words)
    keys, start, length = map(np.concatenate, zip(*runs, strict=True))
    order = np.argsort(keys, kind="stable")
    distinct, first = np.unique(keys[order], return_index=True)
    bounds = np.append(first, len(order))
    return Candidates(
        distinct, length[order][first], bounds, start[order], np.ones(len(order), bool)
    )


def words_before(tokens: Tokens) -> np.ndarray:
    """Count the words, but not the marks, before each token."""
    is_word = tokens.tags < Tag.COMMA
    return np.cumsum(is_word) - is_word

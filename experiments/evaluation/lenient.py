"""Matches that ask less than `count_matches` does. A phrase is a sequence of its words' stems."""

import itertools
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from glocal_jax.extraction.scores import Counts, count_sets

Phrase = tuple[Hashable, ...]
Golds = Iterable[Sequence[Sequence[Phrase]]]  # by document, each gold phrase's accepted forms


def _top(ranking: Iterable[Phrase], k: int) -> list[Phrase]:
    return list(dict.fromkeys(ranking))[:k]


def _words(phrases: Iterable[Phrase]) -> set:
    return set(itertools.chain.from_iterable(phrases))


def count_partial(rankings: Iterable[Sequence[Phrase]], golds: Golds, k: int) -> Counts:
    """Pair as many of the first `k` phrases as can be with gold phrases that share a word.

    Each phrase, found or gold, is in one pair at most. Precision is over `k`.
    """
    matches, sizes = [], []
    for ranking, gold in zip(rankings, golds, strict=True):
        top, gold_words = _top(ranking, k), list(map(_words, gold))
        meets = np.array([not words.isdisjoint(p) for p in top for words in gold_words], bool)
        pairs = scipy.sparse.csr_array(meets.reshape(len(top), len(gold)))
        matches.append(np.sum(maximum_bipartite_matching(pairs) >= 0))
        sizes.append(len(gold))
    return Counts(np.array(matches, int), np.full(len(sizes), k), np.array(sizes, int))


def count_words(rankings: Iterable[Sequence[Phrase]], golds: Golds, k: int) -> Counts:
    """Match the distinct words of the first `k` phrases to those of each gold's first form."""
    found = (_words(_top(ranking, k)) for ranking in rankings)
    return count_sets(found, (_words(forms[0] for forms in gold) for gold in golds))

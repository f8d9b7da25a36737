"""Precision, recall and F1 of ranked keyphrases, by exact match on stems."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from glocal_jax.readers.documents import Gold
from glocal_jax.text.stemming import RUN, stem
from glocal_jax.text.tidying import tidy

CUTOFFS = (5, 10, 15)


class Score(NamedTuple):
    """In percent."""

    precision: float
    recall: float
    f1: float


def f1_score(matches: np.ndarray, predicted: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Give F1 in percent from counts, elementwise."""
    return 200 * matches / np.maximum(predicted + gold, 1)


@dataclasses.dataclass(frozen=True)
class Counts:
    """Per-document counts, from which every average follows."""

    matches: Int[np.ndarray, " document"]
    predicted: Int[np.ndarray, " document"]
    gold: Int[np.ndarray, " document"]

    def micro(self) -> Score:
        matches, predicted, gold = self.matches.sum(), self.predicted.sum(), self.gold.sum()
        return Score(
            float(100 * matches / max(predicted, 1)),
            float(100 * matches / max(gold, 1)),
            float(f1_score(matches, predicted, gold)),
        )

    def macro_f1(self) -> float:
        """Average F1 over the documents that have gold."""
        scores = f1_score(self.matches, self.predicted, self.gold)[self.gold > 0]
        return float(scores.mean()) if len(scores) else 0.0


def count_matches(
    rankings: Iterable[Sequence[Hashable]], golds: Iterable[Sequence[Sequence[Hashable]]], k: int
) -> Counts:
    """Match the first `k` distinct stemmed phrases of each ranking against its gold.

    Precision is over `k` however short the ranking. Gold that is listed twice counts twice.
    """
    matches, sizes = [], []
    for ranking, gold in zip(rankings, golds, strict=True):
        top = set(list(dict.fromkeys(ranking))[:k])
        matches.append(sum(not top.isdisjoint(forms) for forms in gold))
        sizes.append(len(gold))
    return Counts(np.array(matches, int), np.full(len(sizes), k), np.array(sizes, int))


def count_sets(
    predictions: Iterable[Iterable[Hashable]], golds: Iterable[Iterable[Hashable]]
) -> Counts:
    """Match unranked phrases as they are given. Precision is over the phrases predicted."""
    pairs = [(set(found), set(gold)) for found, gold in zip(predictions, golds, strict=True)]
    sizes = [(len(found & gold), len(found), len(gold)) for found, gold in pairs]
    return Counts(*np.array(sizes, int).reshape(-1, 3).T)


def present_gold(text: str, gold: Gold) -> Gold:
    """Keep the gold phrases whose stems occur in a row in the text, punctuation aside."""

    def runs(stemmed: str) -> str:
        return f" {' '.join(RUN.findall(stemmed))} "

    haystack = runs(stem(tidy(text)))
    return tuple(forms for forms in gold if any(runs(form) in haystack for form in forms))


def official_score(rankings: Sequence[Sequence[str]], golds: Sequence[Gold], k: int) -> Score:
    """Score as SemEval-2010's own script does, quirks included.

    Nothing is de-duplicated, a ranking shorter than `k` scores nothing, and F1 comes from
    precision and recall rounded to two decimals.
    """
    matches = sum(
        phrase in forms
        for ranking, gold in zip(rankings, golds, strict=True)
        if len(ranking) >= k
        for phrase in ranking[:k]
        for forms in gold
    )
    precision = round(100 * matches / (k * len(golds)), 2)
    recall = round(100 * matches / sum(map(len, golds)), 2)
    f1 = 2 * precision * recall / (precision + recall) if matches else 0.0
    return Score(precision, recall, round(f1, 2))

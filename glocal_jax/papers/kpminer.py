"""KP-Miner (El-Beltagy and Rafea 2009, 2010): tf.idf of phrases that come early and often."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, UInt64

from glocal_jax.extraction import Extractor, Keyphrase
from glocal_jax.papers.candidates import Candidates
from glocal_jax.papers.ngrams import ngrams, words_before
from glocal_jax.papers.ranking import RankedCandidates, best_first
from glocal_jax.papers.tables import SEEN, Tables
from glocal_jax.settings import Checked, Count, Positive
from glocal_jax.storage import models
from glocal_jax.text.tokens import Tokens, tokenise

# From stems' keys to the number of a collection's documents that hold each.
DocumentCounts = Callable[[UInt64[np.ndarray, " stem"]], Int[np.ndarray, " stem"]]


@dataclasses.dataclass(frozen=True)
class MinerConfig(Checked):
    """The first four are the authors' settings for SemEval-2010."""

    least_seen: Count = 3  # occurrences; lowered for a text that then has too few candidates
    cutoff: Count = 400  # words, within which a candidate must first occur
    alpha: Positive = 2.3  # the larger, the less that longer phrases are boosted
    sigma: Positive = 3.0  # the largest boost
    refined: Count = (
        15  # of the best phrases, a part loses the occurrences that are in a longer one
    )
    max_words: Count = 5


def _counts_outside(candidates: Candidates, best: np.ndarray, n_token: int) -> np.ndarray:
    """Count the occurrences of each of `best` that no longer one of them covers."""
    reach = np.zeros(n_token, int)  # the end of the longer phrase that covers a token
    counts = np.zeros(len(best), int)
    lengths = candidates.length[best]
    for length in np.unique(lengths)[::-1]:
        alike = np.flatnonzero(lengths == length)
        starts = [candidates.start[slice(*candidates.bounds[c : c + 2])] for c in best[alike]]
        counts[alike] = [np.sum(reach[own] < own + length) for own in starts]
        every = np.concatenate(starts)
        for offset in range(length):
            reach[every + offset] = np.maximum(reach[every + offset], every + length)
    return counts


def kpminer_scores(
    tokens: Tokens, config: MinerConfig, seen_in: DocumentCounts, n_document: int
) -> tuple[Candidates, Float[np.ndarray, " candidate"]]:
    """Weigh a phrase by its count times log2(N / n), and a longer one by a boost too.

    N counts the collection's documents and this one, and n those that hold the word; for several
    words n is 1. The boost is the occurrences of all candidates over those of the longer ones times
    α, and at most σ. The papers' optional factor for position is 1. What is no candidate gets minus
    infinity.
    """
    candidates = ngrams(tokens, config.max_words)
    counts, is_long = np.diff(candidates.bounds), candidates.length > 1
    early = words_before(tokens)[candidates.start[candidates.bounds[:-1]]] < config.cutoff
    if not early.any():
        early = np.ones_like(early)
    enough = np.sort(counts[early])[-config.refined :].min(initial=config.least_seen)
    allowed = early & (counts >= enough)

    boost = counts[allowed].sum() / max(counts[allowed & is_long].sum() * config.alpha, 1e-9)
    holders = np.where(is_long, 0, seen_in(candidates.keys)) + 1.0
    weight = np.log2((n_document + 1) / holders) * np.where(is_long, min(boost, config.sigma), 1)
    scores = np.where(allowed, counts * weight, -np.inf)
    best = best_first(scores)[: config.refined]
    scores[best] = _counts_outside(candidates, best, len(tokens)) * weight[best]
    return candidates, scores


class KPMiner(Extractor):
    """The method "kpminer", with the document counts of a saved model."""

    def __init__(self, model: Path) -> None:
        self.config, self.tables = MinerConfig(), Tables.from_saved(*models.load(model, "papers"))

    def _seen_in(self, keys: np.ndarray) -> np.ndarray:
        return self.tables.counts_of(keys)[:, SEEN]

    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        return list(map(self._rank_one, texts))

    def _rank_one(self, text: str) -> Iterator[Keyphrase]:
        tokens = tokenise(text)
        scored = kpminer_scores(tokens, self.config, self._seen_in, self.tables.n_document)
        return RankedCandidates(text, tokens, *scored)

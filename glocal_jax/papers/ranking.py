"""From scores to phrases: Eq. 14, and the best candidates as `Keyphrase`s."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from glocal_jax.extraction import Keyphrase
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.candidates import Candidates
from glocal_jax.papers.config import RankingConfig
from glocal_jax.text.stemming import stem
from glocal_jax.text.tidying import tidy
from glocal_jax.text.tokens import Tokens

_SPELLINGS = 50  # occurrences that vote on a phrase's spelling


def sum_over_words(
    a: Analysis, word_scores: Float[np.ndarray, " node"], config: RankingConfig
) -> Float[np.ndarray, " candidate"]:
    """Sum each candidate's word scores. One that `config` does not allow gets minus infinity.

    If no candidate is frequent enough, as in a short text, the most frequent are allowed.
    """
    allowed = ((a.words >= 0).sum(axis=1) == a.length) & (a.length <= config.max_words)
    count = (a.whole_count if config.whole_only else a.count) * allowed
    allowed &= count >= min(config.min_count, count.max(initial=0))
    return np.where(allowed, np.append(word_scores, 0)[a.words].sum(axis=1), -np.inf)


def equation_14(
    a: Analysis, probabilities: Float[np.ndarray, " node"], config: RankingConfig
) -> Float[np.ndarray, " candidate"]:
    """Score a phrase as its length times the sum of its words' probabilities."""
    return a.length * sum_over_words(a, probabilities, config)


def with_unlisted(
    a: Analysis, scores: Float[np.ndarray, " listed"]
) -> Float[np.ndarray, " candidate"]:
    """Rank the candidates that missed the shortlist below all those on it, by their promise."""
    if len(scores) == len(a.keys):
        return scores
    promise = a.promise()
    every = promise / promise.max() * float(scores.min()) / 2
    every[a.listed] = scores
    return every


def best_first(scores: Float[np.ndarray, " candidate"]) -> np.ndarray:
    """Give the indices of the allowed candidates. Ties go by key, which no other text affects."""
    order = np.argsort(-scores, kind="stable")
    return order[scores[order] > -np.inf]


def keyphrases(
    text: str, tokens: Tokens, candidates: Candidates, scores: Float[np.ndarray, " candidate"]
) -> Iterator[Keyphrase]:
    """Yield candidates, best first, in their commonest spelling.

    Of two that differ only in hyphens, such as "real-time" and "real time", the better is kept.
    """
    seen = set()
    for c in best_first(scores):
        first = candidates.start[candidates.bounds[c] : candidates.bounds[c + 1]]
        ends = tokens.ends[first + candidates.length[c] - 1]
        spans = list(zip(tokens.starts[first].tolist(), ends.tolist(), strict=True))
        spellings: dict[str, int] = defaultdict(int)
        for written, times in Counter(text[a:b] for a, b in spans[:_SPELLINGS]).items():
            spellings[tidy(written)] += times
        spelling = max(spellings, key=lambda s: (spellings[s], not s.isupper(), not s.istitle()))
        if (key := stem(spelling).replace("-", " ")) not in seen:
            seen.add(key)
            yield Keyphrase(spelling, float(scores[c]), spans)

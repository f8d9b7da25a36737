"""From scores to phrases: Eq. 14, and the best candidates as `Keyphrase`s."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from glocal_jax.extraction import Keyphrase
from glocal_jax.extraction.results import Ranking, Span
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.candidates import Candidates
from glocal_jax.papers.config import RankingConfig
from glocal_jax.text.identification import has_foreign_function_words, may_have_other_languages
from glocal_jax.text.stemming import stem
from glocal_jax.text.tidying import commonest_spelling
from glocal_jax.text.tokens import Tokens


def sum_over_words(
    a: Analysis, word_scores: Float[np.ndarray, " node"], config: RankingConfig
) -> Float[np.ndarray, " candidate"]:
    """Sum each candidate's word scores. One that `config` does not allow gets minus infinity.

    If no candidate is frequent enough, as in a short text, the most frequent are allowed.
    """
    allowed = ((a.words >= 0).sum(axis=1) == a.length) & (a.length <= config.max_words)
    count = (a.whole_count if config.whole_only else a.count) * allowed
    allowed &= count >= min(config.min_count, count.max(initial=0))
    return np.where(allowed, np.append(word_scores, np.float64(0))[a.words].sum(axis=1), -np.inf)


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


class RankedCandidates(Ranking):
    """Candidates as `Keyphrase`s, best first, each in its commonest spelling.

    Args:
        text: the text that the candidates are from.
        tokens: its tokens.
        candidates: its candidates.
        scores: one for each candidate. Minus infinity leaves a candidate out.
        english: the keys are Porter stems. Then of two phrases that differ only in hyphens, such
            as "real-time" and "real time", only the better is given.
        check_language: leave out the phrases that hold another language's function words.
    """

    def __init__(
        self,
        text: str,
        tokens: Tokens,
        candidates: Candidates,
        scores: Float[np.ndarray, " candidate"],
        *,
        english: bool = True,
        check_language: bool = False,
    ) -> None:
        self._text, self._tokens, self._candidates, self._scores = text, tokens, candidates, scores
        self._english = english
        self._phrases = self._best_first(scores)
        if check_language and may_have_other_languages(tokens.spellings):
            self._phrases = (
                phrase
                for phrase in self._phrases
                if not has_foreign_function_words(phrase.text, text, [a for a, _ in phrase.spans])
            )

    def __next__(self) -> Keyphrase:
        return next(self._phrases)

    def within(self, spans: list[Span]) -> Iterator[Keyphrase]:
        tokens, candidates = self._tokens, self._candidates
        starts, ends = np.array([(-1, -1), *sorted(spans)]).T
        reach = np.maximum.accumulate(ends)[starts.searchsorted(tokens.starts, side="right") - 1]
        last = candidates.start + candidates.length[candidates.owner] - 1
        inside = candidates.owner[tokens.ends[last] <= reach[candidates.start]]
        scores = np.full(len(candidates), -np.inf)
        scores[inside] = self._scores[inside]
        return self._best_first(scores)

    def _best_first(self, scores: Float[np.ndarray, " candidate"]) -> Iterator[Keyphrase]:
        return _phrases(self._text, self._tokens, self._candidates, scores, self._english)


def _phrases(
    text: str,
    tokens: Tokens,
    candidates: Candidates,
    scores: Float[np.ndarray, " candidate"],
    english: bool,
) -> Iterator[Keyphrase]:
    seen = set()
    for c in best_first(scores):
        first = candidates.start[candidates.bounds[c] : candidates.bounds[c + 1]]
        ends = tokens.ends[first + candidates.length[c] - 1]
        spans = list(zip(tokens.starts[first].tolist(), ends.tolist(), strict=True))
        spelling = commonest_spelling(text, spans)
        if (key := stem(spelling).replace("-", " ") if english else spelling) not in seen:
            seen.add(key)
            yield Keyphrase(spelling, float(scores[c]), spans)

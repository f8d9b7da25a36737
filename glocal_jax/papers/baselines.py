"""Unsupervised rankings of the same candidates that the networks score."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float

from glocal_jax.extraction import Extractor, Keyphrase
from glocal_jax.papers.analysis import Analysis, analyse
from glocal_jax.papers.config import GraphConfig, RankingConfig
from glocal_jax.papers.ranking import RankedCandidates, sum_over_words
from glocal_jax.papers.tables import Tables
from glocal_jax.storage import models
from glocal_jax.text.dotted_names import with_dotted_names
from glocal_jax.text.spacy_tags import spacy_tokeniser
from glocal_jax.text.tokens import tokenise


def tfidf_scores(a: Analysis, tables: Tables) -> Float[np.ndarray, " candidate"]:
    """Score a phrase as its count times its own inverse document frequency."""
    return a.count * tables.idf(tables.look_up(a)[1])


def walk_scores(a: Analysis, config: RankingConfig) -> Float[np.ndarray, " candidate"]:
    """Score a phrase as the sum of its words' β: TextRank or PositionRank, as the graph has it."""
    return sum_over_words(a, a.graph.nodes["beta"], config)


class Baseline(Extractor):
    """The method "tfidf", with the idf of a saved model, or "textrank" or "positionrank"."""

    def __init__(self, method: str, model: Path, spacy: str | None = None) -> None:
        self.tokeniser, self.english = spacy_tokeniser(spacy) if spacy else tokenise, not spacy
        self.tables = (
            Tables.from_saved(*models.load(model, "papers")) if method == "tfidf" else None
        )
        self.graph = GraphConfig(
            words="nouns",
            log_beta=False,
            walk="positionrank" if method == "positionrank" else "textrank",
        )

    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        return list(map(self._rank_one, texts))

    def _rank_one(self, text: str) -> Iterator[Keyphrase]:
        tokens = with_dotted_names(text, self.tokeniser(text))
        a, candidates = analyse(tokens, self.graph)
        # Whole noun phrases, which in a long text must recur: a sum favours any long rarity.
        ranking = RankingConfig(
            max_words=3, min_count=1 + min(a.n_token // 1500, 3), whole_only=True
        )
        scores = tfidf_scores(a, self.tables) if self.tables else walk_scores(a, ranking)
        return RankedCandidates(text, tokens, candidates, scores)

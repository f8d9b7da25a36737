"""Unsupervised rankings of the same candidates that the networks score."""

import numpy as np
from jaxtyping import Float

from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.config import RankingConfig
from glocal_jax.papers.ranking import sum_over_words
from glocal_jax.papers.tables import Tables


def tfidf_scores(a: Analysis, tables: Tables) -> Float[np.ndarray, " candidate"]:
    """Score a phrase as its count times its own inverse document frequency."""
    return a.count * tables.idf(tables.look_up(a)[1])


def walk_scores(a: Analysis, config: RankingConfig) -> Float[np.ndarray, " candidate"]:
    """Score a phrase as the sum of its words' β: TextRank or PositionRank, as the graph has it."""
    return sum_over_words(a, a.graph.nodes["beta"], config)

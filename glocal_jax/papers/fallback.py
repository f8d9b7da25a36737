"""Adjust the phrase scorer's scores in a text that is unlike its training texts.

There its counts and vectors say little, so it trusts titles too much and favours long phrases. Its
scores are moved towards tf.idf and towards single words, the more the stranger the text is.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Int

from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.config import FallbackConfig
from glocal_jax.papers.features.learned import KnownPhrases
from glocal_jax.papers.tables import SEEN, Tables

_RANGE = 0.25  # a text this much less familiar than is usual is wholly strange
_PRIOR = 50  # pairs of usual familiarity that every text is taken to have, to steady a short one
_STRANGE_IN_TRAINING = 1 / 3  # the share of training texts that are less familiar than is usual
_NEUTRAL_RANK = 5  # a phrase with this rank by tf.idf keeps its odds


def _familiarities(
    seen: Float[np.ndarray, " phrase"], length: Int[np.ndarray, " phrase"]
) -> np.ndarray:
    """Give the log count of training texts that hold each two-word candidate."""
    return np.log1p(seen[length == 2])


def usual_familiarity(tables: Tables, counted: Iterable[Analysis]) -> float:
    """Measure how familiar the texts that the tables were counted on are, each to the others."""
    each = (
        _familiarities(tables.look_up(a, (), a.listed)[1][:, SEEN], a.length[a.listed])
        for a in counted
    )
    means = [own.mean() for own in each if len(own)]
    return float(np.quantile(means or [0], _STRANGE_IN_TRAINING))


def fallback_weights(
    phrases: KnownPhrases, length: Int[np.ndarray, " phrase"], usual: float, config: FallbackConfig
) -> Float[np.ndarray, "phrase 2"]:
    """Give what to add to each phrase's log odds, and its credit for being a word of gold."""
    own = _familiarities(phrases.seen, length)
    strangeness = np.clip((usual - own).sum() / (len(own) + _PRIOR) / _RANGE, 0, 1)
    tfidf = np.log(phrases.tfidf + 1e-3)
    lean = config.tfidf * (tfidf - np.sort(tfidf)[-_NEUTRAL_RANK:][0])
    weights = np.stack([lean, config.words * (length == 1)], axis=1, dtype=np.float32)
    return weights * np.float32(strangeness)

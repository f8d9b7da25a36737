"""How often a candidate occurs, beside the other candidates and its own words."""

import numpy as np

from glocal_jax.papers.features.occurrences import Occurrences
from glocal_jax.papers.features.table import PHRASE_FEATURES, Source


@PHRASE_FEATURES.add(Source.TEXT)
def count(o: Occurrences) -> np.ndarray:
    return np.log(o.count)


@PHRASE_FEATURES.add(Source.TEXT)
def once(o: Occurrences) -> np.ndarray:
    return o.count == 1


@PHRASE_FEATURES.add(Source.TEXT)
def density(o: Occurrences) -> np.ndarray:
    return np.log(o.count / o.n_body) / 3 + 2


@PHRASE_FEATURES.add(Source.TEXT)
def text_length(o: Occurrences) -> np.ndarray:
    return np.full(o.n, np.log(o.n_body) / 2 - 3.5)


@PHRASE_FEATURES.add(Source.TEXT)
def count_rank(o: Occurrences) -> np.ndarray:
    return np.log1p(np.searchsorted(np.sort(-o.count), -o.count)) / 2 - 2


@PHRASE_FEATURES.add(Source.TEXT)
def whole_count(o: Occurrences) -> np.ndarray:
    return o.log_total(o.whole)


@PHRASE_FEATURES.add(Source.TEXT)
def whole_share(o: Occurrences) -> np.ndarray:
    return o.share(o.whole)


@PHRASE_FEATURES.add(Source.TEXT)
def count_in_references(o: Occurrences) -> np.ndarray:
    return np.log1p(np.diff(o.candidates.bounds) - o.count).clip(max=2)


@PHRASE_FEATURES.add(Source.TEXT)
def share_in_longer(o: Occurrences) -> np.ndarray:
    """Give the share of its occurrences that its commonest longer form takes."""
    longest = np.zeros(o.n, o.count.dtype)
    np.maximum.at(longest, o.pairs[1], o.count[o.pairs[0]])
    return longest / o.count


@PHRASE_FEATURES.add(Source.TEXT)
def share_of_commonest_word(o: Occurrences) -> np.ndarray:
    return o.count / np.maximum(o.word_counts.max(axis=1), o.count)


@PHRASE_FEATURES.add(Source.TEXT)
def share_of_rarest_word(o: Occurrences) -> np.ndarray:
    rarest = np.where(o.word_counts > 0, o.word_counts, 1e9).min(axis=1)
    return o.count / np.maximum(rarest, o.count)

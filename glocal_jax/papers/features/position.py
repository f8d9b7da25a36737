"""Where in the document a candidate occurs."""

import numpy as np

from glocal_jax.papers.features.occurrences import TITLE, Occurrences
from glocal_jax.papers.features.table import PHRASE_FEATURES, Source


@PHRASE_FEATURES.add(Source.TEXT)
def first_token(o: Occurrences) -> np.ndarray:
    return np.log1p(o.at[o.first]) / 2 - 2


@PHRASE_FEATURES.add(Source.TEXT)
def second_token(o: Occurrences) -> np.ndarray:
    again = o.count > 1
    return np.log1p(np.where(again, o.at[o.first + again], o.n_body)) / 2 - 3


@PHRASE_FEATURES.add(Source.TEXT)
def first_place(o: Occurrences) -> np.ndarray:
    return o.relative[o.first]


@PHRASE_FEATURES.add(Source.TEXT)
def last_place(o: Occurrences) -> np.ndarray:
    return o.relative[o.first + o.count - 1]


@PHRASE_FEATURES.add(Source.TEXT)
def mean_place(o: Occurrences) -> np.ndarray:
    return np.bincount(o.owner, o.relative, o.n) / o.count


@PHRASE_FEATURES.add(Source.TEXT)
def spread(o: Occurrences) -> np.ndarray:
    return (o.slices > 0).mean(axis=0)


@PHRASE_FEATURES.add(Source.TEXT)
def burst(o: Occurrences) -> np.ndarray:
    return o.slices.max(axis=0) / o.count


@PHRASE_FEATURES.add(Source.TEXT)
def in_title(o: Occurrences) -> np.ndarray:
    return o.at[o.first] < o.title_end


@PHRASE_FEATURES.add(Source.TEXT)
def before_abstract(o: Occurrences) -> np.ndarray:
    return o.at[o.first] < o.abstract_start


@PHRASE_FEATURES.add(Source.TEXT)
def whole_in_title(o: Occurrences) -> np.ndarray:
    return o.total(o.whole & (o.at < TITLE)) > 0


@PHRASE_FEATURES.add(Source.TEXT)
def opens_abstract(o: Occurrences) -> np.ndarray:
    return o.log_total(o.in_abstract(40))


@PHRASE_FEATURES.add(Source.TEXT)
def in_abstract(o: Occurrences) -> np.ndarray:
    return o.log_total(o.in_abstract(200))


@PHRASE_FEATURES.add(Source.TEXT)
def whole_in_abstract(o: Occurrences) -> np.ndarray:
    return o.log_total(o.in_abstract(200) & o.whole)


@PHRASE_FEATURES.add(Source.TEXT)
def in_first_page(o: Occurrences) -> np.ndarray:
    return o.log_total(o.at < 500)


@PHRASE_FEATURES.add(Source.TEXT)
def in_introduction(o: Occurrences) -> np.ndarray:
    return o.log_total(o.at < 1200)


@PHRASE_FEATURES.add(Source.TEXT)
def whole_in_introduction(o: Occurrences) -> np.ndarray:
    return o.log_total((o.at < 1200) & o.whole)


@PHRASE_FEATURES.add(Source.TEXT)
def in_conclusion(o: Occurrences) -> np.ndarray:
    return o.log_total(o.relative > 0.85)


@PHRASE_FEATURES.add(Source.TEXT)
def at_end(o: Occurrences) -> np.ndarray:
    return o.log_total(o.relative > 0.96)

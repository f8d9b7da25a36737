"""The table of features, and the lists of them that models use.

A stored model names its features. So a feature never changes what it gives: a better one gets a
new name.
"""

import enum
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float

F = TypeVar("F", bound=Callable)


class Source(enum.Enum):
    """What a feature is computed from. A network takes the sources in this order."""

    TEXT = enum.auto()  # the document alone, so training caches it
    MODEL = enum.auto()  # also the model's idf and vectors, and the style
    HISTORY = enum.auto()  # other documents' gold, which training hides at random


class Feature(NamedTuple):
    compute: Callable[[Any], Any]  # gives a value for each row, or `width` lists of them
    source: Source
    width: int


class FeatureTable(dict[str, Feature]):
    def add(self, source: Source, width: int = 1) -> Callable[[F], F]:
        """Enter the decorated function under its own name."""

        def enter(function: F) -> F:
            assert function.__name__ not in self
            self[function.__name__] = Feature(function, source, width)
            return function

        return enter

    def width(self, names: Iterable[str]) -> int:
        return sum(self[name].width for name in names)

    def columns(
        self, names: Iterable[str], source: Source, evidence: Any, n_row: int
    ) -> Float[np.ndarray, "row column"]:
        """Compute those of the named features that come from `source`, in the order named."""
        chosen = [feature for name in names if (feature := self[name]).source is source]
        columns, at = np.empty((sum(f.width for f in chosen), n_row), np.float32), 0
        for compute, _, width in chosen:
            columns[at : at + width] = compute(evidence)
            at += width
        return columns.T


PHRASE_FEATURES = FeatureTable()
WORD_FEATURES = FeatureTable()


# Format 1 recorded no names: all its phrase scorers used these.
FORMAT_1_PHRASES = (
    *("count", "once", "density", "text_length", "count_rank", "whole_count", "whole_share"),
    *("count_in_references", "first_token", "second_token", "first_place", "last_place"),
    *("mean_place", "spread", "burst", "in_title", "before_abstract", "whole_in_title"),
    *("opens_abstract", "in_abstract", "whole_in_abstract", "in_first_page", "in_introduction"),
    *("whole_in_introduction", "in_conclusion", "at_end", "classes_before", "classes_after"),
    *("variety_before", "variety_after", "in_headings", "in_cued_sentences", "after_the"),
    *("length", "letters", "shortest_word", "marks", "classes_within", "first_tag", "last_tag"),
    *("first_capital", "last_capital", "acronym", "share_in_longer", "share_of_commonest_word"),
    *("share_of_rarest_word", "idf", "tfidf", "tfidf_of_best", "tfidf_rank", "on_topic"),
    *("times_gold", "gold_rate"),
)
FORMAT_1_WORDS = (
    *("word_count", "word_first_token", "word_idf", "tfidf_of_best", "in_lead"),
    *("in_gold_rate", "ends_gold_rate"),
)

PHRASES = (*FORMAT_1_PHRASES, "indexer_style")
WORDS = (*FORMAT_1_WORDS, "indexer_style")

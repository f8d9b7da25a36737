"""The table of features. A stored model names the ones that it uses.

So a function here never changes what it gives: a better one gets a new name.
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

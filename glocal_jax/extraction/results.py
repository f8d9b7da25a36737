"""What extractors return."""

import abc
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

Span = tuple[int, int]  # the start and the end, in characters


@dataclasses.dataclass(frozen=True)
class Keyphrase:
    """A phrase of a text, with its score and the places where it occurs.

    Args:
        text: its commonest spelling there, with case kept: in NFKC, with no soft hyphens, broken
            words rejoined and white space folded.
        score: higher is better.
        spans: the (start, end) of each occurrence, in characters of the string that was given.

    Example:
        >>> import glocal_jax
        >>> text = "Tidal turbines leave wakes, and each tidal turbine slows the next."
        >>> [phrase] = glocal_jax.load("textrank").extract(text, vocabulary=["tidal turbine"])
        >>> [text[start:end] for start, end in phrase.spans]
        ['Tidal turbines', 'tidal turbine']
    """

    text: str
    score: float
    spans: list[tuple[int, int]]


class Ranking(Iterator[Keyphrase]):
    """All of a text's phrases, best first, where they are too many to build each one."""

    @abc.abstractmethod
    def within(self, spans: list[Span]) -> Iterator[Keyphrase]:
        """Give those that occur within one of some spans."""


class WordWeight(NamedTuple):
    """The attention on the token at `start:end`."""

    start: int
    end: int
    weight: float


class WordGraph(NamedTuple):
    """A text's most central words, and the attention among them."""

    words: list[str]
    beta: list[float]
    edges: list[tuple[int, int, float]]  # sender, receiver and mean α over heads; strongest first

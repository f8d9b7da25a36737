"""What extractors return."""

import dataclasses
from typing import NamedTuple


@dataclasses.dataclass(frozen=True)
class Keyphrase:
    """A phrase as the text spells it, tidied, with its (start, end) character offsets there."""

    text: str
    score: float
    spans: list[tuple[int, int]]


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

"""What the features that need a trained model are computed from."""

import dataclasses
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

LEAD = 40  # tokens whose words stand for the title


@dataclasses.dataclass(frozen=True)
class Known:
    """Words or phrases of one document, and what the training documents say of them."""

    count: Int[np.ndarray, " row"]  # in this document
    idf: Float[np.ndarray, " row"]
    seen: Float[np.ndarray, " row"]  # training documents that hold it,
    gold: Float[np.ndarray, " row"]  # have it as gold,
    in_gold: Float[np.ndarray, " row"]  # have it within gold,
    ends_gold: Float[np.ndarray, " row"]  # and end gold with it
    style: str

    @cached_property
    def tfidf(self) -> Float[np.ndarray, " row"]:
        return self.count * self.idf

    def rate(self, chosen: Float[np.ndarray, " row"]) -> Float[np.ndarray, " row"]:
        """Give how often it was chosen when seen, on a log scale that is 0 for never."""
        return np.log1p(50 * chosen / (np.maximum(self.seen, chosen) + 3)) / 2


@dataclasses.dataclass(frozen=True)
class KnownWords(Known):
    first: Int[np.ndarray, " row"]  # the token
    beta: Float[np.ndarray, " row"]
    holders: Int[np.ndarray, " row"]  # the candidates that it is part of
    vectors: Float[np.ndarray, "row width"]
    n_token: int


@dataclasses.dataclass(frozen=True)
class KnownPhrases(Known):
    words: KnownWords
    members: Int[np.ndarray, "word row"]  # rows of `words`; -1 past the end and for those with none

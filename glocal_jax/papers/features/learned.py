"""Features that need the model's tables or vectors, or the style that is asked for."""

import dataclasses
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from glocal_jax.papers.features.table import PHRASE_FEATURES, WORD_FEATURES, Source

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


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-9)[:, None]


@WORD_FEATURES.add(Source.MODEL)
@PHRASE_FEATURES.add(Source.MODEL)
def indexer_style(k: Known) -> np.ndarray:
    return np.full(len(k.count), 2.0 * (k.style == "indexer"))


@WORD_FEATURES.add(Source.MODEL)
@PHRASE_FEATURES.add(Source.MODEL)
def tfidf_of_best(k: Known) -> np.ndarray:
    return k.tfidf / k.tfidf.max(initial=1e-9)


@PHRASE_FEATURES.add(Source.MODEL)
def idf(p: KnownPhrases) -> np.ndarray:
    return p.idf / 2 - 2


@PHRASE_FEATURES.add(Source.MODEL)
def tfidf(p: KnownPhrases) -> np.ndarray:
    return np.log1p(p.tfidf) / 2 - 1


@PHRASE_FEATURES.add(Source.MODEL)
def tfidf_rank(p: KnownPhrases) -> np.ndarray:
    return np.log1p(np.searchsorted(np.sort(-p.tfidf), -p.tfidf)) / 2 - 2


@PHRASE_FEATURES.add(Source.MODEL, 2)
def on_topic(p: KnownPhrases) -> np.ndarray:
    """Give the cosine of its words' vectors with the whole document's, and with its title's."""
    w = p.words
    topics = _unit(np.array([w.tfidf, w.idf * (w.first < LEAD)], np.float32) @ w.vectors)
    vectors = np.concatenate([w.vectors, np.zeros_like(topics[:1])])  # for the word -1
    return 2 * topics @ _unit(vectors.take(p.members, axis=0).sum(axis=0)).T


@PHRASE_FEATURES.add(Source.HISTORY)
def times_gold(p: KnownPhrases) -> np.ndarray:
    return np.log1p(p.gold)


@PHRASE_FEATURES.add(Source.HISTORY)
def gold_rate(p: KnownPhrases) -> np.ndarray:
    return p.rate(p.gold)


@WORD_FEATURES.add(Source.MODEL, 3)
def glocal_paper(w: KnownWords) -> np.ndarray:
    """Give the paper's three: first position, tf.idf and n-gram count."""
    return np.array([w.first / w.n_token, np.log1p(w.tfidf) / 2, np.log1p(w.holders) / 2])


@WORD_FEATURES.add(Source.MODEL)
def beta(w: KnownWords) -> np.ndarray:
    return np.log1p(w.beta / w.beta.mean())


@WORD_FEATURES.add(Source.MODEL)
def word_count(w: KnownWords) -> np.ndarray:
    return np.log(w.count) - 1


@WORD_FEATURES.add(Source.MODEL)
def word_first_token(w: KnownWords) -> np.ndarray:
    return np.log1p(w.first) / 2 - 3


@WORD_FEATURES.add(Source.MODEL)
def word_idf(w: KnownWords) -> np.ndarray:
    return w.idf / 2 - 1


@WORD_FEATURES.add(Source.MODEL)
def in_lead(w: KnownWords) -> np.ndarray:
    return w.first < LEAD


@WORD_FEATURES.add(Source.HISTORY)
def in_gold_rate(w: KnownWords) -> np.ndarray:
    return w.rate(w.in_gold)


@WORD_FEATURES.add(Source.HISTORY)
def ends_gold_rate(w: KnownWords) -> np.ndarray:
    return w.rate(w.ends_gold)

"""A document as the networks take it: a graph of words and a graph of candidate phrases."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jraph import GraphsTuple

from glocal_jax.documents import Gold
from glocal_jax.graphs.converters import make_graph
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.candidates import gold_keys
from glocal_jax.papers.config import NetworkConfig
from glocal_jax.papers.tables import ENDS_GOLD, GOLD, IN_GOLD, SEEN, Tables, gold_words
from glocal_jax.text.vectors import WordVectors

_LEAD = 40  # tokens whose words stand for the title


class Example(NamedTuple):
    """Nodes hold "features", "real" (False in padding) and, for training, a "label".

    Words also hold "beta" and their vector's "row". Phrases hold the indices of their "words";
    their edges go from a phrase to the shorter ones within it. "history" is the features that
    come from other documents' gold.
    """

    words: GraphsTuple
    phrases: GraphsTuple


def _columns(*columns: np.ndarray) -> np.ndarray:
    return np.stack(columns, axis=1, dtype=np.float32)


def _rate(counts: np.ndarray, column: int) -> np.ndarray:
    """Give how often an entry was chosen when seen, on a log scale that is 0 for never."""
    return (
        np.log1p(50 * counts[:, column] / (np.maximum(counts[:, SEEN], counts[:, column]) + 3)) / 2
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Joins a document's analysis with what was learned from the training texts."""

    config: NetworkConfig
    tables: Tables
    vectors: WordVectors

    def __call__(self, a: Analysis, gold: Gold | None = None, counted: bool = False) -> Example:
        """Encode a document that has candidates. `counted` says that the tables include it."""
        word_counts, phrase_counts = self.tables.look_up(a, gold if counted else None)
        nodes, idf = a.graph.nodes, self.tables.idf(word_counts)
        tfidf = nodes["count"] * idf
        holders = np.bincount(a.words[a.words >= 0], minlength=len(idf))
        # The paper's three: first position, tf.idf and n-gram count.
        columns = [nodes["first"] / a.n_token, np.log1p(tfidf) / 2, np.log1p(holders) / 2]
        if self.config.beta_feature:
            columns.append(np.log1p(nodes["beta"] / nodes["beta"].mean()))
        words = {
            "row": self.vectors.rows(nodes["key"]),
            "beta": nodes["beta"],
            "real": np.ones(len(idf), bool),
        }
        phrases = {"real": np.ones(len(a.keys), bool)}
        if self.config.scorer:
            columns += [np.log(nodes["count"]) - 1, np.log1p(nodes["first"]) / 2 - 3, idf / 2 - 1]
            columns += [tfidf / tfidf.max(initial=1e-9), nodes["first"] < _LEAD]
            words["history"] = _columns(_rate(word_counts, IN_GOLD), _rate(word_counts, ENDS_GOLD))
            phrases |= self._phrases(a, phrase_counts, words["row"], tfidf, idf)
        words["features"] = _columns(*columns)
        if gold is not None:
            words["label"] = gold_words(a, gold)
            phrases["label"] = np.isin(a.keys, gold_keys(gold))
        if not self.config.scorer:
            phrases = {name: values[:0] for name, values in phrases.items()}
            return Example(a.graph._replace(nodes=words), make_graph(0, [], [], phrases))
        return Example(
            a.graph._replace(nodes=words), make_graph(len(a.keys), a.pairs[0], a.pairs[1], phrases)
        )

    def _phrases(
        self, a: Analysis, counts: np.ndarray, rows: np.ndarray, tfidf: np.ndarray, idf: np.ndarray
    ) -> dict[str, np.ndarray]:
        import scipy.sparse

        assert a.features is not None, "the document was analysed for the word classifier"
        phrase_idf = self.tables.idf(counts)
        weight = a.count * phrase_idf
        vectors = self.vectors.codes[rows] * self.vectors.scales[rows, None]
        phrase, slot = np.nonzero(a.words >= 0)
        membership = scipy.sparse.csr_array(
            (np.ones(len(phrase), np.float32), (phrase, a.words[phrase, slot])),
            shape=(len(a.keys), len(rows)),
        )
        meaning = _unit(membership @ vectors)
        topics = _unit(np.stack([tfidf, idf * (a.graph.nodes["first"] < _LEAD)]) @ vectors)
        features = _columns(
            phrase_idf / 2 - 2,
            np.log1p(weight) / 2 - 1,
            weight / weight.max(initial=1e-9),
            np.log1p(np.searchsorted(np.sort(-weight), -weight)) / 2 - 2,
            *(2 * topics.astype(np.float32) @ meaning.T),
        )
        return {
            "features": np.hstack([a.features, features.astype(np.float16)]),
            "history": _columns(np.log1p(counts[:, GOLD]), _rate(counts, GOLD)),
            "words": a.words,
            "last": a.words[np.arange(len(a.keys)), a.length - 1],
            "context": self.vectors.rows(a.context.ravel()).reshape(-1, 2),
        }

"""A document as the networks take it: a graph of words and a graph of candidate phrases."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from jraph import GraphsTuple

from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.candidates import gold_keys
from glocal_jax.papers.config import STYLES, Config
from glocal_jax.papers.fallback import fallback_weights
from glocal_jax.papers.features import PHRASE_FEATURES, WORD_FEATURES, Source
from glocal_jax.papers.features.learned import KnownPhrases, KnownWords
from glocal_jax.papers.tables import Tables, gold_words
from glocal_jax.papers.word_graph import subgraph, with_passages
from glocal_jax.readers.documents import Gold
from glocal_jax.text.vectors import WordVectors

_COMMON = 0.1  # a word in this share of the training documents is known in any field
_FORGOTTEN = 0.6  # the share of the other words that a "foreign" document loses


class Example(NamedTuple):
    """Nodes hold "features", "real" (False in padding) and, for training, a "label".

    Words also hold "beta" and their vector's "row". Phrases hold the indices of their "words";
    their edges go from a phrase to the shorter ones within it. "history" is the features that
    come from other documents' gold. For "fallback", see `fallback_weights`.
    """

    words: GraphsTuple
    phrases: GraphsTuple


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Joins a document's analysis with what was learned from the training texts."""

    config: Config
    tables: Tables
    vectors: WordVectors
    style: str = STYLES[0]
    familiarity: float = 0.0  # that is usual; see `papers.fallback`

    def __call__(
        self,
        a: Analysis,
        gold: Gold | None = None,
        counted: bool = False,
        forget: np.random.Generator | None = None,
    ) -> Example:
        """Encode a document that has candidates. `counted` says that the tables include it.

        With `forget`, it is encoded as if from a field that the training texts do not cover.
        """
        word_counts, phrase_counts = self.tables.look_up(a, gold if counted else None, a.listed)
        nodes, members = a.graph.nodes, a.words[a.listed]
        rows = self.vectors.rows(nodes["key"])
        if forget is not None:
            is_rare = self.tables.idf(word_counts) > -np.log(_COMMON)
            lost = is_rare & (forget.random(len(rows)) < _FORGOTTEN)
            rows[lost] = word_counts[lost] = 0
            phrase_counts[np.append(lost, False)[members].any(axis=1)] = 0
        known = KnownWords(
            **self._known(nodes["count"], word_counts),
            first=nodes["first"],
            beta=nodes["beta"],
            holders=np.bincount(a.words[a.words >= 0], minlength=len(rows)),
            vectors=self.vectors.codes[rows] * self.vectors.scales[rows, None],
            n_token=a.n_token,
        )
        names = self.config.word_features
        words = {
            "row": rows,
            "beta": nodes["beta"],
            "real": np.ones(len(rows), bool),
            "features": WORD_FEATURES.columns(names, Source.MODEL, known, len(rows)),
        }
        phrases = {"real": np.ones(len(members), bool)}
        if gold is not None:
            words["label"] = gold_words(a, gold)
            phrases["label"] = np.isin(a.keys[a.listed], gold_keys(gold))
            phrases["word_label"] = np.append(words["label"], False)[members[:, 0]]
        if not self.config.network.scorer:
            return Example(a.graph._replace(nodes=words), make_graph(0, [], [], phrases))

        words["history"] = WORD_FEATURES.columns(names, Source.HISTORY, known, len(rows))
        phrases |= self._phrases(a, phrase_counts, known)
        graph, place = subgraph(a.graph._replace(nodes=words), self.shown_words(a))
        phrases["words"] = place[members]
        phrases["last"] = phrases["words"][np.arange(len(members)), a.length[a.listed] - 1]
        if a.passages is not None:
            graph = with_passages(graph, a.passages, place)
        return Example(graph, make_graph(len(members), a.pairs[0], a.pairs[1], phrases))

    def shown_words(self, a: Analysis) -> Bool[np.ndarray, " node"]:
        """Mark the words that the network sees: with a shortlist, those of its phrases."""
        scored = self.config.scored
        shown = np.full(a.graph.n_node[0] + 1, not (scored and scored.shortlist))
        shown[a.words[a.listed]] = True
        return shown[:-1]

    def _known(self, count: np.ndarray, counts: Float[np.ndarray, "row 4"]) -> dict[str, Any]:
        named = dict(zip(("seen", "gold", "in_gold", "ends_gold"), counts.T, strict=True))
        return named | {"count": count, "idf": self.tables.idf(counts), "style": self.style}

    def _phrases(self, a: Analysis, counts: np.ndarray, words: KnownWords) -> dict[str, np.ndarray]:
        assert a.features is not None, "the document was analysed for the word classifier"
        known = KnownPhrases(
            **self._known(a.count[a.listed], counts), words=words, members=a.words[a.listed].T
        )
        length = a.length[a.listed]
        usual = self.familiarity if self.style == STYLES[0] else 0  # no other style falls back
        learned, history = (
            PHRASE_FEATURES.columns(self.config.features.phrases, source, known, len(counts))
            for source in (Source.MODEL, Source.HISTORY)
        )
        return {
            "features": np.hstack([a.features, learned.astype(np.float16)]),
            "history": history,
            "single": length == 1,
            "fallback": fallback_weights(known, length, usual, self.config.fallback),
            "context": self.vectors.rows(a.context),
        }

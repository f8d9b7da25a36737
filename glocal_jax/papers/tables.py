"""Counts over the training documents: how many hold a word or phrase, and how many chose it."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from glocal_jax.extraction.counts import KeyedCounts
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.candidates import gold_keys
from glocal_jax.readers.documents import Gold
from glocal_jax.text.dotted_names import split_phrase
from glocal_jax.text.keys import find
from glocal_jax.text.scanning import split
from glocal_jax.text.tokens import stem_key

# The columns: documents that hold it, have it as gold, have it in gold, and end gold with it.
SEEN, GOLD, IN_GOLD, ENDS_GOLD = range(4)
_LEAST_SEEN = 3  # lower counts read as zero, which keeps the table small
_AT_A_TIME, _MOST_ENTRIES = 4096, 20_000_000


def _own_keys(analysis: Analysis, gold: Gold) -> list[np.ndarray]:
    """Give the keys that one document adds to each column."""
    forms = [form for forms in gold for form in forms]
    # A dotted name is one word to some models, and several to others.
    words = [*map(split, forms), *(split_phrase(form) for form in forms if "." in form)]
    phrases = [list(map(stem_key, own)) for own in words]
    columns = (
        np.append(analysis.keys, analysis.graph.nodes["key"]),
        gold_keys(gold),
        [key for phrase in phrases for key in phrase],
        [key for phrase in phrases for key in phrase[-1:]],
    )
    return [np.unique(np.asarray(keys, np.uint64)) for keys in columns]


def gold_words(analysis: Analysis, gold: Gold) -> np.ndarray:
    """Say of each node whether its stem is part of a gold phrase."""
    return np.isin(analysis.graph.nodes["key"], _own_keys(analysis, gold)[IN_GOLD])


@dataclasses.dataclass(frozen=True)
class Tables(KeyedCounts):
    n_document: int

    @classmethod
    def from_saved(cls, metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Tables":
        return cls(arrays["tables.keys"], arrays["tables.counts"], int(metadata["documents"]))

    @classmethod
    def count(
        cls, documents: Iterable[tuple[Analysis, Gold]], start: "Tables | None" = None
    ) -> "Tables":
        """Count documents, on top of `start`. Memory is bounded by dropping rare entries early."""
        tables = start or cls(np.zeros(0, np.uint64), np.zeros((0, 4), np.uint16), 0)
        each = (_own_keys(analysis, gold) for analysis, gold in documents)
        while own := list(itertools.islice(each, _AT_A_TIME)):
            tables = (tables._pruned() if len(tables.keys) > _MOST_ENTRIES else tables)._plus(own)
        return tables._pruned()

    def _plus(self, own: list[list[np.ndarray]]) -> "Tables":
        columns = [np.unique(np.concatenate(c), return_counts=True) for c in zip(*own, strict=True)]
        keys = np.unique(np.concatenate([self.keys, *(keys for keys, _ in columns)]))
        counts = np.zeros((len(keys), len(columns)), np.uint32)
        counts[np.searchsorted(keys, self.keys)] = self.counts
        for column, (found, times) in enumerate(columns):
            counts[np.searchsorted(keys, found), column] += times.astype(np.uint32)
        return Tables(
            keys, counts.clip(max=2**16 - 1).astype(np.uint16), self.n_document + len(own)
        )

    def _pruned(self) -> "Tables":
        counts = self.counts.copy()
        counts[counts[:, SEEN] < _LEAST_SEEN, SEEN] = 0
        kept = counts.any(axis=1)
        return Tables(self.keys[kept], counts[kept], self.n_document)

    def look_up(
        self,
        analysis: Analysis,
        own_gold: Gold | None = None,
        candidates: Int[np.ndarray, " candidate"] | slice = slice(None),
    ) -> tuple[Float[np.ndarray, "node 4"], Float[np.ndarray, "candidate 4"]]:
        """Give the counts of a document's words and of its candidates.

        For a document that the tables were counted on, `own_gold` takes its share out again.
        """
        n_node, own = analysis.graph.n_node[0], None
        keys = np.append(analysis.graph.nodes["key"], analysis.keys[candidates])
        if own_gold is not None:
            own = np.stack([find(k, keys) >= 0 for k in _own_keys(analysis, own_gold)], axis=1)
        counts = self.counts_of(keys, own).astype(np.float32)
        counts[counts[:, SEEN] < _LEAST_SEEN, SEEN] = 0
        return counts[:n_node], counts[n_node:]

    def idf(self, counts: Float[np.ndarray, "entry 4"]) -> Float[np.ndarray, " entry"]:
        return np.log(np.float32(self.n_document + 2) / (counts[:, SEEN] + 1))

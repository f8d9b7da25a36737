"""The keyphrase corpora as the experiments use them: read, analysed and scored."""

import argparse
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.runner.cache import cached, work_folder
from glocal_jax.corpora.keyphrases import CORPORA, Splits, load_corpora
from glocal_jax.evaluation.scores import Counts
from glocal_jax.papers.cache import CachedCorpus, Labelled
from glocal_jax.papers.config import Config
from glocal_jax.papers.training import count_hits
from glocal_jax.text.documents import Document
from glocal_jax.text.tokens import tokenise
from glocal_jax.text.vectors import WordVectors, read_vectors, stem_sentences, train_vectors

_QUICK_DOCUMENTS = 8


class Corpora:
    """All five corpora, with duplicates across them dropped, and word vectors for them."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.quick, self.data = arguments.quick, arguments.data
        self.vector_source = getattr(arguments, "vectors", None)

    @functools.cached_property
    def splits(self) -> dict[str, Splits]:
        splits = cached("corpora", self.data, lambda: load_corpora(CORPORA, self.data))
        limit = _QUICK_DOCUMENTS if self.quick else None
        return {name: Splits(*(part[:limit] for part in parts)) for name, parts in splits.items()}

    @functools.cached_property
    def vectors(self) -> WordVectors:
        """Give `--vectors`, or else 300-wide skip-gram vectors of the five training splits."""
        if source := self.vector_source:
            return cached("vectors", source, lambda: read_vectors(source))
        texts = (document.text for splits in self.splits.values() for document in splits.train)
        sentences = (sentence for text in texts for sentence in stem_sentences(tokenise(text)))
        return cached(
            "vectors", self.quick, lambda: train_vectors(sentences, width=300, min_count=8)
        )

    def analysed(self, corpus: str, split: str, config: Config) -> list[Labelled]:
        documents = getattr(self.splits[corpus], split)
        return list(CachedCorpus(documents, config, work_folder() / "graphs"))

    def describe(self, config: Config) -> dict[str, Any]:
        return {"config": dataclasses.asdict(config), "vectors": self.vector_source or "skip-gram"}


def summarise(hits: dict[int, Counts], per_document: bool = False) -> dict[str, Any]:
    """Give F1 at each cut-off and, for a paired test, each document's counts."""
    summary: dict[str, Any] = {f"f1@{k}": round(c.micro().f1, 2) for k, c in hits.items()}
    summary |= {f"macro f1@{k}": round(c.macro_f1(), 2) for k, c in hits.items()}
    if per_document:
        summary |= {"matches@15": hits[15].matches.tolist(), "gold": hits[15].gold.tolist()}
    return summary


def score_test(
    documents: Sequence[Document], analysed: Sequence[Labelled], scores: Sequence[np.ndarray]
) -> dict[str, Any]:
    """Score against all the gold and, where there are two kinds, against each."""
    analyses, kinds = [d.analysis for d in analysed], documents[0].gold_by
    both = len(kinds) > 1
    result = summarise(count_hits(analyses, scores, [d.gold for d in documents]), both)
    for kind in kinds if both else ():
        result[kind] = summarise(count_hits(analyses, scores, [d.gold_by[kind] for d in documents]))
    return result

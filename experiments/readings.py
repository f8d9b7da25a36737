"""The Glocal paper's Table 2 under other readings of how it was scored.

Each row trains as it does in Table 2, and its predictions are then scored in every way.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from experiments import glocal_paper, published
from experiments.corpora.keyphrases import CORPORA, read_corpus
from experiments.evaluation.lenient import Phrase, count_partial, count_words
from experiments.inputs.documents import Corpora, analysed, vectors_flag
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.runner.cache import cached
from experiments.systems import word_models
from experiments.systems.scoring import summarise, word_hits
from experiments.systems.word_models import Scored
from glocal_jax.extraction.scores import CUTOFFS, count_matches, present_gold
from glocal_jax.papers.config import RankingConfig
from glocal_jax.papers.ranking import best_first
from glocal_jax.readers.documents import Document
from glocal_jax.text.scanning import split
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import tokenise

READINGS = (
    "exact",
    "present gold",
    "keyword line",
    "partial match",
    "words of phrases",
    "best words",
)
_AFTER_ABSTRACT = re.compile(r"^\W*1\W+introduction", re.IGNORECASE | re.MULTILINE)


def with_keywords(document: Document) -> Document:
    """Print the authors' stemmed keywords before the introduction, spelt as the text has them."""
    tokens = tokenise(document.text)
    by_count = (tokens.words[i] for i in np.argsort(np.bincount(tokens.word), kind="stable"))
    spelling = {stem(word): word for word in by_count}
    authors = document.gold_by.get("author", ())
    listed = ", ".join(" ".join(spelling.get(w, w) for w in split(forms[0])) for forms in authors)
    at = heading.start() if (heading := _AFTER_ABSTRACT.search(document.text)) else 0
    text = f"{document.text[:at]}Keywords\n{listed}\n\n{document.text[at:]}"
    return dataclasses.replace(document, text=text) if authors else document


def _printed(job: Job) -> list[Document]:
    """Give the test documents with their keyword lines. SemEval's were cut, so they are made."""
    corpora, name = Corpora.of(job), job.corpus
    test = corpora.splits[name].test

    def read() -> list[Document]:
        if name not in ("schutz", "krapivin"):
            return list(map(with_keywords, test))
        return read_corpus(name, corpora.path(name), keyword_lists=True).test[: len(test)]

    return cached("keyword-lines", (corpora.identity, name), read)


def _prepare(job: Job) -> None:
    word_models.prepare(job)
    analysed(_printed(job), word_models.paper_config(job))


def _phrases(scored: Scored, ranking: RankingConfig) -> list[list[Phrase]]:
    """Give each document's best phrases as their words' keys. A word with no node matches none."""
    found = []
    for a, scores in zip(scored.analyses, scored.phrases(ranking), strict=True):
        keys, best = (
            np.append(a.graph.nodes["key"], np.uint64(0)),
            best_first(scores)[: CUTOFFS[-1]],
        )
        found.append([tuple(keys[a.words[c, : a.length[c]]].tolist()) for c in best])
    return found


def _f1(count: Callable, rankings: Sequence, golds: Sequence) -> Result:
    return summarise(word_hits(rankings, golds, count))


def _run(learn: Callable, job: Job) -> Result:
    scorer, ranking, result = word_models.validated(job, learn)
    documents = Corpora.of(job).splits[job.corpus].test
    test, printed = (Scored.by(scorer, own, job) for own in (documents, _printed(job)))
    phrases, golds = _phrases(test, ranking), [d.gold for d in documents]
    words = [
        [(key,) for key in a.graph.nodes["key"][best_first(scores)].tolist()]
        for a, scores in zip(test.analyses, test.words, strict=True)
    ]
    return result | {
        "exact": _f1(count_matches, phrases, golds),
        "present gold": _f1(
            count_matches, phrases, [present_gold(d.text, d.gold) for d in documents]
        ),
        "keyword line": _f1(count_matches, _phrases(printed, ranking), golds),
        "partial match": _f1(count_partial, phrases, golds),
        "words of phrases": _f1(count_words, phrases, golds),
        "best words": _f1(count_words, words, golds),
    }


def _row(name: str) -> Row:
    learn = word_models.textrank if name == "TextRank" else word_models.graph_network
    run = functools.partial(_run, learn)
    return dataclasses.replace(glocal_paper.ROWS[name], run=run, prepare=_prepare)


TABLES = {
    "readings": Table(
        "F1@15 by reading",
        {name: _row(name) for name in ("TextRank", "GCN", "GAT", "Glocal")},
        glocal_paper.THREE,
        {reading: (reading, "f1@15") for reading in READINGS},
        {c: {row: f1[2:] for row, f1 in rows.items()} for c, rows in published.TABLE_2.items()},
    )
}
EXPERIMENT = Experiment("readings", __doc__, TABLES, [vectors_flag], list(CORPORA))

if __name__ == "__main__":
    EXPERIMENT.main()

"""The `papers` model: its scores, its training, and its ablations."""

import dataclasses
import functools
from collections.abc import Sequence

from experiments.corpora.unseen import UNSEEN, read_unseen
from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora, analysed, vectors_flag
from experiments.inputs.own import labelled_documents
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems import phrase_scorer, saved
from experiments.systems.phrase_scorer import SCORER
from experiments.systems.scoring import F1, score_phrases, score_test
from glocal_jax import Keyphrase
from glocal_jax.extraction.scores import CUTOFFS
from glocal_jax.papers.baselines import tfidf_scores
from glocal_jax.papers.config import PLAIN_PHRASES, STYLES
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.training import count_hits, coverage
from glocal_jax.readers.documents import Document
from glocal_jax.storage.digests import digest
from glocal_jax.text.stemming import stem

HEADLINE = {"semeval": 15, "inspec": 10, "krapivin": 5, "schutz": 5, "duc": 10}  # the cut-offs
_LEAST_SCORES = (0.1, 0.2, 0.3, 0.5)
_MOST = 100  # phrases of a document; more than reach the lowest of those scores


def _scored(job: Job, model: PaperModel, documents: Sequence[Document]) -> Result:
    """Score a saved model and tf.idf, and give the precision at some least scores."""
    model = phrase_scorer.styled(model, job.corpus)
    found = list(model.extract_many((document.text for document in documents), top=_MOST))
    labelled = list(analysed(documents, model.config))
    analyses, (reached, total) = [analysis for analysis, _ in labelled], coverage(labelled)
    tfidf = [tfidf_scores(analysis, model.encoder.tables) for analysis in analyses]
    job.examples += len(documents)
    return {
        "style": model.encoder.style,
        "test": score_phrases(documents, ([p.text for p in phrases] for phrases in found)),
        "coverage": 100 * reached / max(total, 1),
        "tf.idf": score_test(documents, functools.partial(count_hits, analyses, tfidf)),
        "least score": {str(least): _kept(documents, found, least) for least in _LEAST_SCORES},
    }


def _kept(documents: Sequence[Document], found: list[list[Keyphrase]], least: float) -> Result:
    right = [
        any(stem(phrase.text) in forms for forms in document.gold)
        for document, phrases in zip(documents, found, strict=True)
        for phrase in phrases
        if phrase.score >= least
    ]
    return {"precision": 100 * sum(right) / max(len(right), 1), "phrases": len(right) / len(found)}


def _f1(model: PaperModel, documents: Sequence[Document]) -> Result:
    found = model.extract_many((d.text for d in documents), top=CUTOFFS[-1])
    return score_phrases(documents, ([p.text for p in phrases] for phrases in found))


def _score(job: Job) -> Result:
    model, test = saved.opened(job, "papers"), Corpora.of(job).splits[job.corpus].test
    result = _scored(job, model, test)
    if job.corpus in phrase_scorer.WITH_OPENINGS:
        result["openings"] = _scored(job, model, list(map(inputs.opening, test)))
    if result["style"] != STYLES[0]:
        result["default style"] = _f1(model, test)
    return result


def _never_trained_on(job: Job) -> list[Document]:
    known = job.corpus in UNSEEN
    documents = (
        read_unseen(job.corpus, job.options.data) if known else labelled_documents(job.corpus)
    )
    return documents[: inputs.QUICK_DOCUMENTS if job.options.quick else None]


def _travel(job: Job) -> Result:
    model, documents = saved.opened(job, "papers"), _never_trained_on(job)
    plain = _f1(phrase_scorer.without_fallback(phrase_scorer.styled(model, job.corpus)), documents)
    return _scored(job, model, documents) | {"no fallback": plain}


def _train(job: Job) -> PaperModel:
    """Only the shipped model's own recipe adds NUS, and hands other languages on."""
    is_shipped = set(job.corpora) == set(HEADLINE) and not job.options.quick
    model = phrase_scorer.trained(job, job.corpora, nus=is_shipped)
    model.multilingual = is_shipped
    return model


# The comparisons have a third of the cost, and score the network's own ranking.
_ONE = SCORER.but(network={"members": 1}, phrases=PLAIN_PHRASES)
_WITHOUT = dataclasses.replace(_ONE, run=phrase_scorer.run_without, seeds=1)
_SCORE = Row(
    _score,
    lambda job: (inputs.identity(job), saved.model_digest(job, "papers")),
    lambda job: Corpora.of(job).splits,
    seeds=0,
)
_TRAVEL = Row(
    _travel,
    lambda job: (digest(_never_trained_on(job)), saved.model_digest(job, "papers")),
    _never_trained_on,
    seeds=0,
)
_TRAIN = saved.saving(SCORER, _train)
_GRAPHS = {
    "Glocal": _ONE,
    "GAT": _ONE.but(network={"layer": "gat"}),
    "no graph": _ONE.but(network={"layer": "none"}),
    "rich graph": _ONE.but(
        graph={"window": 3, "edge_features": True, "passages": True}, network={"layer": "gatv2"}
    ),
}
_ALL = ("semeval", "inspec", "krapivin", "schutz", "duc")
_pooled = functools.partial(
    Table,
    corpora=_ALL,
    columns={f"{name} F1@{k}": (name, "test", f"f1@{k}") for name, k in HEADLINE.items()},
    label="{row}",
    pooled=True,
    quick_corpora=2,
)
TABLES = {
    "score": Table(
        "a saved model, through `extract_many`",
        {"shipped": _SCORE},
        _ALL,
        F1,
        label="{row}/{corpus}",
    ),
    "train": _pooled("train it, and save it to --model", {"train": _TRAIN}),
    "ablations": _pooled(
        "the same recipe with GAT, with no graph, and with passages, edge features and GATv2",
        _GRAPHS,
        label="{row}/{seed}",
    ),
    "unseen": _pooled(
        "scores on the corpus that training left out",
        {f"without {name}": _WITHOUT for name in _ALL},
        quick_corpora=len(_ALL),
    ),
    "travel": Table(
        "a saved model beside tf.idf, on collections that no model is trained on",
        {"shipped": _TRAVEL},
        tuple(UNSEEN),
        F1 | {"tf.idf F1@10": ("tf.idf", "f1@10")},
        label="{row}/{corpus}",
    ),
}
EXPERIMENT = Experiment("shipped", __doc__, TABLES, [saved.model_flag, vectors_flag])

if __name__ == "__main__":
    EXPERIMENT.main()

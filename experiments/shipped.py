"""The `papers` model: its scores, its training on all five training splits, and its ablations."""

import dataclasses
import functools

from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora, analysed, vectors_flag
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems import phrase_scorer, saved
from experiments.systems.phrase_scorer import SCORER
from experiments.systems.scoring import F1, score_phrases, score_test
from glocal_jax.evaluation.scores import CUTOFFS
from glocal_jax.papers.baselines import tfidf_scores
from glocal_jax.papers.training import count_hits, coverage

HEADLINE = {"semeval": 15, "inspec": 10, "krapivin": 5, "schutz": 5, "duc": 10}  # the cut-offs


def _score(job: Job) -> Result:
    model, documents = saved.opened(job, "papers"), Corpora.of(job).splits[job.corpus].test
    found = model.extract_many((document.text for document in documents), top=CUTOFFS[-1])
    labelled, job.examples = list(analysed(documents, model.config)), len(documents)
    analyses, (reached, total) = [analysis for analysis, _ in labelled], coverage(labelled)
    tfidf = [tfidf_scores(analysis, model.encoder.tables) for analysis in analyses]
    return {
        "model": dataclasses.asdict(model.config),
        "test": score_phrases(documents, ([p.text for p in phrases] for phrases in found)),
        "coverage": 100 * reached / max(total, 1),
        "tf.idf": score_test(documents, functools.partial(count_hits, analyses, tfidf)),
    }


def _without(*names: str) -> tuple[str, Row]:
    run = functools.partial(phrase_scorer.run, left_out=names)
    return f"without {' and '.join(names)}", dataclasses.replace(SCORER, run=run, seeds=1)


_SCORE = Row(
    _score,
    lambda job: (inputs.identity(job), saved.model_digest(job, "papers")),
    lambda job: Corpora.of(job).splits,
    seeds=0,
)
_TRAIN = saved.saving(SCORER, lambda job: phrase_scorer.trained(job, job.corpora))
_LAYERS = {"Glocal": "glocal", "GAT": "gat", "no graph": "none"}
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
        "the same recipe with GAT, and with no graph",
        {name: SCORER.but(network={"layer": layer}) for name, layer in _LAYERS.items()},
        label="{row}/{seed}",
    ),
    "unseen": _pooled(
        "scores on the corpora that training left out",
        dict([_without("semeval", "schutz", "duc"), _without("krapivin", "inspec")]),
    ),
}
EXPERIMENT = Experiment("shipped", __doc__, TABLES, [saved.model_flag, vectors_flag])

if __name__ == "__main__":
    EXPERIMENT.main()

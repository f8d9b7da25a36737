"""KP-Miner, with the document counts of a corpus's own training split. Nothing is tuned."""

import dataclasses
import functools

from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora
from experiments.runner import Job, Result, Row
from experiments.runner.cache import cached
from experiments.systems.ngram_counts import KeyCounts
from experiments.systems.scoring import key_hits, score_test
from glocal_jax.papers.kpminer import MinerConfig, kpminer_scores
from glocal_jax.papers.ranking import best_first
from glocal_jax.text.tokens import tokenise
from glocal_jax.training.config import Sections


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    kpminer: MinerConfig = dataclasses.field(default_factory=MinerConfig)


def prepare(job: Job) -> KeyCounts:
    train = Corpora.of(job).splits[job.corpus].train
    stems = (tokenise(document.text).keys for document in train)
    return cached("stem-counts", inputs.identity(job), lambda: KeyCounts.of(stems))


def run(job: Job) -> Result:
    counts, (train, _, test) = prepare(job), Corpora.of(job).splits[job.corpus]
    scored = (
        kpminer_scores(tokenise(d.text), job.config.kpminer, counts.__call__, len(train))
        for d in test
    )
    rankings = [candidates.keys[best_first(scores)].tolist() for candidates, scores in scored]
    job.examples = len(test)
    return {"test": score_test(test, functools.partial(key_hits, rankings))}


KP_MINER = Row(run, inputs.identity, prepare, Settings(), seeds=0)

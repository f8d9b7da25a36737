"""The recipe of the shipped `papers` model: one phrase scorer, trained on several corpora."""

import functools
from collections.abc import Sequence

from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora, analysed
from experiments.runner import Job, Result, Row
from experiments.systems.scoring import score_test, summarise
from glocal_jax.errors import InputError
from glocal_jax.papers.config import preset
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.training import Collection, count_hits, train

# Documents an epoch from the large collections, in rotation. The others are gone through whole.
_PER_EPOCH = {"krapivin": 500, "schutz": 200, "inspec": 500}


def prepare(job: Job) -> None:
    corpora = Corpora.of(job)
    corpora.vectors(job.config.network.vector_width)
    for name in job.corpora:
        for split in corpora.splits[name]:
            analysed(split, job.config)


def trained(job: Job, names: Sequence[str]) -> PaperModel:
    corpora, width = Corpora.of(job), job.config.network.vector_width
    collections = [
        Collection(
            list(analysed(corpora.splits[name].train, job.config)),
            list(analysed(corpora.splits[name].validation, job.config)),
            None if job.options.quick else _PER_EPOCH.get(name),
        )
        for name in corpora.names
        if name in names
    ]
    tables = Tables.count(document for collection in collections for document in collection.train)
    vectors = corpora.vectors(width).narrowed(width)
    model = PaperModel(job.on_each_device(job.config), tables, vectors)
    job.set_up(model.network)
    job.history = train(model, collections, **job.fit_options)
    model.config = job.config
    return model


def run(job: Job, left_out: Sequence[str] = ()) -> Result:
    """Score each corpus that was trained on or, if some are left out of training, those."""
    seen = [name for name in job.corpora if name not in left_out]
    unseen = [name for name in job.corpora if name in left_out]
    if not seen or (left_out and not unseen):
        raise InputError(
            f"{job.name}: choose a corpus that it leaves out, and one that it does not"
        )
    model, result = trained(job, seen), {}
    for name in unseen or seen:
        _, *held_out = Corpora.of(job).splits[name]
        analyses = [[a for a, _ in analysed(split, job.config)] for split in held_out]
        validation, test = (functools.partial(count_hits, a, [*model.score(a)]) for a in analyses)
        result[name] = {
            "validation": summarise(validation([d.gold for d in held_out[0]])),
            "test": score_test(held_out[1], test),
        }
    return result


SCORER = Row(
    run,
    inputs.identity,
    prepare,
    preset("default"),
    quick={
        "network": {"dropout": 0.0, "table_dropout": 0.0},
        "training": {"epochs": 1, "batch_size": 32},
    },
    seeds=3,
)

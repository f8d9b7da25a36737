"""The shipped `papers` model: the package's recipe, on several corpora at once."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora, analysed, opening
from experiments.runner import Job, Result, Row
from experiments.runner.cache import work_folder
from experiments.systems.scoring import Hits, score_test, summarise
from glocal_jax.errors import InputError
from glocal_jax.papers.baselines import tfidf_scores
from glocal_jax.papers.config import STYLES, Config, RankingConfig, preset
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.recipe import Recipe
from glocal_jax.papers.training import Collection, count_hits, train
from glocal_jax.readers.documents import Document, Gold
from glocal_jax.text.vectors import WordVectors

WITH_OPENINGS = ("krapivin", "schutz")  # whose openings stand for abstracts with authors' keywords
_INDEXED = ("inspec", "duc")  # whose gold is in the indexer's style; any other's is the author's
# Documents an epoch, in rotation. Any other collection is gone through once.
_PER_EPOCH = {"semeval": 174, "nus": 190, "krapivin": 600, "schutz": 400, "inspec": 700}


def style_of(corpus: str) -> str:
    return STYLES[corpus in _INDEXED]


@functools.lru_cache(5)
def _collection(corpora: Corpora, _identity: str, name: str, config: Config) -> Collection:
    splits = corpora.splits[name]
    c = Recipe(config, work_folder() / "graphs").collection(lambda: splits.train, splits.validation)
    per_epoch = None if corpora.quick else _PER_EPOCH.get(name)
    return Collection(list(c.train), list(c.validation), per_epoch, style_of(name), list(c.cuts))


def _collections(job: Job, names: Sequence[str]) -> list[Collection]:
    """Runs that differ only in their networks or training share their documents in memory."""
    corpora, config = Corpora.of(job), _preparation(job.config)
    return [_collection(corpora, corpora.identity, n, config) for n in corpora.names if n in names]


def _nus(job: Job) -> Collection:
    recipe = Recipe(_preparation(job.config), work_folder() / "graphs")
    c = recipe.collection(Corpora.of(job).nus, ())
    return Collection(list(c.train), (), _PER_EPOCH["nus"], cuts=list(c.cuts))


def _preparation(own: Config) -> Config:
    """Keep the settings that analysed documents depend on."""
    if not own.network.scorer:
        raise InputError(
            "network.scorer: the word classifier's experiment is experiments.glocal_paper"
        )
    if own.ranking != RankingConfig():
        raise InputError("ranking: only the word classifier ranks by it, not the phrase scorer")
    config = Config(graph=own.graph, features=own.features, phrases=own.phrases)
    return config.updated(data={"cuts": own.data.cuts})


def prepare(job: Job) -> None:
    Corpora.of(job).vectors(job.config.network.vector_width)
    _collections(job, job.corpora)


def trained(
    job: Job, names: Sequence[str], own_words: bool = False, nus: bool = False
) -> PaperModel:
    """Train on the corpora `names`, and with `nus` on that too.

    With `own_words`, no word that they lack has a vector.
    """
    collections = _collections(job, names)
    if nus:
        collections.append(_nus(job))
    recipe = Recipe(job.on_each_device(job.config), work_folder())
    vectors = Corpora.of(job).vectors(job.config.network.vector_width)
    if own_words:
        held = np.concatenate([a.graph.nodes["key"] for c in collections for a, _ in c.train])
        kept = np.append(True, np.isin(vectors.keys, held))
        vectors = WordVectors(vectors.keys[kept[1:]], vectors.codes[kept], vectors.scales[kept])
    model = recipe.new_model(collections, vectors)
    job.set_up(model.network)
    job.history = train(model, collections, **job.fit_options)
    model.config = job.config
    return model


def _scores(model: PaperModel, validation: Sequence[Document], test: Sequence[Document]) -> Result:
    def hits(documents: Sequence[Document]) -> Callable[[list[Gold]], Hits]:
        analyses = [a for a, _ in analysed(documents, model.config)]
        return functools.partial(count_hits, analyses, list(model.score(analyses)))

    return {
        "validation": summarise(hits(validation)([d.gold for d in validation])),
        "test": score_test(test, hits(test)),
    }


def styled(model: PaperModel, corpus: str) -> PaperModel:
    return model.styled(style_of(corpus)) if style_of(corpus) in model.styles else model


def without_fallback(model: PaperModel) -> PaperModel:
    plain = copy.copy(model)
    plain.encoder = dataclasses.replace(model.encoder, familiarity=0.0)
    return plain


def run(job: Job) -> Result:
    """Train on all the corpora, and score each in its own style."""
    model, result = trained(job, job.corpora), {}
    for name in job.corpora:
        _, *held_out = Corpora.of(job).splits[name]
        result[name] = _scores(styled(model, name), *held_out)
        if name in WITH_OPENINGS:
            result[f"{name} openings"] = _scores(model, *(list(map(opening, s)) for s in held_out))
    return result


def run_without(job: Job) -> Result:
    """Train on all corpora but the row's. Score that as it is, with no fallback, and by tf.idf."""
    name = job.name.removeprefix("without ")
    seen = [other for other in job.corpora if other != name]
    if not seen or name not in job.corpora:
        raise InputError(f"{job.name}: choose the corpus that it leaves out, and another")
    model = styled(trained(job, seen, own_words=True), name)
    _, validation, test = Corpora.of(job).splits[name]
    result, analyses = _scores(model, validation, test), [a for a, _ in analysed(test, job.config)]
    tfidf = [tfidf_scores(a, model.encoder.tables) for a in analyses]
    result["tf.idf"] = score_test(test, functools.partial(count_hits, analyses, tfidf))
    return {name: result | {"no fallback": _scores(without_fallback(model), validation, test)}}


SCORER = Row(
    run,
    inputs.identity,
    prepare,
    preset("default"),
    quick={
        "network": {"dropout": 0.0, "table_dropout": 0.0, "members": 1},
        "training": {"epochs": 1, "batch_size": 32},
    },
    seeds=2,
)

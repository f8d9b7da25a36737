"""The Glocal paper's recipe and its baselines: each scores words, from which phrases are ranked."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora, analysed
from experiments.runner import Job, Result, Row
from experiments.systems import labellers
from experiments.systems.labellers import LabellerConfig
from experiments.systems.scoring import score_test, summarise
from glocal_jax.errors import InputError
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.baselines import tfidf_scores
from glocal_jax.papers.config import Config, GraphConfig, NetworkConfig, RankingConfig, preset
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.ranking import equation_14, sum_over_words
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.training import Collection, count_hits, mean_f1, train
from glocal_jax.readers.documents import Document
from glocal_jax.settings import Checked, Count, Sections
from glocal_jax.training.config import TrainConfig

_PAPER = preset("paper")
_SCORER_ONLY = ("hidden", "members", "phrase_layers", "phrase_loops", "listwise", "table_dropout")
ANY_SEQUENCE = RankingConfig(max_words=4, min_count=1, whole_only=False)


@dataclasses.dataclass(frozen=True)
class Rankings(Checked):
    """The values of `RankingConfig` that a run chooses among, on validation."""

    max_words: tuple[Count, ...] = (2, 3, 4)
    min_count: tuple[Count, ...] = (1, 2, 4, 8, 12, 20)
    whole_only: tuple[bool, ...] = (True, False)


@dataclasses.dataclass(frozen=True)
class Untrained(Sections):
    graph: GraphConfig = _PAPER.graph
    ranking: Rankings = Rankings()


@dataclasses.dataclass(frozen=True)
class Trained(Untrained):
    network: NetworkConfig = _PAPER.network
    training: TrainConfig = _PAPER.training


@dataclasses.dataclass(frozen=True)
class Labeller(Trained):
    labeller: LabellerConfig = dataclasses.field(default_factory=LabellerConfig)


class Scorer(NamedTuple):
    """What a system has learned."""

    words: Callable[[Sequence[Document], Sequence[Analysis]], list[np.ndarray]]  # a score a node
    phrases: Callable[[Analysis, np.ndarray, RankingConfig], np.ndarray]


class Scored(NamedTuple):
    """Documents whose words have been scored."""

    scorer: Scorer
    documents: Sequence[Document]
    analyses: Sequence[Analysis]
    words: Sequence[np.ndarray]

    @classmethod
    def by(cls, scorer: Scorer, documents: Sequence[Document], job: Job) -> "Scored":
        analyses = [analysis for analysis, _ in analysed(documents, paper_config(job))]
        return cls(scorer, documents, analyses, scorer.words(documents, analyses))

    def phrases(self, ranking: RankingConfig) -> list[np.ndarray]:
        pairs = zip(self.analyses, self.words, strict=True)
        return [self.scorer.phrases(a, words, ranking) for a, words in pairs]

    def test(self, ranking: RankingConfig) -> Result:
        hits = functools.partial(count_hits, self.analyses, self.phrases(ranking))
        return score_test(self.documents, hits)


def paper_config(job: Job) -> Config:
    own = {k: v for k, v in vars(job.config).items() if k in ("graph", "network", "training")}
    config = dataclasses.replace(_PAPER, **own)
    if config.network.scorer:
        raise InputError("network.scorer: the phrase scorer's experiment is experiments.shipped")
    for name in _SCORER_ONLY:
        if getattr(config.network, name) != getattr(_PAPER.network, name):
            raise InputError(
                f"network.{name}: only the phrase scorer of experiments.shipped uses it"
            )
    return config


def prepare(job: Job) -> None:
    corpora, config = Corpora.of(job), paper_config(job)
    for split in corpora.splits[job.corpus]:
        analysed(split, config)
        if isinstance(job.config, Labeller):
            labellers.sequences(split, config)
    if isinstance(job.config, Trained):
        corpora.vectors(config.network.vector_width)


def tfidf(job: Job) -> Scorer:
    tables = Tables.count(analysed(Corpora.of(job).splits[job.corpus].train, paper_config(job)))

    def words(_: object, analyses: Sequence[Analysis]) -> list[np.ndarray]:
        return [a.graph.nodes["count"] * tables.idf(tables.look_up(a)[0]) for a in analyses]

    return Scorer(words, lambda a, *_: tfidf_scores(a, tables))


def textrank(job: Job) -> Scorer:
    return Scorer(lambda _, analyses: [a.graph.nodes["beta"] for a in analyses], sum_over_words)


def _untrained_model(job: Job) -> tuple[PaperModel, Collection]:
    corpora, config = Corpora.of(job), job.on_each_device(paper_config(job))
    splits, width = corpora.splits[job.corpus], config.network.vector_width
    train, validation = (list(analysed(split, config)) for split in splits[:2])
    collection = Collection(train, validation)
    vectors = corpora.vectors(width)
    vectors = vectors.narrowed(width) if width < vectors.codes.shape[1] else vectors
    return PaperModel(config, Tables.count(collection.train), vectors), collection


def graph_network(job: Job) -> Scorer:
    model, collection = _untrained_model(job)
    job.set_up(model.network)
    job.history = train(model, [collection], **job.fit_options)

    def words(_: object, analyses: Sequence[Analysis]) -> list[np.ndarray]:
        found = model.probabilities(model.encoder(a) for a in analyses if len(a.keys))
        return [next(found) if len(a.keys) else 0 * a.graph.nodes["beta"] for a in analyses]

    return Scorer(words, equation_14)


def labeller(job: Job) -> Scorer:
    splits = Corpora.of(job).splits[job.corpus]
    return Scorer(labellers.trained(job, splits, *_untrained_model(job)), equation_14)


def validated(job: Job, learn: Callable[[Job], Scorer]) -> tuple[Scorer, RankingConfig, Result]:
    """Learn, and then choose on validation which sequences may be ranked."""
    scorer, documents = learn(job), Corpora.of(job).splits[job.corpus].validation
    scored, golds = Scored.by(scorer, documents, job), [d.gold for d in documents]
    rankings = itertools.starmap(
        RankingConfig, itertools.product(*vars(job.config.ranking).values())
    )
    hits = {r: count_hits(scored.analyses, scored.phrases(r), golds) for r in rankings}
    best = max(hits, key=lambda ranking: mean_f1(hits[ranking]))
    job.examples += len(documents)
    validation = summarise(hits[best]) | {"mean": mean_f1(hits[best])}
    return scorer, best, {"ranking": vars(best), "validation": validation}


def run(learn: Callable[[Job], Scorer], job: Job) -> Result:
    scorer, ranking, result = validated(job, learn)
    test = Scored.by(scorer, Corpora.of(job).splits[job.corpus].test, job)
    job.examples += len(test.documents)
    return result | {
        "test": test.test(ranking),
        "test, any sequence": test.test(ANY_SEQUENCE)["f1@15"],
    }


def _capped(**epochs: int) -> dict:
    return {corpus: {"training": {"epochs": cap}} for corpus, cap in epochs.items()}


TEXTRANK = Row(functools.partial(run, textrank), inputs.identity, prepare, Untrained(), seeds=0)
TFIDF = dataclasses.replace(TEXTRANK, run=functools.partial(run, tfidf))
GLOCAL = Row(
    functools.partial(run, graph_network),
    inputs.identity,
    prepare,
    Trained(),
    by_corpus=_capped(krapivin=10, schutz=15),
    quick={"network": {"dropout": 0.0, "attention_dropout": 0.0}, "training": {"epochs": 2}},
    seeds={"semeval": 3},
)
GRU = dataclasses.replace(
    GLOCAL,
    run=functools.partial(run, labeller),
    config=Labeller().updated(training={"epochs": 25}),
    by_corpus=_capped(krapivin=3, schutz=5),
)

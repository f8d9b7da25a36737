"""Train a keyphrase model on one or several collections of documents."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh

from glocal_jax.errors import InputError
from glocal_jax.extraction.requests import NOTHING_TO_LEARN
from glocal_jax.extraction.scores import CUTOFFS, Counts, count_matches
from glocal_jax.graphs.batching.feed import Feed
from glocal_jax.graphs.batching.padded_shapes import Buckets
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.papers.analysis import Analysis
from glocal_jax.papers.cache import Labelled
from glocal_jax.papers.candidates import gold_keys
from glocal_jax.papers.config import STYLES
from glocal_jax.papers.examples import Example
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.ranking import best_first, with_unlisted
from glocal_jax.readers.documents import Gold
from glocal_jax.training import Epoch, fit, timing
from glocal_jax.training.compiling import after_warming_up
from glocal_jax.training.steps import PureLoss

_MOST_VALIDATED = 4096  # documents of a collection; they stay in memory
_SAMPLE = 512  # documents that the batch shapes are fitted to
_WORTH_COMPILING = 0.05  # the share of an epoch's work that a further shape of batch must save
_WARM_UP = 64  # validation documents that are scored while the training step compiles


@dataclasses.dataclass(frozen=True)
class Collection:
    """Documents of one kind. Each collection with validation documents counts equally."""

    train: Sequence[Labelled]
    validation: Sequence[Labelled]
    per_epoch: int | None = None  # documents an epoch, taken in rotation; by default all
    style: str = STYLES[0]  # of its gold
    cuts: Sequence[Labelled] = ()  # of `train`; an epoch takes the same share of both


def keyed_gold(gold: Gold) -> list[list[int]]:
    return [gold_keys((forms,)).tolist() for forms in gold]


@timing.phase("preprocessing")
def coverage(documents: Iterable[Labelled]) -> tuple[int, int]:
    """Count the gold phrases that are among the candidates, and all gold phrases."""
    reached = total = 0
    for analysis, gold in documents:
        keys = set(analysis.keys.tolist())
        reached += sum(not keys.isdisjoint(forms) for forms in keyed_gold(gold))
        total += len(gold)
    return reached, total


def count_hits(
    analyses: Iterable[Analysis], scores: Iterable[np.ndarray], golds: Sequence[Gold]
) -> dict[int, Counts]:
    """Match each document's best candidates to its gold by key, at each of `CUTOFFS`."""
    rankings = [
        a.keys[best_first(s)[: CUTOFFS[-1]]].tolist() for a, s in zip(analyses, scores, strict=True)
    ]
    keyed = list(map(keyed_gold, golds))
    return {k: count_matches(rankings, keyed, k) for k in CUTOFFS}


def mean_f1(hits: dict[int, Counts]) -> float:
    return float(np.mean([counts.micro().f1 for counts in hits.values()]))


def log_likelihood(probabilities: Iterable[np.ndarray], examples: Iterable[Example]) -> float:
    """Give the mean log probability of the words' labels."""
    pairs = zip(probabilities, examples, strict=True)
    right = np.concatenate([np.where(e.words.nodes["label"], p, 1 - p) for p, e in pairs])
    return float(np.log(right.clip(1e-12)).mean())


def train(
    model: PaperModel,
    collections: Sequence[Collection],
    **options: Any,
) -> list[Epoch]:
    """Train a model in place. `options` go to `fit`.

    The phrase scorer stops early on F1, and the paper's word classifier on its loss. The model's
    tables must include the training documents.
    """
    if not any(coverage([document])[0] for c in collections for document in c.train):
        raise InputError(NOTHING_TO_LEARN)

    feed = _feed(model, collections, options.get("mesh"))
    validated = [c for c in collections if c.validation] or collections
    validators = [validator(model.styled(c.style), c.validation) for c in validated]

    def validate(_: object) -> float:
        return float(np.mean([each() for each in validators]))

    def warm_up() -> None:
        validator(model, validated[0].validation[:_WARM_UP])()

    loss, config = PureLoss(type(model.network).loss), model.config.training
    return fit(
        model.network, loss, feed.epoch, after_warming_up(validate, warm_up), config, **options
    )


@timing.phase("preprocessing")
def _feed(model: PaperModel, collections: Sequence[Collection], mesh: Mesh | None) -> Feed:
    """Encode each training document once, into a data set that holds its phrases and labels too."""
    config, random = model.config.training, np.random.default_rng(model.config.training.seed)
    parts = [(c, documents) for c in collections for documents in (c.train, c.cuts) if documents]
    numbers = [np.full(len(documents), -1) for _, documents in parts]  # -1: it has no candidate

    def examples() -> Iterator[Example]:
        count = itertools.count()
        for (collection, documents), own in zip(parts, numbers, strict=True):
            encode = model.styled(collection.style).encoder
            for index, (analysis, gold) in enumerate(documents):
                if len(analysis.keys):
                    own[index] = next(count)
                    foreign = random.random() < model.config.data.foreign
                    yield encode(analysis, gold, counted=True, forget=random if foreign else None)

    def each_epoch(c: Collection) -> int:
        return c.per_epoch or len(c.train)

    def order(epoch: int) -> np.ndarray:
        turns = [
            own.take(np.arange(epoch * size, (epoch + 1) * size), mode="wrap")
            for (c, _), own in zip(parts, numbers, strict=True)
            for size in [each_epoch(c) * len(own) // len(c.train)]
        ]
        chosen = np.random.default_rng([config.seed, epoch]).permutation(np.concatenate(turns))
        return chosen[chosen >= 0]

    dataset = Dataset(examples())
    # A batch holds `batch_size` documents' worth: their cuts come on top.
    per_document = max(len(order(0)) / sum(map(each_epoch, collections)), 1)
    sample = dataset.packed.sizes[order(0)[:_SAMPLE]]
    buckets = Buckets.fit(sample, round(config.batch_size * per_document), _WORTH_COMPILING)
    return Feed(dataset, buckets, order, mesh)


@timing.phase("preprocessing")
def validator(model: PaperModel, documents: Sequence[Labelled]) -> Callable[[], float]:
    """Encode validation documents, and give a function that scores the model on them."""
    usable = [d for d in documents[:_MOST_VALIDATED] if len(d.analysis.keys)]
    if not usable:
        raise InputError("no validation document has a candidate phrase")
    examples = [model.encoder(*document) for document in usable]
    analyses, golds = zip(*usable, strict=True)

    @timing.phase("validation")
    def score() -> float:
        probabilities = model.probabilities(examples)
        if not model.config.network.scorer:
            return log_likelihood(probabilities, examples)
        return mean_f1(count_hits(analyses, map(with_unlisted, analyses, probabilities), golds))

    return score

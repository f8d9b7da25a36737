"""Train one CopyRNN, and score it on each corpus."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from experiments.corpora.keyphrases import CORPORA
from experiments.corpora.leaks import find_duplicates
from experiments.inputs.documents import Corpora
from experiments.inputs.kp20k import locate_kp20k, read_kp20k
from experiments.runner import Job, Result, Row
from experiments.runner.cache import cached
from experiments.systems.copyrnn.config import Settings
from experiments.systems.copyrnn.examples import (
    Example,
    Phrase,
    Text,
    Vocabulary,
    make_batch,
)
from experiments.systems.copyrnn.network import N_SPECIAL, NEVER, Batch, CopyRNN
from experiments.systems.copyrnn.search import beam_search
from experiments.systems.scoring import score_test, summarise, word_hits
from glocal_jax.errors import InputError
from glocal_jax.graphs.batching.epochs import send
from glocal_jax.papers.training import mean_f1
from glocal_jax.storage.digests import content_digest
from glocal_jax.training import fit
from glocal_jax.training.compiling import initialised
from glocal_jax.training.steps import PureLoss

_MOST_VALIDATION = 100  # documents of each corpus
_SEARCHED_AT_A_TIME = 4  # documents


def _pool(job: Job) -> tuple[str, ...]:
    """Name the corpora to train on. A user's own corpus, or a quick run's, is its own pool."""
    if job.options.quick or job.corpus not in CORPORA:
        return (job.corpus,)
    if unknown := set(job.config.source.corpora) - set(CORPORA):
        raise InputError(f"source.corpora: {min(unknown)} is not one of {', '.join(CORPORA)}")
    return job.config.source.corpora


def _texts(job: Job, corpus: str, split: str) -> list[Text]:
    corpora, source = Corpora.of(job), job.config.source
    limit = _MOST_VALIDATION if split == "validation" else None

    def read() -> list[Text]:
        return [Text.of(d, source) for d in getattr(corpora.splits[corpus], split)[:limit]]

    return cached("stems", (corpora.identity, corpus, split, source.part, source.tokens), read)


def _kp20k(job: Job) -> list[Text]:
    """Give KP20k's documents, less those that repeat a validation or test document."""
    corpora, source, path = Corpora.of(job), job.config.source, job.options.kp20k

    def read() -> list[Text]:
        documents = list(read_kp20k(path))
        held_out = (d.text for s in corpora.splits.values() for d in (*s.validation, *s.test))
        repeated = find_duplicates((d.text for d in documents), held_out)
        return [Text.of(d, source) for d, r in zip(documents, repeated, strict=True) if not r]

    return cached("kp20k", (*identity(job), source.part, source.tokens), read) if path else []


def identity(job: Job) -> tuple:
    kp20k = job.options.kp20k and content_digest(locate_kp20k(job.options.kp20k))
    return Corpora.of(job).identity, _pool(job), kp20k


def prepare(job: Job) -> tuple[list[Text], list[Text]]:
    """Give the training and validation texts."""
    for split in ("validation", "test"):
        _texts(job, job.corpus, split)
    if job.config.copyrnn.pretrained:
        Corpora.of(job).vectors(job.config.copyrnn.embedding)
    train, validation = (
        [text for corpus in _pool(job) for text in _texts(job, corpus, split)]
        for split in ("train", "validation")
    )
    return train + _kp20k(job), validation


def _starting_embeddings(job: Job, vocabulary: Vocabulary) -> np.ndarray:
    config = job.config.copyrnn
    start = np.zeros((len(vocabulary), config.embedding), np.float32)
    if config.pretrained:
        vectors = Corpora.of(job).vectors(config.embedding).narrowed(config.embedding)
        rows = vectors.matrix()[vectors.rows(vocabulary.keys)]
        start[N_SPECIAL:, : rows.shape[1]] = 3 * rows  # rows are of unit length
    return start


def _batches(job: Job, examples: Sequence[Example], size: int, seed: Any = 0) -> Iterator[Batch]:
    random, shape = np.random.default_rng(seed), (size, job.config.source.tokens)
    for at in range(0, len(examples), size):
        yield make_batch(examples[at : at + size], shape, job.config.copyrnn, random)


_loss = nnx.jit(CopyRNN.loss)


def trained(job: Job) -> tuple[CopyRNN, Vocabulary]:
    """Train, and keep the epoch with the least validation loss."""
    config, (texts, held_out) = job.config, prepare(job)
    vocabulary, depth = Vocabulary(texts, config.copyrnn.vocabulary), config.copyrnn.depth
    train, validation = ([vocabulary.number(t, depth) for t in own] for own in (texts, held_out))
    if not any(len(example.targets) for example in train):
        raise InputError(f"no gold phrase has fewer than copyrnn.depth = {depth} words")
    model = initialised(
        CopyRNN, config.copyrnn, _starting_embeddings(job, vocabulary), rngs=nnx.Rngs(job.seed)
    )
    job.set_up(model)
    size, share = config.training.batch_size, job.on_each_device(config).training.batch_size

    def batches(epoch: int) -> Iterator[Batch]:
        order = np.random.default_rng([job.seed, epoch]).permutation(len(train))
        for batch in _batches(job, [train[i] for i in order], size, [job.seed, epoch, 1]):
            shards = [Batch(*(x[at : at + share] for x in batch)) for at in range(0, size, share)]
            yield send(shards.__getitem__, job.mesh)

    def validate(model: CopyRNN) -> float:
        losses = [_loss(model, batch, None) for batch in _batches(job, validation, share)]
        total, count = np.sum(jax.device_get(losses), axis=0)
        return -total / max(count, 1)

    job.history = fit(
        model, PureLoss(CopyRNN.loss), batches, validate, config.training, **job.fit_options
    )
    return model, vocabulary


def generate(job: Job, model: CopyRNN, vocabulary: Vocabulary, texts: list[Text]) -> list[list]:
    """Give each text's phrases, best first."""
    config, found = job.config.copyrnn, []
    examples = [vocabulary.number(text, config.depth) for text in texts]
    running = [
        beam_search(model, batch.source, config.beam, config.depth)
        for batch in _batches(job, examples, _SEARCHED_AT_A_TIME)
    ]
    for words, scores in jax.device_get(running):
        found += [own[score > NEVER / 2] for own, score in zip(words, scores, strict=True)]
    return list(map(vocabulary.phrases, found, texts))


class Choice(NamedTuple):
    """The paper's two filters on what the search finds."""

    present_only: bool  # drop phrases that are not in the source
    one_single_word: bool  # keep only the best phrase of one word

    def __call__(self, phrases: list[Phrase], text: Text) -> list[Phrase]:
        if self.present_only:
            source = text.source.tobytes()
            phrases = [p for p in phrases if np.array(p, np.uint64).tobytes() in source]
        single = next((phrase for phrase in phrases if len(phrase) == 1), None)
        return [p for p in phrases if not self.one_single_word or len(p) > 1 or p == single]


def _scored(job: Job, model: CopyRNN, vocabulary: Vocabulary) -> Result:
    """Choose the filters on validation, and only then search the test documents."""
    splits, texts = Corpora.of(job).splits[job.corpus], _texts(job, job.corpus, "validation")
    found = generate(job, model, vocabulary, texts)
    golds = [document.gold for document in splits.validation[: len(texts)]]
    choices = itertools.starmap(Choice, itertools.product((True, False), repeat=2))
    hits = {c: word_hits(list(map(c.__call__, found, texts)), golds) for c in choices}
    best, texts = max(hits, key=lambda c: mean_f1(hits[c])), _texts(job, job.corpus, "test")
    rankings = list(map(best.__call__, generate(job, model, vocabulary, texts), texts))
    return {
        "parameters": sum(x.size for x in jax.tree.leaves(nnx.state(model, nnx.Param))),
        "ranking": best._asdict(),
        "validation": summarise(hits[best]),
        "test": score_test(splits.test, functools.partial(word_hits, rankings)),
    }


def run(jobs: Sequence[Job]) -> list[Result]:
    first, learned = jobs[0], trained(jobs[0])
    for job in jobs:
        job.history = first.history
    return [_scored(job, *learned) for job in jobs]


FULL_TEXT = Row(
    run,
    identity,
    prepare,
    Settings(),
    quick={
        "source": {"tokens": 32},
        "copyrnn": {"vocabulary": 64, "embedding": 8, "hidden": 8, "dropout": 0.0, "beam": 4},
        "training": {"epochs": 2},
    },
    together=lambda job: (_pool(job), job.seed),
)
_ABSTRACTS = {"part": "abstract", "tokens": 256, "corpora": (*Settings.source.corpora, "inspec")}
ABSTRACTS = dataclasses.replace(
    FULL_TEXT, config=Settings().updated(source=_ABSTRACTS, training={"epochs": 7, "decay": 0.8})
)

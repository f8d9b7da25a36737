"""Maui (Medelyan, Frank and Witten 2009): bagged decision trees over features of n-grams.

It has the five features that come from text. The four that come from Wikipedia are left out.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt64

from experiments.inputs import documents as inputs
from experiments.inputs.documents import Corpora
from experiments.runner import Job, Result, Row
from experiments.runner.cache import cached
from experiments.systems.ngram_counts import KeyCounts
from experiments.systems.scoring import key_hits, score_test, summarise
from glocal_jax.errors import InputError, require
from glocal_jax.extraction.scores import CUTOFFS
from glocal_jax.papers.candidates import gold_keys
from glocal_jax.papers.ngrams import ngrams, words_before
from glocal_jax.papers.training import mean_f1
from glocal_jax.readers.documents import Document
from glocal_jax.settings import Checked, Count, Sections, Seed
from glocal_jax.text.tokens import tokenise


@dataclasses.dataclass(frozen=True)
class MauiConfig(Checked):
    max_words: Count = 3
    least_seen: Count = 2  # occurrences of a candidate


@dataclasses.dataclass(frozen=True)
class Bagging(Checked):
    trees: Count = 10
    most_samples: Count = 200_000  # candidates that a tree draws
    least_in_leaf: tuple[Count, ...] = (2, 10, 50, 200)  # chosen on validation, in place of pruning
    seed: Seed = 0


@dataclasses.dataclass(frozen=True)
class Settings(Sections):
    maui: MauiConfig = MauiConfig()
    training: Bagging = Bagging()


class Described(NamedTuple):
    """A document's candidates, with what follows from its text alone."""

    keys: UInt64[np.ndarray, " candidate"]
    own: Float[np.ndarray, "candidate 4"]  # frequency, first occurrence, spread and length
    gold: UInt64[np.ndarray, " form"]


def describe(document: Document, config: MauiConfig) -> Described:
    """Frequency and positions are shares of the document's words."""
    tokens = tokenise(document.text)
    found, before = ngrams(tokens, config.max_words, stop_words_inside=True), words_before(tokens)
    counts, n_word = np.diff(found.bounds), before.max(initial=0) + 1
    first, last = (before[found.start[at]] for at in (found.bounds[:-1], found.bounds[1:] - 1))
    own = np.stack([counts / n_word, first / n_word, (last - first) / n_word, found.length], axis=1)
    kept = counts >= min(config.least_seen, counts.max(initial=0))
    return Described(found.keys[kept], own[kept].astype(np.float32), gold_keys(document.gold))


class Collection(NamedTuple):
    seen_in: KeyCounts  # as a candidate
    gold_in: KeyCounts
    size: int

    @classmethod
    def of(cls, train: Sequence[Described]) -> "Collection":
        seen, gold = KeyCounts.of(d.keys for d in train), KeyCounts.of(d.gold for d in train)
        return cls(seen, gold, len(train))

    def features(self, d: Described, counted: bool = False) -> Float[np.ndarray, "candidate 5"]:
        """Give tf.idf, keyphraseness, first occurrence, spread and length.

        A document that is `counted` in the collection has its own share taken out.
        """
        idf = np.log2((self.size - counted + 1) / (self.seen_in(d.keys) - counted + 1))
        keyphraseness = self.gold_in(d.keys) - counted * np.isin(d.keys, d.gold)
        return np.column_stack([d.own[:, 0] * idf, keyphraseness, d.own[:, 1:]]).astype(np.float32)


def prepare(job: Job) -> list[list[Described]]:
    splits, config = Corpora.of(job).splits[job.corpus], job.config.maui
    described = ([describe(document, config) for document in split] for split in splits)
    return cached("maui", (inputs.identity(job), config), lambda: list(described))


def _rankings(trees: Any, collection: Collection, documents: Sequence[Described]) -> list[list]:
    """Rank by the trees' mean probability, and then by tf.idf."""
    features = [collection.features(document) for document in documents]
    chances = trees.predict_proba(np.concatenate(features))[:, 1]
    by_document = np.split(chances, np.cumsum([len(own) for own in features]))
    return [
        document.keys[np.lexsort((-own[:, 0], -chance))[: CUTOFFS[-1]]].tolist()
        for document, own, chance in zip(documents, features, by_document, strict=False)
    ]


def run(job: Job) -> Result:
    ensemble, tree = (require(f"sklearn.{name}", extra="bench") for name in ("ensemble", "tree"))
    (train, validation, test), config = prepare(job), job.config.training
    splits, collection = Corpora.of(job).splits[job.corpus], Collection.of(train)
    features = np.concatenate([collection.features(d, counted=True) for d in train])
    labels = np.concatenate([np.isin(d.keys, d.gold) for d in train])
    if labels.all() or not labels.any():
        raise InputError(
            f"{job.corpus}: Maui needs candidates that are gold, and some that are not"
        )

    forests = {
        least: ensemble.BaggingClassifier(
            tree.DecisionTreeClassifier(criterion="entropy", min_samples_leaf=least),
            config.trees,
            max_samples=min(config.most_samples, len(labels)),
            random_state=job.seed,
        ).fit(features, labels)
        for least in config.least_in_leaf
    }
    golds = [document.gold for document in splits.validation]
    hits = {n: key_hits(_rankings(f, collection, validation), golds) for n, f in forests.items()}
    best, job.examples = max(hits, key=lambda least: mean_f1(hits[least])), len(train)
    rankings = _rankings(forests[best], collection, test)
    return {
        "least in leaf": best,
        "validation": summarise(hits[best]),
        "test": score_test(splits.test, functools.partial(key_hits, rankings)),
    }


MAUI = Row(run, inputs.identity, prepare, Settings(), seeds={"semeval": 3})

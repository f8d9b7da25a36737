"""Keyphrases of Portuguese news: by `papers`, by a network trained on English, and by YAKE."""

import functools
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float

import glocal_jax
from experiments.corpora.unseen import read_portuguese_news
from experiments.inputs.documents import QUICK_DOCUMENTS, Corpora, opening
from experiments.peers import yake
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems.scoring import score_phrases
from glocal_jax.extraction.selection import Listing, Selection
from glocal_jax.papers.any_language import Evidence, find_phrases, gather_evidence, rank_in
from glocal_jax.papers.candidates import Candidates
from glocal_jax.readers.documents import Document
from glocal_jax.storage.digests import digest
from glocal_jax.text.foreign_tokens import tokenise_in
from glocal_jax.text.stemming import stem
from glocal_jax.text.tokens import Tokens
from glocal_jax.training import TrainConfig, fit

_EACH_CORPUS = 200  # training documents
_HIDDEN, _BATCH = 32, 512
_TRAINING = TrainConfig(learning_rate=0.005, decay=0.8, weight_decay=0.01, epochs=8)

Features = Float[np.ndarray, "candidate feature"]
Rankings = list[list[str]]


def _features(evidence: Evidence) -> Features:
    """Give the evidence on a log scale, and how each count ranks within its document."""
    count_rank = np.searchsorted(np.sort(-evidence.occurrences), -evidence.occurrences)
    return np.log1p(np.stack([*evidence, count_rank], axis=1), dtype=np.float32)


def _labels(document: Document, tokens: Tokens, candidates: Candidates) -> list[bool]:
    first = candidates.start[candidates.bounds[:-1]]
    spans = zip(tokens.starts[first], tokens.ends[first + candidates.length - 1], strict=True)
    gold = {form for forms in document.gold for form in forms}
    return [stem(document.text[start:end]) in gold for start, end in spans]


def _loss(network: nnx.Sequential, batch: tuple[Array, Array], _key: Array) -> tuple[Array, Array]:
    features, labels = batch
    losses = optax.sigmoid_binary_cross_entropy(network(features)[:, 0], labels)
    return losses.sum(), jnp.array(len(labels))


def _trained(documents: Sequence[Document]) -> Callable[[Evidence], np.ndarray]:
    """Train on English documents, which are read as those of any other language are."""
    rows, gold = [], []
    for document in documents:
        tokens = tokenise_in(document.text, "en")
        if len(candidates := find_phrases(tokens, "en")):
            rows.append(_features(gather_evidence(tokens, candidates, "en")))
            gold += _labels(document, tokens, candidates)
    features, labels = np.concatenate(rows), np.array(gold, np.float32)
    size, random = min(_BATCH, len(labels)), np.random.default_rng(0)
    groups = random.permutation(len(labels))[: len(labels) // size * size].reshape(-1, size)

    rngs = nnx.Rngs(0)
    hidden = nnx.Linear(features.shape[1], _HIDDEN, rngs=rngs)
    network = nnx.Sequential(hidden, nnx.relu, nnx.Linear(_HIDDEN, 1, rngs=rngs))
    fit(network, _loss, [(features[at], labels[at]) for at in groups], None, _TRAINING)

    def weigh(evidence: Evidence) -> np.ndarray:
        own = _features(evidence)
        padded = np.pad(own, ((0, -len(own) % _BATCH), (0, 0)))  # so that few shapes compile
        return np.exp(network(padded))[: len(own), 0]

    return weigh


def _network(job: Job, texts: list[str], corpora: Sequence[str]) -> Rankings:
    splits = Corpora.of(job, corpora).splits
    english = [
        document if name == "duc" else opening(document)
        for name in corpora
        for document in splits[name].train[:_EACH_CORPUS]
    ]
    weigh, choose = _trained(english), Selection(15)
    listing = Listing(merge_variants=True, drop_fragments=True)
    found = (choose(rank_in(text, "pt", weigh), "pt", listing) for text in texts)
    return [[phrase.text for phrase in phrases] for phrases in found]


def _papers(_: Job, texts: list[str]) -> Rankings:
    found = glocal_jax.load("papers").extract_many(texts, top=15)
    return [[phrase.text for phrase in phrases] for phrases in found]


def _yake(_: Job, texts: list[str], words: int) -> Rankings:
    return yake(texts, words, "pt")


def _documents(job: Job) -> list[Document]:
    return read_portuguese_news(job.options.data)[: QUICK_DOCUMENTS if job.options.quick else None]


def _row(extract: Callable[[Job, list[str]], Rankings]) -> Row:
    def run(job: Job) -> Result:
        documents = _documents(job)
        job.examples = len(documents)
        found = extract(job, [document.text for document in documents])
        # The first, third and so on were looked at while the weights of `papers` were set.
        held_out = score_phrases(documents[1::2], found[1::2])
        return {"all": score_phrases(documents, found), "held out": held_out}

    return Row(run, lambda job: digest(_documents(job)), _documents, seeds=0)


_ENGLISH = {"news": ("duc",), "four corpora": ("duc", "inspec", "krapivin", "semeval")}
_ROWS = {
    "papers": _row(_papers),
    **{f"network, {n}": _row(functools.partial(_network, corpora=c)) for n, c in _ENGLISH.items()},
    **{f"yake {n}": _row(functools.partial(_yake, words=n)) for n in (1, 2, 3)},
}
_COLUMNS = {"F1@10": ("all", "f1@10"), "held-out half": ("held out", "f1@10")}
TABLES = {"languages": Table("other languages", _ROWS, ["portuguese"], _COLUMNS, label="{row}")}
EXPERIMENT = Experiment("languages", __doc__, TABLES)

if __name__ == "__main__":
    EXPERIMENT.main()

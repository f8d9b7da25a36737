"""One run of the Glocal paper's recipe, or of one of its baselines, on one corpus."""

import itertools
import shutil
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from experiments.inputs.documents import Corpora, score_test, summarise
from experiments.runner.cache import cached, digest, work_folder
from experiments.systems.labellers import SequenceLabeller, node_sequence, with_sequence
from glocal_jax.graphs import Batcher
from glocal_jax.papers.baselines import tfidf_scores, walk_scores
from glocal_jax.papers.cache import Labelled
from glocal_jax.papers.config import Config, RankingConfig, preset
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.ranking import equation_14
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.training import Collection, count_hits, log_likelihood, mean_f1, train
from glocal_jax.training import fit

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "tf.idf": {},
    "TextRank": {},
    "RNN": {},
    "GRU": {},
    "GCN": {"network": {"layer": "gcn"}},
    "GAT": {"network": {"layer": "gat"}},
    "Glocal": {},
    "Glocal, additive": {"network": {"layer": "additive"}},
    "Glocal, normalised": {"network": {"layer": "normalised"}},
    "Glocal, PositionRank": {"graph": {"walk": "positionrank"}},
    "GCN, feature": {"network": {"layer": "gcn", "beta_feature": True}},
    "GAT, feature": {"network": {"layer": "gat", "beta_feature": True}},
    "GCN, scaled": {"network": {"layer": "gcn_beta"}},
}
UNSUPERVISED = ("tf.idf", "TextRank")
EPOCH_CAPS = {"semeval": 200, "krapivin": 10, "schutz": 15}
LABELLER_CAPS = {"semeval": 25, "krapivin": 3, "schutz": 5}
RANKINGS = [
    RankingConfig(*settings)
    for settings in itertools.product((2, 3, 4), (1, 2, 4, 8, 12, 20), (True, False))
]


def configure(corpora: Corpora, corpus: str, variant: str, seed: int) -> Config:
    epochs = (LABELLER_CAPS if variant in ("RNN", "GRU") else EPOCH_CAPS)[corpus]
    training = {"seed": seed, "epochs": 1 if corpora.quick else epochs}
    return preset("paper").updated(**VARIANTS[variant]).updated(training=training)


def run(corpora: Corpora, corpus: str, variant: str, config: Config, test: bool = True) -> dict:
    """Train, choose on validation which sequences Eq. 14 ranks, and only then score the test."""
    names = ("train", "validation", "test") if test else ("train", "validation")
    splits = {name: corpora.analysed(corpus, name, config) for name in names}
    tables = Tables.count(splits["train"])
    result: dict[str, Any] = corpora.describe(config) | {"seed": config.training.seed}

    words: dict[str, list[np.ndarray]] = {}
    if variant not in UNSUPERVISED:
        model = PaperModel(config, tables, corpora.vectors)
        folder = work_folder() / "checkpoints" / digest(corpus, variant, result, corpora.quick)
        if variant in ("RNN", "GRU"):
            history, words = _label(corpora, corpus, variant == "GRU", model, splits, folder)
        else:
            history = train(
                model, [Collection(splits["train"], splits["validation"])], checkpoints=folder
            )
            for name in names[1:]:
                words[name] = list(model.probabilities(model.encoder(a) for a, _ in splits[name]))
        shutil.rmtree(folder)
        result["epochs"] = len(history)

    def scores(split: str, ranking: RankingConfig) -> list[np.ndarray]:
        analyses = [a for a, _ in splits[split]]
        if variant == "tf.idf":
            return [tfidf_scores(a, tables) for a in analyses]
        if variant == "TextRank":
            return [walk_scores(a, ranking) for a in analyses]
        return [equation_14(a, p, ranking) for a, p in zip(analyses, words[split], strict=True)]

    analyses, golds = zip(*splits["validation"], strict=True)
    options = RANKINGS[:1] if variant == "tf.idf" else RANKINGS
    hits = {r: count_hits(analyses, scores("validation", r), golds) for r in options}
    best = max(hits, key=lambda ranking: mean_f1(hits[ranking]))
    result["config"]["ranking"] = vars(best)
    result["validation"] = summarise(hits[best]) | {"mean": mean_f1(hits[best])}
    if test:
        documents = corpora.splits[corpus].test
        result["test"] = score_test(documents, splits["test"], scores("test", best))
        unrestricted = scores("test", RankingConfig(max_words=4, min_count=1, whole_only=False))
        result["test, any sequence"] = score_test(documents, splits["test"], unrestricted)["f1@15"]
    return result


def _label(
    corpora: Corpora,
    corpus: str,
    gated: bool,
    model: PaperModel,
    splits: dict[str, list[Labelled]],
    checkpoints: Any,
) -> tuple[list, dict[str, list[np.ndarray]]]:
    """Train a sequence labeller on the model's features, and give its word probabilities."""
    config = model.config

    def encode(split: str) -> list:
        texts = [document.text for document in getattr(corpora.splits[corpus], split)]
        settings = corpus, split, config.graph, len(texts)
        sequences = cached("sequences", settings, lambda: [node_sequence(t, config) for t in texts])
        return [
            with_sequence(model.encoder(*document, counted=split == "train"), nodes)
            for document, nodes in zip(splits[split], sequences, strict=True)
        ]

    examples = {split: encode(split) for split in splits}
    rngs = nnx.Rngs(config.training.seed)
    network = SequenceLabeller(gated, model.network.vectors[...], config.network.dropout, rngs)
    forward = nnx.jit(lambda network, batch: jax.nn.sigmoid(network(batch)))

    def predict(documents: Sequence) -> list[np.ndarray]:
        real = [
            np.asarray(forward(network, b))[np.asarray(b.words.nodes["real"])]
            for b in Batcher(documents, 8)
        ]
        return np.split(np.concatenate(real), np.cumsum([e.words.n_node[0] for e in documents]))[
            :-1
        ]

    def validate(_: Any) -> float:
        return log_likelihood(predict(examples["validation"]), examples["validation"])

    training = config.training
    batcher = Batcher(examples["train"], training.batch_size, shuffle=True, seed=training.seed)
    history = fit(
        network, SequenceLabeller.loss, batcher.epoch, validate, training, checkpoints=checkpoints
    )
    return history, {split: predict(examples[split]) for split in splits if split != "train"}

"""Train the `papers` model on all five training splits, and its ablations.

train      train seed 0 and save it
score      score a saved model on the test splits, through `extract_many`
ablations  the same recipe with GAT, and with no graph, on three seeds each
unseen     train without a collection, then score that collection's test split
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import glocal_jax
from experiments.inputs.documents import Corpora, score_test, summarise
from experiments.runner.cache import digest, work_folder
from experiments.runner.results import Results, make_parser
from glocal_jax.corpora.keyphrases import CORPORA
from glocal_jax.evaluation.scores import CUTOFFS, count_matches, present_gold
from glocal_jax.papers.baselines import tfidf_scores
from glocal_jax.papers.config import Config, preset
from glocal_jax.papers.model import PaperModel
from glocal_jax.papers.tables import Tables
from glocal_jax.papers.training import Collection, count_hits, coverage, train
from glocal_jax.text.documents import Document
from glocal_jax.text.stemming import stem

# Documents an epoch: all of the small collections, and the large ones in rotation.
PER_EPOCH = {"semeval": None, "krapivin": 500, "schutz": 200, "inspec": 500, "duc": None}
LAYERS = {"Glocal": "glocal", "GAT": "gat", "no graph": "none"}


def trained(corpora: Corpora, config: Config, names: Sequence[str] = tuple(CORPORA)) -> PaperModel:
    """Train on some collections, or pick up a finished or interrupted run of the same settings."""
    config = config.updated(training={"epochs": 1}) if corpora.quick else config
    collections = [
        Collection(
            corpora.analysed(name, "train", config),
            corpora.analysed(name, "validation", config),
            None if corpora.quick else PER_EPOCH[name],
        )
        for name in names
    ]
    tables = Tables.count(document for collection in collections for document in collection.train)
    model = PaperModel(config, tables, corpora.vectors.narrowed(config.network.vector_width))
    folder = work_folder() / "checkpoints" / digest(config, list(names), PER_EPOCH, corpora.quick)
    train(model, collections, checkpoints=folder, report=lambda h: print(h[-1], flush=True))
    return model


def run(corpora: Corpora, config: Config, left_out: Sequence[str] = ()) -> dict[str, Any]:
    model = trained(corpora, config, [name for name in CORPORA if name not in left_out])
    result = corpora.describe(model.config) | {"seed": config.training.seed}
    for name in left_out or CORPORA:
        validation, test = (
            corpora.analysed(name, split, config) for split in ("validation", "test")
        )
        analyses, golds = zip(*validation, strict=True)
        scores = list(model.score([analysis for analysis, _ in test]))
        result[name] = {
            "validation": summarise(count_hits(analyses, model.score(analyses), golds)),
            "test": score_test(corpora.splits[name].test, test, scores),
        }
    return result


def score_phrases(
    documents: Sequence[Document], phrases: Sequence[Sequence[str]]
) -> dict[str, Any]:
    """Score phrases as an extractor spells them: on all gold, on present gold, and by kind."""
    rankings = [list(map(stem, ranking)) for ranking in phrases]

    def against(golds: list) -> dict[str, Any]:
        return summarise({k: count_matches(rankings, golds, k) for k in CUTOFFS})

    result = against([d.gold for d in documents])
    result["present"] = against([present_gold(d.text, d.gold) for d in documents])
    for kind in documents[0].gold_by if len(documents[0].gold_by) > 1 else ():
        result[kind] = against([d.gold_by[kind] for d in documents])
    return result


def score(corpora: Corpora, model: Any, name: str) -> dict[str, Any]:
    documents = corpora.splits[name].test
    found = model.extract_many((document.text for document in documents), top=CUTOFFS[-1])
    result = corpora.describe(model.config) | {"seed": model.config.training.seed}
    result["test"] = score_phrases(documents, [[p.text for p in phrases] for phrases in found])
    analysed = corpora.analysed(name, "test", model.config)
    reached, total = coverage(analysed)
    tfidf = [tfidf_scores(analysis, model.encoder.tables) for analysis, _ in analysed]
    return result | {
        "coverage": 100 * reached / total,
        "tf.idf": score_test(documents, analysed, tfidf),
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("task", choices=("train", "score", "ablations", "unseen"))
    parser.add_argument("--model", help="where to save; for score, default: the shipped model")
    arguments = parser.parse_args()
    corpora, results, config = Corpora(arguments), Results("shipped", arguments), preset("default")
    if arguments.task == "train":
        if not arguments.model or Path(arguments.model).exists():
            parser.error("train needs --model, a folder that does not exist yet")
        trained(corpora, config).save(arguments.model)
    elif arguments.task == "score":
        if arguments.model and not (arguments.out or arguments.quick):
            parser.error(
                "--model needs --out, so that its scores stay apart from the recorded ones"
            )
        model = glocal_jax.load(arguments.model or "papers")
        for name in CORPORA:
            test = results.once(f"shipped/{name}", score, corpora, model, name)["test"]
            print(name, *(test[f"f1@{k}"] for k in CUTOFFS))
    elif arguments.task == "ablations":
        for seed in range(1 if arguments.quick else 3):
            for label, layer in LAYERS.items():
                changed = config.updated(network={"layer": layer}, training={"seed": seed})
                results.once(f"{label}/{seed}", run, corpora, changed)
    else:
        for left_out in (("semeval", "schutz", "duc"), ("krapivin", "inspec")):
            results.once(f"without {' and '.join(left_out)}", run, corpora, config, left_out)


if __name__ == "__main__":
    main()

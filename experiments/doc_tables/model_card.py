"""The tables on the shipped `papers` model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.doc_tables.papers import F1, NAMES, difference
from experiments.doc_tables.register import load, register, seeds
from experiments.runner.summary import spread
from glocal_jax.bench.report.markdown import table

HEADLINE = {
    "semeval": "f1@15",
    "krapivin": "f1@5",
    "schutz": "f1@5",
    "inspec": "f1@10",
    "duc": "f1@10",
}
UNSEEN = {
    "fao30": "agricultural reports",
    "theses100": "theses in many fields",
    "wiki20": "computer science reports",
}


def _shipped_runs() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each test set's label, its usual cut-off and its run. Openings follow their corpus."""
    for corpus, label in NAMES.items():
        run = load("shipped")[f"shipped/{corpus}"]
        yield label, HEADLINE[corpus], run
        if "openings" in run:
            yield f"{label}, openings", "f1@5", run["openings"]


@register
def shipped() -> str:
    rows = []
    for label, key, run in _shipped_runs():
        test = run["test"]
        figures = [test["present"][key], run["tf.idf"][key]]
        cells = [f"**{test[k]:.1f}**" if k == key else f"{test[k]:.1f}" for k in F1]
        cells += [f"{x:.1f}" for x in figures]
        rows.append([label, run["style"], *cells])
    others = ["F1 on present gold", "F1 of tf.idf"]
    return table(["", "style", *map(str.upper, F1), *others], rows)


@register
def styles() -> str:
    rows = [
        [f"{label} {key.upper()}", *(f"{run[k][key]:.1f}" for k in ("default style", "test"))]
        for label, key, run in _shipped_runs()
        if "default style" in run
    ]
    return table(["", "`author`", "`indexer`"], rows)


@register
def least_scores() -> str:
    kept = {label: run["least score"] for label, _, run in _shipped_runs()}
    rows = []
    for label in ("SemEval", "Krapivin, openings", "Inspec"):
        precisions = (f"{own['precision']:.0f}%" for own in kept[label].values())
        rows.append([label, *precisions])
    return table(["precision with `min_score`", *kept["SemEval"]], rows)


@register
def languages() -> str:
    runs = load("languages")
    words = max((1, 2, 3), key=lambda n: runs[f"yake {n}"]["all"]["f1@10"])
    labels = {
        "papers": "`papers`: the formula",
        "network, news": "network, trained on DUC",
        "network, four corpora": "network, trained on four corpora",
        f"yake {words}": f"YAKE at its best ({words} words)",
    }
    rows = [
        [label, *(f"{runs[name][part]['f1@10']:.1f}" for part in ("all", "held out"))]
        for name, label in labels.items()
    ]
    return table(["F1@10", "all 110 texts", "the 55 that set no weight"], rows)


@register
def identification() -> str:
    counts = load("identification")
    rows = [
        [kind, *(f"{100 * own['right'] / own['texts']:.1f}%" for own in of_kind.values())]
        for kind, of_kind in counts.items()
    ]
    return table(["", *counts["sentences"]], rows)


@register
def travel() -> str:
    rows = []
    for name, about in UNSEEN.items():
        result = load("shipped")[f"shipped/{name}"]
        scores = (result[system]["f1@10"] for system in ("test", "no fallback", "tf.idf"))
        rows.append([f"{name}: {about}", *(f"{score:.1f}" for score in scores)])
    return table(["F1@10", "`papers`", "with no fallback", "tf.idf"], rows)


@register
def peers() -> str:
    rows = []
    for name, label in (("yake", "YAKE"), ("keybert", "KeyBERT")):
        run = load("peers")[f"{name}/test"]
        setting = ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in run["setting"].items())
        rows.append(
            [f"{label} {run['version']}", *(f"{run['scores'][k]:.1f}" for k in F1), setting]
        )
    return table(["SemEval", "F1@5", "F1@10", "F1@15", "setting"], rows)


@register
def graph_ablation() -> str:
    def tests(model: str) -> list[dict[str, Any]]:
        return [run["semeval"]["test"] for run in seeds("shipped", model)]

    rows = []
    for model in ("Glocal", "GAT", "no graph", "rich graph"):
        runs = seeds("shipped", model)
        scores = np.array([[run[c]["test"][k] for c, k in HEADLINE.items()] for run in runs])
        lead = "" if model == "Glocal" else difference(tests("Glocal"), tests(model))
        means = (f"{score:.1f}" for score in scores.mean(axis=0))
        rows.append([model, *means, spread(scores.mean(axis=1)), lead])
    columns = [f"{NAMES[corpus]} {key.upper()}" for corpus, key in HEADLINE.items()]
    return table(["", *columns, "mean", "Glocal's lead on SemEval"], rows)


@register
def unseen() -> str:
    runs, rows = load("shipped"), []
    for corpus, key in HEADLINE.items():
        without = runs[f"without {corpus}"][corpus]
        tests = runs["Glocal/0"][corpus], without, without["no fallback"]
        figures = [*(run["test"][key] for run in tests), without["tf.idf"][key]]
        rows.append([f"{NAMES[corpus]} {key.upper()}", *(f"{x:.1f}" for x in figures)])
    return table(["", "trained on it", "left out", "left out, no fallback", "tf.idf"], rows)

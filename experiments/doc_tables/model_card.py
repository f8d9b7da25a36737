"""The tables on the shipped `papers` model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.doc_tables.papers import F1, NAMES, difference
from experiments.doc_tables.register import load, register, seeds
from experiments.runner.summary import spread
from glocal_jax.bench.markdown import table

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
        figures = [test[f"macro {key}"], test["present"][key], run["tf.idf"][key]]
        cells = [f"**{test[k]:.1f}**" if k == key else f"{test[k]:.1f}" for k in F1]
        cells += [*(f"{x:.1f}" for x in figures), f"{run['coverage']:.1f}%"]
        rows.append([label, run["style"], *cells])
    others = ["macro", "present only", "tf.idf", "gold among candidates"]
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
    rows = [
        [label, *(f"{x['precision']:.0f}% of {x['phrases']:.1f}" for x in own.values())]
        for label, own in kept.items()
    ]
    return table(["least score", *kept["SemEval"]], rows)


@register
def travel() -> str:
    rows = []
    for name, about in UNSEEN.items():
        result = load("shipped")[f"shipped/{name}"]
        ours, plain, tfidf = (result[k] for k in ("test", "no fallback", "tf.idf"))
        cells = [f"{run[k]:.1f}" for run in (ours, tfidf) for k in ("f1@5", "f1@10")]
        ratios = [f"{run['f1@10'] / tfidf['f1@10']:.2f}" for run in (ours, plain)]
        rows.append([f"{name}: {about}", *cells, *ratios])
    scores = ["F1@5", "F1@10", "tf.idf F1@5", "tf.idf F1@10"]
    return table(["", *scores, "ratio at 10", "ratio with no fallback"], rows)


@register
def peers() -> str:
    ours = load("shipped")["shipped/semeval"]["test"]
    rows = [["`papers`", *(f"{ours[k]:.1f}" for k in F1), ""]]
    for name, label in (("yake", "YAKE"), ("keybert", "KeyBERT")):
        run = load("peers")[f"{name}/test"]
        setting = ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in run["setting"].items())
        rows.append(
            [f"{label} {run['version']}", *(f"{run['scores'][k]:.1f}" for k in F1), setting]
        )
    return table(["", "F1@5", "F1@10", "F1@15", "setting"], rows)


@register
def graph_ablation() -> str:
    def tests(model: str) -> list[dict[str, Any]]:
        return [run["semeval"]["test"] for run in seeds("shipped", model)]

    rows = []
    for model in ("Glocal", "GAT", "no graph", "rich graph"):
        runs = seeds("shipped", model)
        scores = np.array([[run[c]["test"][k] for c, k in HEADLINE.items()] for run in runs])
        lead = "" if model == "Glocal" else difference(tests("Glocal"), tests(model))
        rows.append([model, *map(spread, scores.T), spread(scores.mean(axis=1)), lead])
    columns = [f"{NAMES[corpus]} {key[2:]}" for corpus, key in HEADLINE.items()]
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

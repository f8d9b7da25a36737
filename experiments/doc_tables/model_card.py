"""The tables on the shipped `papers` model."""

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


@register
def shipped() -> str:
    rows = []
    for corpus, label in NAMES.items():
        run = load("shipped")[f"shipped/{corpus}"]
        test, key = run["test"], HEADLINE[corpus]
        figures = [test[f"macro {key}"], test["present"][key], run["tf.idf"][key]]
        cells = [f"**{test[k]:.1f}**" if k == key else f"{test[k]:.1f}" for k in F1]
        rows.append([label, *cells, *(f"{x:.1f}" for x in figures), f"{run['coverage']:.1f}%"])
    header = [
        "",
        "F1@5",
        "F1@10",
        "F1@15",
        "macro",
        "present only",
        "tf.idf",
        "gold among candidates",
    ]
    return table(header, rows)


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
    for model in ("Glocal", "GAT", "no graph"):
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
        [without] = [r for name, r in runs.items() if name.startswith("without") and corpus in name]
        figures = (
            runs["Glocal/0"][corpus]["test"],
            without[corpus]["test"],
            runs[f"shipped/{corpus}"]["tf.idf"],
        )
        rows.append(
            [f"{NAMES[corpus]} {key.upper()}", *(f"{scores[key]:.1f}" for scores in figures)]
        )
    return table(["", "trained on it", "not trained on it", "tf.idf"], rows)

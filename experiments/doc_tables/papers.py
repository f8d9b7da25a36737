"""The tables on the Glocal paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments import glocal_paper, published
from experiments.doc_tables.register import load, register, seeds
from experiments.evaluation.significance import paired_bootstrap
from experiments.readings import READINGS
from experiments.runner.summary import spread
from glocal_jax.bench.report.markdown import table
from glocal_jax.extraction.scores import Counts

NAMES = {
    "semeval": "SemEval",
    "krapivin": "Krapivin",
    "schutz": "Schutz",
    "inspec": "Inspec",
    "duc": "DUC",
}
F1 = ("f1@5", "f1@10", "f1@15")


def difference(ours: Sequence[dict], theirs: Sequence[dict]) -> str:
    def counts(test: dict[str, Any]) -> Counts:
        return Counts(
            np.array(test["matches@15"]), np.full(len(test["gold"]), 15), np.array(test["gold"])
        )

    d = paired_bootstrap(list(map(counts, ours)), list(map(counts, theirs)))
    return f"{d.mean:+.1f} [{d.low:+.1f}, {d.high:+.1f}], p = {max(d.p, 0.001):.3f}"


def _paper_tests(corpus: str, model: str) -> list[dict[str, Any]]:
    return [run["test"] for run in seeds("glocal_paper", f"{corpus}/{model}")]


@register
def table2() -> str:
    rows = []
    for model in glocal_paper.ROWS:
        cells = []
        for corpus in ("schutz", "krapivin", "semeval"):
            tests = _paper_tests(corpus, model)
            quoted = [f" ({x})" for x in published.TABLE_2[corpus].get(model, ())] or [""] * 3
            cells += [spread([t[k] for t in tests]) + q for k, q in zip(F1, quoted, strict=True)]
        rows.append([model, *cells])
    return table(
        ["System", *(f"{c} {k[2:]}" for c in ("Schutz", "Krapivin", "SemEval") for k in F1)], rows
    )


@register
def table3() -> str:
    rows = []
    for model, figures in published.TABLE_3["semeval"].items():
        tests = _paper_tests("semeval", model)
        ours = [
            spread([t[kind]["f1@15"] for t in tests]) if tests else ""
            for kind in ("author", "reader")
        ]
        rows.append([model, *(f"{a} ({b})".strip() for a, b in zip(ours, figures, strict=True))])
    return table(["System", "authors' gold", "readers' gold"], rows)


@register
def readings() -> str:
    models, rows = ("TextRank", "GCN", "GAT", "Glocal"), []

    def row(corpus: str, name: str, scores: dict[str, list[float]]) -> list[str]:
        order = sorted(models[1:], key=lambda model: -np.mean(scores[model]))
        return [f"{NAMES[corpus]}: {name}", *map(spread, scores.values()), ", ".join(order)]

    for corpus in glocal_paper.THREE:
        runs = {model: seeds("readings", f"{corpus}/{model}") for model in models}
        if all(runs.values()):
            quoted = {model: [published.TABLE_2[corpus][model][2]] for model in models}
            rows.append(row(corpus, "**the paper**", quoted))
            rows += [
                row(corpus, name, {m: [run[name]["f1@15"] for run in runs[m]] for m in models})
                for name in READINGS
            ]
    return table(["F1@15", *models, "best first"], rows)


@register
def ablations() -> str:
    rows, glocal = [], _paper_tests("semeval", "Glocal")
    for model, label in {
        "Glocal": "Glocal, multiplicative (Eq. 13)",
        "Glocal, additive": "Glocal, additive (Eq. 12)",
        "Glocal, normalised": "Glocal, β normalised in the neighbourhood",
        "Glocal, PositionRank": "Glocal, PositionRank as β",
        "GAT": "GAT",
        "GAT, feature": "GAT, TextRank as a feature",
        "GCN": "GCN",
        "GCN, feature": "GCN, TextRank as a feature",
        "GCN, scaled": "GCN, scaled by β",
    }.items():
        runs, tests = seeds("glocal_paper", f"semeval/{model}"), _paper_tests("semeval", model)
        versus = "" if model == "Glocal" else difference(tests, glocal)
        any_sequence = spread([run["test, any sequence"] for run in runs])
        rows.append([label, *(spread([t[k] for t in tests]) for k in F1), versus, any_sequence])
    return table(
        ["Network", "F1@5", "F1@10", "F1@15", "F1@15 against Eq. 13", "F1@15, any sequence"], rows
    )


@register
def lower_half() -> str:
    corpora = ("schutz", "krapivin", "semeval")
    shares = [f"{load('glocal_paper')[f'{c}/lower half']['percent']:.1f}%" for c in corpora]
    return table(
        ["", *map(NAMES.__getitem__, corpora), "the paper"],
        [["gold words in the lower half", *shares, "16%"]],
    )


@register
def citations() -> str:
    rows = []
    for model in ("GCN", "GAT", "Glocal", "Glocal, normalised", "SAGE", "SAGE, sampled"):
        ours = [
            spread([r["accuracy"] for r in seeds("citations", f"{g}/{model}")])
            for g in ("cora", "citeseer")
        ]
        quoted = [f" ({p[model][0]})" if model in p else "" for p in published.CITATIONS.values()]
        rows.append([model, *map(str.__add__, ours, quoted)])
    return table(["Network", "Cora", "Citeseer"], rows)

"""Rewrite the tables in the docs from the recorded results.

A table stands between `<!-- table: name -->` and `<!-- end -->`, where `name` is a function here.
"""

import functools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graph_report
from benchmarks.markdown import table
from experiments import published
from glocal_jax.evaluation.scores import Counts
from glocal_jax.evaluation.significance import paired_bootstrap

ROOT = Path(__file__).parents[1]
NAMES = {
    "semeval": "SemEval",
    "krapivin": "Krapivin",
    "schutz": "Schutz",
    "inspec": "Inspec",
    "duc": "DUC",
}
HEADLINE = {
    "semeval": "f1@15",
    "krapivin": "f1@5",
    "schutz": "f1@5",
    "inspec": "f1@10",
    "duc": "f1@10",
}
F1 = ("f1@5", "f1@10", "f1@15")
PRF = ("precision", "recall", "f1")
TABLES: dict[str, Callable[[], str]] = {}


def _register(function: Callable[[], str]) -> Callable[[], str]:
    TABLES[function.__name__] = function
    return function


@functools.cache
def _load(name: str, folder: str = "experiments") -> dict[str, Any]:
    return json.loads((ROOT / folder / "results" / f"{name}.json").read_text())


def _seeds(file: str, prefix: str) -> list[dict[str, Any]]:
    return [run for name, run in _load(file).items() if name.rpartition("/")[0] == prefix]


def _spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.1f}" + (
        f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    )


def _difference(ours: Sequence[dict], theirs: Sequence[dict]) -> str:
    def counts(test: dict[str, Any]) -> Counts:
        return Counts(
            np.array(test["matches@15"]), np.full(len(test["gold"]), 15), np.array(test["gold"])
        )

    d = paired_bootstrap(list(map(counts, ours)), list(map(counts, theirs)))
    return f"{d.mean:+.1f} [{d.low:+.1f}, {d.high:+.1f}], p = {max(d.p, 0.001):.3f}"


def _paper_tests(corpus: str, model: str) -> list[dict[str, Any]]:
    return [run["test"] for run in _seeds("glocal_paper", f"{corpus}/{model}")]


@_register
def shipped() -> str:
    rows = []
    for corpus, label in NAMES.items():
        run = _load("shipped")[f"shipped/{corpus}"]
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


@_register
def peers() -> str:
    ours = _load("shipped")["shipped/semeval"]["test"]
    rows = [["`papers`", *(f"{ours[k]:.1f}" for k in F1), ""]]
    for name, label in (("yake", "YAKE"), ("keybert", "KeyBERT")):
        run = _load("peers")[f"{name}/test"]
        setting = ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in run["config"].items())
        rows.append(
            [f"{label} {run['version']}", *(f"{run['scores'][k]:.1f}" for k in F1), setting]
        )
    return table(["", "F1@5", "F1@10", "F1@15", "setting"], rows)


@_register
def graph_ablation() -> str:
    def tests(model: str) -> list[dict[str, Any]]:
        return [run["semeval"]["test"] for run in _seeds("shipped", model)]

    rows = []
    for model in ("Glocal", "GAT", "no graph"):
        runs = _seeds("shipped", model)
        scores = np.array([[run[c]["test"][k] for c, k in HEADLINE.items()] for run in runs])
        lead = "" if model == "Glocal" else _difference(tests("Glocal"), tests(model))
        rows.append([model, *map(_spread, scores.T), _spread(scores.mean(axis=1)), lead])
    columns = [f"{NAMES[corpus]} {key[2:]}" for corpus, key in HEADLINE.items()]
    return table(["", *columns, "mean", "Glocal's lead on SemEval"], rows)


@_register
def unseen() -> str:
    runs, rows = _load("shipped"), []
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


@_register
def table2() -> str:
    rows = []
    for model, figures in published.TABLE_2.items():
        cells = []
        for number, corpus in enumerate(("schutz", "krapivin", "semeval")):
            tests = _paper_tests(corpus, model)
            for key, quoted in zip(F1, figures[3 * number :], strict=False):
                cells.append(
                    f"{_spread([t[key] for t in tests]) if tests else ''} ({quoted})".strip()
                )
        rows.append([model, *cells])
    return table(
        ["", *(f"{c} {k[2:]}" for c in ("Schutz", "Krapivin", "SemEval") for k in F1)], rows
    )


@_register
def table3() -> str:
    rows = []
    for model, figures in published.TABLE_3.items():
        tests = _paper_tests("semeval", model)
        ours = [
            _spread([t[kind]["f1@15"] for t in tests]) if tests else ""
            for kind in ("author", "reader")
        ]
        rows.append([model, *(f"{a} ({b})".strip() for a, b in zip(ours, figures, strict=True))])
    return table(["", "author", "reader"], rows)


@_register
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
        runs, tests = _seeds("glocal_paper", f"semeval/{model}"), _paper_tests("semeval", model)
        versus = "" if model == "Glocal" else _difference(tests, glocal)
        any_sequence = _spread([run["test, any sequence"] for run in runs])
        rows.append([label, *(_spread([t[k] for t in tests]) for k in F1), versus, any_sequence])
    return table(
        ["", "F1@5", "F1@10", "F1@15", "F1@15 against Eq. 13", "F1@15, any sequence"], rows
    )


@_register
def lower_half() -> str:
    corpora = ("schutz", "krapivin", "semeval")
    shares = [f"{_load('glocal_paper')[f'{c}/lower half']['percent']:.1f}%" for c in corpora]
    return table(
        ["", *map(NAMES.__getitem__, corpora), "the paper"],
        [["gold words in the lower half", *shares, "16%"]],
    )


@_register
def tuning() -> str:
    runs = _load("tune_paper")
    fields = [setting.partition("=")[0] for setting in next(iter(runs)).split(", ")]
    rows = [
        [*(s.partition("=")[2] for s in name.split(", ")), f"{run['validation']['mean']:.1f}"]
        for name, run in runs.items()
    ]
    return table([*(f"`{field}`" for field in fields), "validation"], rows)


@_register
def citations() -> str:
    rows = []
    for model in ("GCN", "GAT", "Glocal", "Glocal, normalised"):
        ours = [
            _spread([r["accuracy"] for r in _seeds("citations", f"{g}/{model}")])
            for g in ("cora", "citeseer")
        ]
        quoted = [f" ({x})" for x in published.CITATIONS.get(model, ())] or ["", ""]
        rows.append([model, *map(str.__add__, ours, quoted)])
    return table(["", "Cora", "Citeseer"], rows)


@_register
def graph_speed() -> str:
    return graph_report.main_table(_load("graphs", "benchmarks")["cases"]["main"])


@_register
def graph_sweep() -> str:
    return graph_report.sweep_table(_load("graphs", "benchmarks"))


@_register
def sequence_speed() -> str:
    return _load("sequences", "benchmarks")["table"]


@_register
def extraction_speed() -> str:
    return _load("extraction", "benchmarks")["table"]


@_register
def shipped_posts() -> str:
    labels = {
        "general": "General-Twitter, test bucket",
        "tweeteval": "TweetEval's validation hashtags",
    }
    runs = _load("shipped_posts")
    rows = [
        [label, f"{runs[name]['posts']:,}", *(f"{runs[name][k]:.1f}" for k in PRF)]
        for name, label in labels.items()
    ]
    return table(["", "posts", "P", "R", "F1"], rows)


@_register
def attention_table2() -> str:
    rows = []
    for model, (daily, election) in published.ATTENTION_TABLE_2.items():
        runs = [
            _seeds("attention_paper", f"{corpus}/{model}") for corpus in ("election", "general")
        ]
        ours = [_spread([run["f1"] for run in own]) if own else "not run" for own in runs]
        rows.append([model, ours[0], election, ours[1], daily])
    return table(
        ["", "Election-Trec", "the paper", "General-Twitter", "the paper, on Daily-Life"], rows
    )


@_register
def attention_table5() -> str:
    rows = []
    for (model, n), (daily, election) in published.ATTENTION_TABLE_5.items():
        runs = [
            _load("attention_paper")[f"{corpus}/{model}"][str(n)]
            for corpus in ("election", "general")
        ]
        ours = [" / ".join(f"{run[k]:.1f}" for k in PRF) for run in runs]
        rows.append([f"{model}, {n} words", ours[0], election, ours[1], daily])
    return table(
        [
            "P / R / F1",
            "Election-Trec",
            "the paper's F1",
            "General-Twitter",
            "the paper's F1, on Daily-Life",
        ],
        rows,
    )


def rewritten(page: str) -> str:
    def fill(block: re.Match[str]) -> str:
        return f"<!-- table: {block[1]} -->\n{TABLES[block[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in (ROOT / "docs").glob("*.md"):
        path.write_text(rewritten(path.read_text(encoding="utf-8")), encoding="utf-8")

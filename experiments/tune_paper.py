"""Choose what the Glocal paper leaves open, on validation papers. No test is scored.

One pass of coordinate search: each option replaces the current value if it scores higher.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments.corpora.keyphrases import CORPORA
from experiments.inputs.documents import vectors_flag
from experiments.runner import Experiment, Job, Result, Row, Table
from experiments.systems import word_models

# The first value of each is the starting point.
OPEN: dict[tuple[str, str], tuple[Any, ...]] = {
    ("network", "attention_dropout"): (0.5, 0.0),
    ("graph", "scale"): ("mean", "length", "sum"),
    ("graph", "filtered"): (True, False),
    ("graph", "window"): (2, 4),
    ("graph", "weighted"): (True, False),
    ("training", "batch_size"): (16, 4),
}
_START = {setting: values[0] for setting, values in OPEN.items()}


def _validated(job: Job) -> Result:
    return word_models.validated(job, word_models.graph_network)[2]


def _row(choice: Mapping[tuple[str, str], Any]) -> tuple[str, Row]:
    row = dataclasses.replace(word_models.GLOCAL, run=_validated, seeds=1)
    for (section, field), value in choice.items():
        row = row.but(**{section: {field: value}})
    return ", ".join(f"{field}={value}" for (_, field), value in choice.items()), row


def _next_rows(found: Mapping[str, Sequence[Result]]) -> dict[str, Row]:
    def score(choice: Mapping[tuple[str, str], Any]) -> float:
        return float(np.mean([run["validation"]["mean"] for run in found[_row(choice)[0]]]))

    best = _START
    for setting, values in OPEN.items():
        choices = [best | {setting: value} for value in values]
        if untried := {name: row for name, row in map(_row, choices) if name not in found}:
            return untried
        best = max(choices, key=score)
    print(f"chosen: {_row(best)[0]}")
    return {}


TABLES = {
    "search": Table(
        "the mean of F1@5, 10 and 15",
        dict([_row(_START)]),
        ["semeval"],
        {"validation": ("validation", "mean")},
        label="{row}",
        then=_next_rows,
    )
}
EXPERIMENT = Experiment("tune_paper", __doc__, TABLES, [vectors_flag], list(CORPORA))

if __name__ == "__main__":
    EXPERIMENT.main()

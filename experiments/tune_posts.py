"""Choose the post tagger's settings on validation posts. No test is scored."""

import dataclasses
from typing import Any

from experiments.inputs.documents import vectors_flag
from experiments.runner import Experiment, Row, Table
from experiments.systems import taggers

_PAPER = dataclasses.replace(taggers.PAPER, run=taggers.validated, seeds=1)
_SHIPPED = dataclasses.replace(taggers.SHIPPED, run=taggers.validated)


def _study(name: str, about: str, corpus: str, start: Row, *candidates: dict[str, Any]) -> Table:
    """Name each candidate by its differences from `start`."""
    rows = {}
    for changes in candidates:
        by_section = {
            section: {field: value for field, value in changes.items() if hasattr(values, field)}
            for section, values in vars(start.config).items()
        }
        rows[", ".join(f"{k}={v}" for k, v in changes.items())] = start.but(**by_section)
    return Table(about, rows, [corpus], taggers.PRF, label=name + "/{row}")


TABLES = {
    "small": _study(
        "small",
        "the `paper` preset on as many posts as a fold of Election-Trec trains on",
        "general",
        _PAPER.but(data={"posts": 2100}),
        {"batch_size": 16, "learning_rate": 0.003},
        {"batch_size": 16, "learning_rate": 0.003, "joint": True},
        {"batch_size": 16, "learning_rate": 0.001, "joint": True},
        {"batch_size": 16, "learning_rate": 0.003, "prior_bias": False},
        {"batch_size": 16, "learning_rate": 0.001, "prior_bias": False},
        {"batch_size": 16, "learning_rate": 0.003, "gaze_loss": "normalised", "prior_bias": False},
        {"batch_size": 64, "learning_rate": 0.003, "prior_bias": False},
    ),
    "paper": _study(
        "paper",
        "the `paper` preset on all the training posts",
        "general",
        _PAPER,
        {"learning_rate": 0.003},
        {"learning_rate": 0.003, "prior_bias": False},
        {"learning_rate": 0.001, "prior_bias": False},
    ),
    "stall": _study(
        "stall",
        "HA-BiLSTM (joint) on Election-Trec's fold 3, by where its attention starts",
        "election",
        _PAPER.but(tagger={"joint": True}, training={"seed": 3}),
        {"prior_attention": True},
        {"prior_attention": False},
    ),
    "default": _study(
        "default",
        "the `default` preset, on the shipped model's training posts",
        "general",
        _SHIPPED,
        {"word_dropout": 0.4},
        {"word_dropout": 0.2},
        {"phrase_table": False},
    ),
}
EXPERIMENT = Experiment("tune_posts", __doc__, TABLES, [vectors_flag])

if __name__ == "__main__":
    EXPERIMENT.main()

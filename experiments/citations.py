"""GCN, GAT and Glocal on Cora and Citeseer, with the GCN and GAT papers' settings.

An epoch is 10 steps on the whole graph.
"""

import argparse
import dataclasses

from experiments import published
from experiments.runner import Experiment, Table
from experiments.systems.node_classifiers import GAT

# The papers use 5e-4. For attention on Citeseer, more is better on validation.
_ATTENTION = dataclasses.replace(GAT, by_corpus={"citeseer": {"training": {"l2": 1.5e-3}}})
ROWS = {
    "GCN": GAT.but(
        network={"layer": "gcn", "heads": 1, "width": 16, "dropout": 0.5},
        training={"learning_rate": 0.01, "epochs": 20},
    ),
    "GAT": _ATTENTION,
    "Glocal": _ATTENTION.but(network={"layer": "glocal"}),
    "Glocal, normalised": _ATTENTION.but(network={"layer": "normalised"}),
}


def _vmap_flag(parser: argparse.ArgumentParser) -> None:
    about = "train a row's seeds in one step; default: on a GPU or TPU"
    parser.add_argument("--vmap", action=argparse.BooleanOptionalAction, help=about)


_ACCURACY = {"accuracy": ("accuracy",)}
TABLES = {"accuracy": Table("test", ROWS, ("cora", "citeseer"), _ACCURACY, published.CITATIONS)}
EXPERIMENT = Experiment("citations", __doc__, TABLES, [_vmap_flag])

if __name__ == "__main__":
    EXPERIMENT.main()

"""GCN, GAT, Glocal and SAGE on Cora and Citeseer.

An epoch is 10 steps on the whole graph, or for sampled SAGE one pass over the training nodes.
"""

import argparse
import dataclasses

from experiments import published
from experiments.runner import Experiment, Table
from experiments.systems.node_classifiers import GAT
from experiments.systems.sage import SAGE, SAMPLED_SAGE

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
    "SAGE": SAGE,
    "SAGE, sampled": SAMPLED_SAGE,
}


def _vmap_flag(parser: argparse.ArgumentParser) -> None:
    about = "train a row's seeds in one step; default: on a GPU or TPU"
    parser.add_argument("--vmap", action=argparse.BooleanOptionalAction, help=about)


_ACCURACY = {"accuracy": ("accuracy",)}
TABLES = {"accuracy": Table("test", ROWS, ("cora", "citeseer"), _ACCURACY, published.CITATIONS)}
EXPERIMENT = Experiment("citations", __doc__, TABLES, [_vmap_flag])

if __name__ == "__main__":
    EXPERIMENT.main()

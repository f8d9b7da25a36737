"""The graphs as every system is given them: with the case's features, and without loops."""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.graphs import Dataset
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.graphs.data.examples import parts_of
from glocal_jax.graphs.fields import edge_ends

_LARGEST = 16  # features beyond it are scaled down: rounding would tell the systems apart


class FeatureError(ValueError):
    """The data's own features cannot be used."""


def own_features(tree: Any) -> np.ndarray | None:
    """Give a graph's `nodes` or `edges` features as a matrix, if it has any."""
    features = tree.get("features") if isinstance(tree, Mapping) else tree
    if not isinstance(features, np.ndarray) or not (
        width := np.prod(features.shape[1:], dtype=int)
    ):
        return None
    return features.reshape(len(features), width)


def workload(examples: Iterable[Any], case: Case) -> Dataset:
    """Keep what the case's network reads. Features of another width give way to seeded ones.

    Loops are dropped, since each system gives each node one in its own way.
    """
    random = np.random.default_rng(0)

    def features(tree: Any, rows: int, width: int, name: str) -> np.ndarray:
        own = own_features(tree)
        if own is None or own.shape[1] != width:
            return random.standard_normal((rows, width), np.float32)
        return _usable(own, name)

    def prepared(number: int, example: Any) -> GraphsTuple:
        graph = parts_of(example)[0]
        n_node, (senders, receivers) = int(graph.n_node.sum()), edge_ends(graph)
        kept, edges = senders != receivers, None
        nodes = features(graph.nodes, n_node, case.inputs, f"graph {number}, node")
        if case.edge_features:
            rows = features(graph.edges, len(kept), case.edge_features, f"graph {number}, edge")
            edges = {"features": rows[kept]}
        return make_graph(n_node, senders[kept], receivers[kept], {"features": nodes}, edges)

    return Dataset(itertools.starmap(prepared, enumerate(examples)))


def _usable(features: np.ndarray, name: str) -> np.ndarray:
    """Give features in float32 and of a usual size. Their values do not change the work."""
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise FeatureError(
            f"{name} {finite.argmin()} has a feature that is NaN or infinite, so outputs cannot "
            "be compared; mend it, or time seeded features of another width"
        )
    largest = max(float(features.max(initial=0)), -float(features.min(initial=0)))
    return (features / largest if largest > _LARGEST else features).astype(np.float32)


def load(folder: Path) -> Dataset[GraphsTuple]:
    """Open a workload that this run has saved."""
    return Dataset.load(folder, verify=False)


def first_batch(graphs: Iterable[GraphsTuple], case: Case) -> list[GraphsTuple]:
    return list(itertools.islice(itertools.cycle(graphs), case.batch_size))


def for_peers(graph: GraphsTuple, loops: bool) -> GraphsTuple:
    """Do the peers' preparation for them: add loops if asked, and sort the edges by receiver.

    A loop's features are the mean of those of its node's other edges.
    """
    n_node = int(graph.n_node.sum())
    added = np.arange(n_node if loops else 0)
    senders, receivers = (np.append(ends, added) for ends in edge_ends(graph))
    order, edges = np.lexsort((senders, receivers)), None
    if graph.edges is not None:
        own = graph.edges["features"]
        sums = np.zeros((n_node, own.shape[1]), np.float32)
        np.add.at(sums, graph.receivers, own)
        means = sums / np.bincount(graph.receivers, minlength=n_node).clip(1)[:, None]
        edges = {"features": np.concatenate([own, means[added]], dtype=np.float32)[order]}
    return make_graph(n_node, senders[order], receivers[order], graph.nodes, edges)

"""Graphs whose nodes are to be classified: the citation graphs, or a user's own."""

from collections.abc import Mapping

import numpy as np
from jraph import GraphsTuple

from experiments.corpora.planetoid import load_planetoid
from experiments.runner import Job
from experiments.runner.execution import say
from glocal_jax.errors import InputError
from glocal_jax.graphs import Dataset, textrank
from glocal_jax.storage.digests import content_digest

CITATIONS = ("cora", "citeseer")
_MASKS = {"train": "train_mask", "validation": "val_mask", "test": "test_mask"}  # to PyG's names
_READING = 2  # raise it when the same files are read otherwise, so that no old result is reused

Nodes = Mapping[str, np.ndarray]


def node_task(job: Job) -> GraphsTuple:
    if job.corpus in CITATIONS:
        return load_planetoid(job.corpus, job.options.data)
    return own_graph(job.corpus)


def identity(job: Job) -> object:
    if job.corpus in CITATIONS:  # their files' checksums are fixed
        return job.corpus
    return content_digest(job.corpus), _READING


def own_graph(path: str) -> GraphsTuple:
    """Read a saved `Dataset` of one graph. Without "beta" it is given TextRank's."""
    dataset: Dataset = Dataset.load(path)
    graph = dataset[0] if len(dataset) == 1 else None
    if not (isinstance(graph, GraphsTuple) and _has_fields(graph.nodes)):
        raise InputError(
            f"{path}: expected one graph whose nodes hold features, label, and the masks "
            f"{', '.join(_MASKS)} or PyG's {', '.join(_MASKS.values())}"
        )
    try:
        masks = _masks(graph.nodes)
        nodes = {
            "features": _features(graph.nodes),
            "label": _labels(graph.nodes, np.any(list(masks.values()), axis=0)),
            "beta": _beta(graph),
        }
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    for split in ("train", "test"):
        if n_shared := np.sum(masks["validation"] & masks[split]):
            say(f"{path}: {n_shared} validation nodes are in {split} too, which flatters scores")
    return graph._replace(nodes=nodes | masks)


def _has_fields(nodes: object) -> bool:
    if not isinstance(nodes, dict):
        return False
    has_masks = all(ours in nodes or theirs in nodes for ours, theirs in _MASKS.items())
    return has_masks and {"features", "label"} <= nodes.keys()


def _column(nodes: Nodes, name: str) -> np.ndarray:
    array = np.asarray(nodes[name])
    if array.size != len(array):
        raise ValueError(f"{name} has shape {array.shape}, and must have one value for each node")
    return array.ravel()


def _masks(nodes: Nodes) -> dict[str, np.ndarray]:
    masks = {}
    for split, pyg_name in _MASKS.items():
        mask = _column(nodes, split if split in nodes else pyg_name)
        if not np.isin(mask, (0, 1)).all():
            raise ValueError(f"the mask of {split} must be true or false for each node")
        if not mask.any():
            raise ValueError(f"no node is marked as {split}")
        masks[split] = mask.astype(bool)
    if (both := masks["train"] & masks["test"]).any():
        raise ValueError(f"node {both.argmax()} is marked as both train and test")
    return masks


def _labels(nodes: Nodes, is_marked: np.ndarray) -> np.ndarray:
    """Number the classes from 0. A node in no split may have any label, such as -1 or NaN."""
    given = _column(nodes, "label")[is_marked]
    is_class = np.isfinite(given) & (given >= 0) & (given == np.floor(given.astype(float)))
    if not is_class.all():
        raise ValueError(f"a label must be a whole number from 0, not {given[~is_class][0]}")
    classes, numbers = np.unique(given, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("all its nodes have the same label")
    labels = np.zeros(len(is_marked), np.int32)
    labels[is_marked] = numbers
    return labels


def _features(nodes: Nodes) -> np.ndarray:
    features = np.asarray(nodes["features"], np.float32)
    if not np.isfinite(features).all():
        raise ValueError("its features hold NaN or infinity")
    return features.reshape(len(features), -1)


def _beta(graph: GraphsTuple) -> np.ndarray:
    beta = _column(graph.nodes, "beta") if "beta" in graph.nodes else np.asarray(textrank(graph))
    if not np.isfinite(beta).all():
        raise ValueError("its beta holds NaN or infinity")
    return beta

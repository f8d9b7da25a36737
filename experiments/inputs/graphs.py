"""Graphs whose nodes are to be classified: the citation graphs, or a user's own."""

from jraph import GraphsTuple

from experiments.runner import Job
from experiments.runner.cache import content_digest
from glocal_jax.corpora.planetoid import load_planetoid
from glocal_jax.errors import InputError
from glocal_jax.graphs import Dataset, textrank

CITATIONS = ("cora", "citeseer")
_FIELDS = ("features", "label", "train", "validation", "test")


def node_task(job: Job) -> GraphsTuple:
    """A path is a saved `Dataset` of one graph. Without "beta" it is given TextRank's."""
    if job.corpus in CITATIONS:
        return load_planetoid(job.corpus, job.options.data)
    dataset = Dataset.load(job.corpus)
    graph = dataset[0] if len(dataset) == 1 else None
    nodes = getattr(graph, "nodes", None)
    if graph is None or not isinstance(nodes, dict) or not nodes.keys() >= set(_FIELDS):
        raise InputError(f"{job.corpus}: expected one graph whose nodes hold {', '.join(_FIELDS)}")
    masks = {split: nodes[split].astype(bool) for split in _FIELDS[2:]}
    if empty := [split for split, mask in masks.items() if not mask.any()]:
        raise InputError(f"{job.corpus}: no node is marked as {empty[0]}")
    beta = nodes["beta"] if "beta" in nodes else textrank(graph)
    return graph._replace(nodes=nodes | masks | {"beta": beta})


def identity(job: Job) -> object:
    if job.corpus in CITATIONS:  # their files' checksums are fixed
        return job.corpus
    return content_digest(job.corpus)

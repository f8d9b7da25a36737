"""Graphs whose nodes are to be classified."""

from jraph import GraphsTuple

from experiments.runner import Job
from experiments.runner.cache import digest
from glocal_jax.corpora.planetoid import load_planetoid


def node_task(job: Job) -> GraphsTuple:
    return load_planetoid(job.corpus, job.options.data)


def identity(job: Job) -> object:
    return digest(job.corpus)

"""The graph that is sampled, its seeds, and a graph on which all samplers must agree."""

from collections.abc import Iterator

import numpy as np
from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.graphs.convert.edge_lists import make_graph

SAMPLED_NODES = 300_000
_CHECKED_NODES, _CHECKED_SEEDS = 500, 32


def graph_to_sample(n_node: int = SAMPLED_NODES) -> Iterator[GraphsTuple]:
    """Give one graph in which a node hears from 24 others on average, all equally likely."""
    random = np.random.default_rng(0)
    receivers = np.arange(n_node, dtype=np.int32).repeat(random.poisson(24, n_node))
    yield make_graph(
        n_node, random.integers(n_node, size=len(receivers), dtype=np.int32), receivers
    )


def seed_nodes(graph: GraphsTuple, case: Case) -> np.ndarray:
    """Choose the nodes that a sampled epoch trains on."""
    return np.random.default_rng(0).permutation(int(graph.n_node.sum()))[: case.seeds]


def fully_sampled(case: Case) -> tuple[GraphsTuple, np.ndarray]:
    """Give a small graph in which no degree is above a fan-out, and some seeds in it."""
    random, n_node = np.random.default_rng(0), _CHECKED_NODES
    receivers = np.arange(n_node).repeat(random.integers(min(case.fanouts) + 1, size=n_node))
    senders = random.integers(n_node, size=len(receivers))
    nodes = {"features": random.standard_normal((n_node, case.inputs), np.float32)}
    return make_graph(n_node, senders, receivers, nodes), np.arange(_CHECKED_SEEDS)

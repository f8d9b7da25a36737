"""The cases of an interaction network: messages alone, or a block that updates its edges."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs.workload import GraphWorkload
from glocal_jax.bench.workloads.interaction.systems import systems_for
from glocal_jax.bench.workloads.systems import Backends, Systems
from glocal_jax.bench.workloads.workload import ChoiceError
from glocal_jax.graphs.convert.edge_lists import make_graph

_MEASURES = ("forward", "gradient")
MESSAGES = Case(
    "interaction",
    inputs=128,
    heads=1,
    width=128,
    depth=1,
    batch_size=1,
    dropout=0,
    measures=_MEASURES,
)
_DEGREE = 6


def mesh_graph(n_node: int = 8000) -> Iterator[GraphsTuple]:
    """Give one graph with a mesh's six edges a node, between random pairs of distinct nodes."""
    random, n_edge = np.random.default_rng(0), _DEGREE * n_node
    receivers = random.integers(n_node, size=n_edge)
    senders = (receivers + random.integers(1, max(n_node, 2), size=n_edge)) % n_node
    yield make_graph(n_node, senders, receivers)


class InteractionWorkload(GraphWorkload):
    """With edge features, the block reads them and gives new ones."""

    layers = (MESSAGES.layer,)
    measures = quick_measures = _MEASURES

    def case(self, usual: Case, chosen: Mapping[str, Any]) -> Case:
        case = dataclasses.replace(MESSAGES, inputs=usual.inputs, batch_size=usual.batch_size)
        case = dataclasses.replace(case, **chosen)
        if case.depth != 1 or case.dropout or case.precision == "bfloat16":
            raise ChoiceError("interaction is timed as one layer in float32, with no dropout")
        return case

    def name(self, case: Case) -> str:
        edges = f", updating {case.edge_features} edge features" if case.edge_features else ""
        return f"interaction network of {case.outputs}{edges}"

    def systems(self, case: Case, backends: Backends) -> Systems:
        return systems_for(backends.graph)

"""The cases of training on sampled neighbourhoods of one graph."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from glocal_jax.bench.workloads.cases import PASSES, Case
from glocal_jax.bench.workloads.graphs.workload import GraphWorkload, nodes_and_edges
from glocal_jax.bench.workloads.sampling.systems import PYG_LIB, systems_for
from glocal_jax.bench.workloads.systems import Backends, Systems
from glocal_jax.bench.workloads.workload import (
    QUICK_BATCHES,
    ChoiceError,
    Description,
    Graphs,
    Task,
)
from glocal_jax.graphs.data.examples import parts_of

SAMPLED = Case(
    "sage",
    inputs=100,
    heads=1,
    width=128,
    batch_size=1024,
    dropout=0,
    fanouts=(15, 10),
    seeds=30 * 1024,
    measures=("epoch",),
)
_NO_PYG_LIB = (
    "PyG's NeighborLoader needs pyg-lib, so it is left out; to add it: "
    "conda install -c conda-forge pyg-lib, or pip install pyg-lib from PyG's own wheels"
)


class SamplingWorkload(GraphWorkload):
    layers = ("sage", "gin", "transformer")  # they add no loops, which sampling would alter
    measures = PASSES

    def case(self, usual: Case, chosen: Mapping[str, Any]) -> Case:
        case = dataclasses.replace(usual, **chosen)
        if case.layer not in self.layers or case.edge_features:
            raise ChoiceError(f"sampling is timed for {', '.join(self.layers)}, on plain edges")
        if chosen.get("depth", len(case.fanouts)) != len(case.fanouts):
            raise ChoiceError("--fanouts needs one number for each layer of --depth")
        return dataclasses.replace(case, depth=len(case.fanouts))

    def name(self, case: Case) -> str:
        return f"{super().name(case)}, fan-outs {' '.join(map(str, case.fanouts))}"

    def task(self, case: Case, graphs: Graphs, quick: bool) -> Task:
        if len(graphs.listed) != 1:
            raise ChoiceError("--fanouts samples one graph, and these are several")
        n_node = int(parts_of(graphs.listed[0])[0].n_node.sum())
        seeds, note = min(case.seeds, n_node), ""
        if quick and seeds > (most := QUICK_BATCHES * case.batch_size):
            seeds, note = most, f"--quick takes {most:,} of {seeds:,} seeds"
        return Task(dataclasses.replace(case, seeds=seeds), graphs.source, graphs, note=note)

    def timed_graphs(self, case: Case) -> int:
        return 1

    def in_words(self, description: Description) -> str:
        graph = f"a graph ({description['graphs']}) of {nodes_and_edges(description)}"
        return f"{description['seeds']:,} seeds in {graph}"

    def systems(self, case: Case, backends: Backends) -> Systems:
        return systems_for(backends.graph)

    def advice(self, extensions: Sequence[str]) -> list[str]:
        return [] if PYG_LIB in extensions else [_NO_PYG_LIB]

"""The cases of a network of graph layers on batches of graphs."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from glocal_jax.bench.workloads.cases import MEASURES, PASSES, Case
from glocal_jax.bench.workloads.graphs import examples
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.graphs.systems import systems_for
from glocal_jax.bench.workloads.systems import Backends, Systems
from glocal_jax.bench.workloads.workload import ChoiceError, Description, Graphs, Task, Workload
from glocal_jax.errors import InputError


class GraphWorkload(Workload):
    layers = tuple(LAYERS)
    measures: tuple[str, ...] = MEASURES
    quick_measures: tuple[str, ...] = ("forward", "step", "epoch")

    def case(self, usual: Case, chosen: Mapping[str, Any]) -> Case:
        case = dataclasses.replace(usual, **chosen)
        if case.edge_features and not LAYERS[case.layer].attends:
            raise ChoiceError(f"{case.layer} takes no edge features")
        return case

    def name(self, case: Case) -> str:
        edge_features = f", {case.edge_features} edge features" if case.edge_features else ""
        return f"{case.layer} {case.heads} x {case.width}{edge_features}"

    def task(self, case: Case, graphs: Graphs, quick: bool) -> Task:
        return Task(case, graphs.source, graphs, note=graphs.note)

    def save(self, task: Task, folder: Path) -> None:
        graphs = task.examples()
        if not set(PASSES) & set(task.case.measures):
            graphs = examples.first_batch(graphs, task.case)
        try:
            examples.workload(graphs, task.case).save(folder)
        except examples.FeatureError as error:
            raise InputError(f"{task.source}: {error}") from error

    def timed_graphs(self, case: Case) -> int:
        """Count the graphs whose nodes and edges the heading gives."""
        return case.batch_size

    def sizes(self, task: Task, folder: Path) -> Description:
        sizes = examples.load(folder).packed.sizes[:, 0]
        timed = np.arange(self.timed_graphs(task.case)) % len(sizes)
        n_node, n_edge, _ = sizes[timed].sum(axis=0).tolist()
        return {"graphs": task.source, "n_graph": len(sizes), "n_node": n_node, "n_edge": n_edge}

    def in_words(self, description: Description) -> str:
        graphs = "1 graph" if description["n_graph"] == 1 else f"{description['n_graph']:,} graphs"
        sizes = nodes_and_edges(description)
        return f"{graphs} ({description['graphs']}), {sizes} in the timed batch"

    def systems(self, case: Case, backends: Backends) -> Systems:
        return systems_for(case, backends.graph)


def nodes_and_edges(description: Description) -> str:
    return f"{description['n_node']:,} nodes and {description['n_edge']:,} edges"

"""The graph and the weights of an interaction network, the same for every system."""

from pathlib import Path

import jraph
import numpy as np
from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case, weight
from glocal_jax.bench.workloads.graphs.examples import first_batch, for_peers, load


def timed_graph(case: Case, folder: Path, sort: bool) -> GraphsTuple:
    """Join the case's first batch into one graph, with no padding. Its features are arrays.

    With `sort`, its edges are sorted by receiver, as the peers get them.
    """
    graph = jraph.batch_np(first_batch(load(folder), case))
    if sort:
        graph = for_peers(graph, loops=False)
    edges = graph.edges["features"] if case.edge_features else None
    return graph._replace(nodes=graph.nodes["features"], edges=edges)


def weights(case: Case) -> dict[str, np.ndarray]:
    """Give the two MLPs' parameters, by the names that `nn.InteractionNetwork` has for them."""
    inputs = {
        "edge_hidden": case.edge_features + 2 * case.inputs,
        "edge_output": case.outputs,
        "node_hidden": case.inputs + case.outputs,
        "node_output": case.outputs,
    }
    shapes: dict[str, tuple[int, ...]] = {}
    for name, width in inputs.items():
        shapes |= {f"{name}_kernel": (width, case.outputs), f"{name}_bias": (case.outputs,)}
    return {name: weight(name, shape) for name, shape in shapes.items()}

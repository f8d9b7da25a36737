"""Run an interaction network in JAX: ours, jraph's, and the dense products alone."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array
from jraph import GraphsTuple

from glocal_jax import graphs, ops
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.interaction.examples import timed_graph, weights
from glocal_jax.bench.workloads.on_jax import JaxRunner
from glocal_jax.bench.workloads.runners import Call, summed_over_nodes
from glocal_jax.nn import functional as F

Params = dict[str, Array]
Features = tuple[Array, Array | None]  # of the nodes, and of the edges if the block updates them


class OurRunner(JaxRunner):
    sorted_edges = False

    def __init__(self, case: Case, folder: Path, backend: ops.Backend = "auto") -> None:
        super().__init__()
        self.case, self.backend = case, backend
        self.params = jax.device_put(weights(case))
        self.graph = jax.device_put(timed_graph(case, folder, self.sorted_edges))

    def block(self, params: Params, graph: GraphsTuple) -> Features:
        edges = graphs.Edges(graph.senders, graph.receivers, len(graph.nodes))
        updates: Any = bool(self.case.edge_features)
        out: Any = F.interaction_network(
            params, graph.nodes, edges, graph.edges, update_edges=updates, backend=self.backend
        )
        return out if updates else (out, None)

    def forward(self) -> Call:
        return self.call(self.block, self.params, self.graph)

    def gradient(self) -> Call:
        """Differentiate by the parameters and by the features, as inside a network."""

        def loss(params: Params, features: Features, ends: GraphsTuple) -> Array:
            outputs = self.block(params, ends._replace(nodes=features[0], edges=features[1]))
            squares = [jnp.sum(out**2) for out in jax.tree.leaves(outputs)]
            return jnp.sum(jnp.stack(squares)) / len(features[0])

        features = self.graph.nodes, self.graph.edges
        ends = self.graph._replace(nodes=None, edges=None)
        return self.call(jax.grad(loss, (0, 1)), self.params, features, ends)

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        """Give the nodes' outputs, or the gradient of their inputs."""
        if measure == "forward":
            return np.asarray(result[0])
        _, (of_nodes, _) = result
        return summed_over_nodes(np.asarray(self.graph.nodes), np.asarray(of_nodes))


def _mlp(params: Params, name: str, *parts: Array | None) -> Array:
    x = jnp.concatenate([part for part in parts if part is not None], axis=1)
    hidden = jax.nn.relu(x @ params[f"{name}_hidden_kernel"] + params[f"{name}_hidden_bias"][None])
    return hidden @ params[f"{name}_output_kernel"] + params[f"{name}_output_bias"][None]


class JraphRunner(OurRunner):
    sorted_edges = True

    def block(self, params: Params, graph: GraphsTuple) -> Features:
        network = jraph.InteractionNetwork(
            update_edge_fn=lambda *parts: _mlp(params, "edge", *parts),
            update_node_fn=lambda *parts: _mlp(params, "node", *parts),
        )
        out = network(graph)
        return out.nodes, out.edges if self.case.edge_features else None


class DenseRunner(OurRunner):
    """The matrix products that the block cannot do without: a bound on what a kernel can gain."""

    def block(self, params: Params, graph: GraphsTuple) -> Features:
        x, relu = graph.nodes, jax.nn.relu
        splits = np.cumsum([self.case.edge_features, self.case.inputs])
        of_edge, of_sender, of_receiver = jnp.split(params["edge_hidden_kernel"], splits)
        # A ReLU on each keeps the two products' gradients apart, or XLA would compute only one.
        received = relu(x @ of_sender) + relu(x @ of_receiver)
        nodes = _mlp(params, "node", x, received)
        if graph.edges is None:  # the edge MLP's second product folds into the node MLP's first
            return nodes, None
        return nodes, relu(graph.edges @ of_edge) @ params["edge_output_kernel"]

    def compared(self, measure: str, result: Any) -> None:
        """Give nothing to compare: the products alone compute another function."""

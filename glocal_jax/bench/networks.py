"""A case's network in JAX: on this library's layers, on jraph's GAT, and as dense products."""

from typing import Any

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax import nn
from glocal_jax.bench.cases import LAYERS, Case, weight


def set_weights(module: nnx.Module, number: int) -> None:
    for path, parameter in nnx.to_flat_state(nnx.state(module, nnx.Param)):
        parameter[...] = jnp.asarray(weight(".".join(map(str, path)), number, parameter.shape))


class Network(nnx.Module):
    def __init__(self, case: Case, backend: str = "auto") -> None:
        self.case, row = case, LAYERS[case.layer]
        options: dict[str, Any] = {"out_features": case.heads * case.width}
        if row.attends:
            options = {"out_features": case.width, "heads": case.heads, "dropout": case.dropout}
        if case.edge_features:
            options["edge_features"] = case.edge_features
        self.layers: Any = nnx.List(
            getattr(nn, row.ours)(inputs, **options, backend=backend, rngs=nnx.Rngs(0))
            for inputs in case.sizes()
        )
        for number, layer in enumerate(self.layers):
            set_weights(layer, number)

    def convolve(self, layer: Any, graph: GraphsTuple, x: Array, key: Any) -> Array:
        options = (
            {"key": key, "deterministic": key is None} if LAYERS[self.case.layer].attends else {}
        )
        return layer(graph._replace(nodes=graph.nodes | {"features": x}), **options).nodes[
            "features"
        ]

    def __call__(self, graph: GraphsTuple, key: Any = None) -> Float[Array, "node unit"]:
        # β is 1, so that the outputs equal GAT's. The barrier makes Glocal pay for it all the same.
        x = graph.nodes["features"]
        beta = jax.lax.optimization_barrier(jnp.ones(len(x), jnp.float32))
        graph = graph._replace(nodes=graph.nodes | {"beta": beta})
        for number, layer in enumerate(self.layers):
            keys = [None] * 2 if key is None else jax.random.split(jax.random.fold_in(key, number))
            x = nn.dropout(nnx.relu(x) if number else x, self.case.dropout, keys[0])
            x = self.convolve(layer, graph, x, keys[1])
        return x

    def loss(self, graph: GraphsTuple, key: Any = None) -> tuple[Array, Array]:
        out = self(graph, key)
        n_real = len(out) - jraph.get_number_of_padding_with_graphs_nodes(graph)
        return jnp.sum(jnp.where(jnp.arange(len(out))[:, None] < n_real, out, 0) ** 2), n_real


class JraphNetwork(Network):
    """jraph's GAT at its best: a node's logits are computed once. It has no attention dropout."""

    def convolve(self, layer: Any, graph: GraphsTuple, x: Array, key: Any) -> Array:
        values = (x @ layer.kernel[...]).reshape(len(x), self.case.heads, self.case.width)
        as_sender, as_receiver = (
            jnp.sum(values * vector[...][None], axis=-1, keepdims=True)
            for vector in (layer.sender_attention, layer.receiver_attention)
        )

        def logits(*_: Any) -> Array:
            return jax.nn.leaky_relu(as_sender[graph.senders] + as_receiver[graph.receivers], 0.2)

        gat = jraph.GAT(lambda _: values, logits, lambda out: out.reshape(len(x), -1))
        return gat(graph._replace(nodes=x)).nodes + layer.bias[...][None]


class DenseNetwork(Network):
    """The projections alone, with no dropout: a bound on what any kernel can reach."""

    def __call__(self, graph: GraphsTuple, key: Any = None) -> Float[Array, "node unit"]:
        x = graph.nodes["features"]
        for number, layer in enumerate(self.layers):
            x = nnx.relu(x) if number else x
            kernels = (
                p[...] for n, p in vars(layer).items() if n.endswith("kernel") and "edge" not in n
            )
            x = sum((x @ kernel for kernel in kernels), jnp.zeros(()))
        return x

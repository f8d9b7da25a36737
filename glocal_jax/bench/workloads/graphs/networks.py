"""A case's network in JAX: on this library's layers, on jraph's GAT, and as dense products."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import graphs, nn
from glocal_jax.bench.workloads.cases import Case, weight
from glocal_jax.bench.workloads.graphs.layers import LAYERS

Key = PRNGKeyArray | None  # None turns dropout off
Features = Float[Array, "node feature"]

_CLASSES: dict[str, Callable[..., nnx.Module]] = {
    "glocal": nn.GlocalConv,
    "gat": nn.GATConv,
    "gatv2": nn.GATv2Conv,
    "gcn": nn.GCNConv,
    "sage": nn.SAGEConv,
    "gin": nn.GINConv,
    "transformer": nn.TransformerConv,
}


def compute_type(case: Case) -> type:
    """Give the type of the activations. Parameters and Adam are float32 at any precision."""
    return jnp.bfloat16 if case.precision == "bfloat16" else jnp.float32


def parameters(module: nnx.Module) -> dict[str, Any]:
    flat = nnx.to_flat_state(nnx.state(module, nnx.Param))
    return {".".join(map(str, path)): parameter for path, parameter in flat}


def set_weights(module: nnx.Module, number: int) -> None:
    for name, parameter in parameters(module).items():
        parameter[...] = jnp.asarray(weight(name, parameter.shape, number))


def _make_layer(case: Case, inputs: int, backend: str) -> nnx.Module:
    kind, rngs = LAYERS[case.layer], nnx.Rngs(0)
    make = functools.partial(_CLASSES[case.layer], backend=backend)
    if case.layer == "gin":
        linear = functools.partial(nnx.Linear, dtype=compute_type(case), rngs=rngs)
        first, second = linear(inputs, case.outputs), linear(case.outputs, case.outputs)
        return make(nnx.Sequential(first, nnx.relu, second))
    if not kind.attends:
        return make(inputs, case.outputs, rngs=rngs)
    return make(
        inputs,
        case.width,
        heads=case.heads,
        dropout=case.dropout,
        edge_features=case.edge_features or None,
        rngs=rngs,
    )


class Network(nnx.Module):
    def __init__(self, case: Case, backend: str = "auto") -> None:
        self.case = case
        self.layers: Any = nnx.List(_make_layer(case, inputs, backend) for inputs in case.sizes())
        for number, layer in enumerate(self.layers):
            set_weights(layer, number)

    def layer_input(self, x: Features, number: int, key: Key) -> tuple[Features, dict[str, Any]]:
        """Give a layer's input after ReLU and dropout, and the options of its own dropout."""
        input_key = attention_key = None
        if key is not None:
            input_key, attention_key = jax.random.split(jax.random.fold_in(key, number))
        x = nnx.relu(x) if number else x.astype(compute_type(self.case))
        x = nn.dropout(x, self.case.dropout, input_key)
        if not LAYERS[self.case.layer].attends:
            return x, {}
        return x, {"key": attention_key, "deterministic": key is None}

    def edges_of(self, graph: GraphsTuple) -> graphs.Edges:
        return graphs.Edges.of(graph)

    def convolve(self, layer: Any, graph: GraphsTuple, x: Features, **options: Any) -> Features:
        if self.case.layer == "glocal":
            # β is 1, so that the outputs equal GAT's. The barrier makes Glocal pay for it anyway.
            options["beta"] = jax.lax.optimization_barrier(jnp.ones(len(x), jnp.float32))
        if self.case.edge_features:
            options["edge_features"] = graph.edges["features"]
        return layer(x, self.edges_of(graph), **options)

    def __call__(self, graph: GraphsTuple, key: Key = None) -> Features:
        x = graph.nodes["features"]
        for number, layer in enumerate(self.layers):
            x, options = self.layer_input(x, number, key)
            x = self.convolve(layer, graph, x, **options)
        return x

    def loss(self, graph: GraphsTuple, key: Key = None) -> tuple[Array, Array]:
        """Give the sum of the real nodes' squared outputs, and their number."""
        out = self(graph, key).astype(jnp.float32)
        n_real = len(out) - jraph.get_number_of_padding_with_graphs_nodes(graph)
        is_real = jnp.arange(len(out))[:, None] < n_real
        return jnp.sum(jnp.where(is_real, out, 0) ** 2), n_real


class GroupedNetwork(Network):
    """It takes a batch whose `globals` hold its edges, grouped."""

    def edges_of(self, graph: GraphsTuple) -> graphs.Edges:
        return graph.globals


class JraphNetwork(Network):
    """jraph's GAT at its best: a node's logits are computed once. It has no attention dropout."""

    def convolve(self, layer: Any, graph: GraphsTuple, x: Features, **_: Any) -> Features:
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

    def __call__(self, graph: GraphsTuple, key: Key = None) -> Features:
        return super().__call__(graph, None)

    def convolve(self, layer: Any, graph: GraphsTuple, x: Features, **_: Any) -> Features:
        if self.case.layer == "gin":
            return layer.mlp(x)
        kernels = [
            parameter[...]
            for name, parameter in parameters(layer).items()
            if name.endswith("kernel") and name != "edge_kernel"
        ]
        # The products stand side by side: summed at once, their kernels would have one and the
        # same gradient, which XLA computes only once. The next layer sums them after its ReLU.
        x = x.reshape(len(x), -1, len(kernels[0])).sum(axis=1)
        return x @ jnp.hstack(kernels).astype(x.dtype)

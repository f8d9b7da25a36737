"""The two-layer network on this library's back ends, on jraph's GAT, and as dense products."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax

from glocal_jax import graphs
from glocal_jax.graphs.converters import make_graph
from glocal_jax.nn import dropout, functional

NAMES = ("kernel", "sender_attention", "receiver_attention", "bias")
RATE = 0.5


def _jraph_layer(p: Any, graph: jraph.GraphsTuple) -> jax.Array:
    """Apply jraph's GAT at its best: each node's logits are computed once and carried with it."""
    heads, width = p["sender_attention"].shape

    def query(x: jax.Array) -> jax.Array:
        return (x @ p["kernel"]).reshape(len(x), heads, width)

    values = query(graph.nodes)
    as_sender, as_receiver = (jnp.sum(values * p[name], axis=-1) for name in NAMES[1:3])

    def logits(*_: Any) -> jax.Array:
        return jax.nn.leaky_relu(as_sender[graph.senders] + as_receiver[graph.receivers], 0.2)[
            ..., None
        ]

    return jraph.GAT(lambda _: values, logits, lambda x: x.reshape(len(x), -1) + p["bias"])(
        graph
    ).nodes


class System:
    """`name` is a back end, "jraph" or "dense". jraph's GAT has no attention dropout to pay for."""

    def __init__(self, name: str, w: Mapping[str, np.ndarray]) -> None:
        jax.config.update("jax_default_matmul_precision", "highest")
        self.name, self.n_node = name, len(w["features"])
        self.params = jax.device_put([{k: w[f"{k}{layer}"] for k in NAMES} for layer in range(2)])
        ends = np.stack([w["senders"], w["receivers"]])
        if name == "jraph":
            ends = np.hstack([ends, np.tile(np.arange(self.n_node), (2, 1))])
            ends = ends[:, np.argsort(ends[1], kind="stable")]
        graph = make_graph(self.n_node, ends[0], ends[1], w["features"])
        # Ours pays for padding and for multiplying by β, which is 1 so that outputs are equal.
        graph = graph if name in ("jraph", "dense") else graphs.batch([graph])
        self.inputs = jax.device_put((graph, np.ones(len(graph.nodes), np.float32)))
        self.device = jax.devices()[0].device_kind

    def _network(self, params: Any, inputs: Any, key: Any = None) -> jax.Array:
        graph, beta = inputs
        x = graph.nodes
        for layer, p in enumerate(params):
            x = jax.nn.relu(x) if layer else x
            if self.name == "dense":
                x = x @ p["kernel"]
                continue
            keys = (None, None) if key is None else jax.random.split(jax.random.fold_in(key, layer))
            graph = graph._replace(nodes=dropout(x, RATE, keys[0]))
            if self.name == "jraph":
                x = _jraph_layer(p, graph)
            else:
                options: Any = {"dropout": RATE, "key": keys[1], "backend": self.name}
                x = functional.glocal_conv(p, graph, beta=beta, **options).nodes
        return x

    def _loss(self, params: Any, inputs: Any, key: Any = None) -> jax.Array:
        out = self._network(params, inputs, key)
        real = jnp.arange(len(out))[:, None] < self.n_node
        return jnp.sum(jnp.where(real, out, 0) ** 2) / self.n_node

    def forward(self) -> Callable[[], Any]:
        compiled = jax.jit(self._network)
        return lambda: compiled(self.params, self.inputs).block_until_ready()

    def gradient(self) -> Callable[[], Any]:
        compiled = jax.jit(jax.grad(self._loss))
        return lambda: jax.block_until_ready(compiled(self.params, self.inputs))[0]["kernel"]

    def step(self) -> Callable[[], Any]:
        optimiser = optax.adam(1e-4)
        state = self.params, optimiser.init(self.params), jax.random.key(0)

        @jax.jit
        def update(state: Any, inputs: Any) -> Any:
            params, moments, key = state
            key, dropout_key = jax.random.split(key)
            updates, moments = optimiser.update(
                jax.grad(self._loss)(params, inputs, dropout_key), moments
            )
            return optax.apply_updates(params, updates), moments, key

        def run() -> None:
            nonlocal state
            state = jax.block_until_ready(update(state, self.inputs))

        return run

    @staticmethod
    def to_numpy(array: Any) -> np.ndarray:
        return np.asarray(array)

    @staticmethod
    def peak_device_bytes() -> int | None:
        return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")

"""Run a case's graph network in JAX. The step and the epoch are those of `training.fit`."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import nnx
from jraph import GraphsTuple

from glocal_jax import graphs
from glocal_jax.bench.workloads import on_jax
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import examples, networks
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.runners import LEARNING_RATE, Call, Pass, summed_over_nodes
from glocal_jax.graphs.batching.prefetch import prefetched
from glocal_jax.training import TrainConfig
from glocal_jax.training.joining import Layout
from glocal_jax.training.steps import initial_state, make_train_step, rate


class OurRunner(on_jax.JaxRunner):
    network: type[networks.Network] = networks.Network

    def __init__(
        self, case: Case, folder: Path, backend: str = "auto", on_device: bool | None = None
    ) -> None:
        super().__init__()
        self.case, self.on_device = case, on_device
        self.dataset = examples.load(folder)
        self.model = self.network(case, backend)
        parts: Any = nnx.split(self.model, nnx.Param, ...)
        self.graphdef, params, self.others = parts
        self.params = nnx.to_pure_dict(params)

    def _prepared(self, chosen: Iterable[GraphsTuple]) -> Iterable[GraphsTuple]:
        return chosen

    def _first_batch(self) -> GraphsTuple:
        return graphs.batch(self._prepared(examples.first_batch(self.dataset, self.case)))

    @functools.cached_property
    def batch(self) -> GraphsTuple:
        return jax.device_put(self._first_batch())

    def _merged(self, params: Any) -> networks.Network:
        return nnx.merge(self.graphdef, params, self.others, copy=True)

    def forward(self) -> Call:
        return self.call(lambda params, batch: self._merged(params)(batch), self.params, self.batch)

    def gradient(self) -> Call:
        def mean_loss(params: Any, nodes: Any, batch: GraphsTuple) -> jax.Array:
            total, count = self._merged(params).loss(batch._replace(nodes=nodes))
            return total / count

        gradient = jax.grad(mean_loss, (0, 1) if self.case.input_gradient else (0,))
        return self.call(gradient, self.params, self.batch.nodes, self.batch._replace(nodes=None))

    def step(self) -> Call:
        config = TrainConfig(LEARNING_RATE)
        layout = Layout.of(self.params)
        state = initial_state(self.params, config).converted(layout.join)
        state = jax.tree.map(jnp.copy, state)  # the step uses its arrays up
        train_step = make_train_step(self.graphdef, self.network.loss, config, layout=layout)
        rest = self.others, self.batch, jax.device_put(np.float32(rate(config, 0)))
        step = self.compiled(train_step, state, *rest)

        def run() -> None:
            nonlocal state
            state = jax.block_until_ready(step(state, *rest))[0]

        return run

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        """Give the real nodes' outputs; or the gradient of their inputs, or of the first kernel."""
        if measure not in ("forward", "gradient"):
            return None
        n_real = np.asarray(self.batch.n_node)[:-1].sum()
        if measure == "forward":
            return np.asarray(result, np.float32)[:n_real]
        if self.case.input_gradient:
            inputs, gradient = jax.device_get((self.batch.nodes["features"], result[1]["features"]))
            return summed_over_nodes(inputs[:n_real], gradient[:n_real])
        gradients = networks.parameters(self._merged(result[0]).layers[0])
        return np.asarray(gradients[LAYERS[self.case.layer].compared][...])

    @functools.cached_property
    def epoch_of(self) -> Callable[[int], Iterable[GraphsTuple]]:
        size = self.case.batch_size
        return graphs.Batcher(self.dataset, size, shuffle=True, on_device=self.on_device).epoch

    def loading(self) -> Pass:
        return on_jax.loading(self.epoch_of)

    def epoch(self) -> Pass:
        return self.epochs_of_fit(self.model, self.network.loss, self.epoch_of)


class GroupedRunner(OurRunner):
    """Its batch carries edges that are grouped already, as PyG's comes with its sparse matrix."""

    network = networks.GroupedNetwork

    @functools.cached_property
    def batch(self) -> GraphsTuple:
        batch = self._first_batch()
        return jax.device_put(batch._replace(globals=graphs.Edges.of(batch).grouped()))


class JraphRunner(OurRunner):
    """Runs jraph's GAT. Its epoch is fed by `jraph.dynamically_batch`, on a thread."""

    network = networks.JraphNetwork

    def _prepared(self, chosen: Iterable[GraphsTuple]) -> Iterable[GraphsTuple]:
        return (examples.for_peers(graph, loops=True) for graph in chosen)

    @functools.cached_property
    def epoch_of(self) -> Callable[[int], Iterable[GraphsTuple]]:
        listed, size = list(self._prepared(self.dataset)), self.case.batch_size
        sizes = np.array([(g.n_node[0], g.n_edge[0]) for g in listed])
        n_node, n_edge = (sizes.mean(axis=0) * min(size, len(listed)) + sizes.max(axis=0)).tolist()

        def batches(epoch: int) -> Iterator[GraphsTuple]:
            order = np.random.default_rng(epoch).permutation(len(listed))
            budget = int(n_node) + 1, int(n_edge), 2 * size + 1
            made = jraph.dynamically_batch(map(listed.__getitem__, order), *budget)
            return prefetched(map(jax.device_put, made), 2)

        return batches


class DenseRunner(OurRunner):
    network = networks.DenseNetwork

    def compared(self, measure: str, result: Any) -> None:
        """Give nothing to compare: the products alone compute another function."""

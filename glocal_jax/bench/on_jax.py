"""Run a case's network in JAX. The step and the epoch are those of `training.fit`."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import jraph
import numpy as np
from flax import nnx

from glocal_jax import graphs, ops
from glocal_jax.bench import networks, workloads
from glocal_jax.bench.cases import LAYERS, Case
from glocal_jax.bench.kernel import fallback_warning
from glocal_jax.graphs.prefetch import prefetched
from glocal_jax.training import TrainConfig, fit
from glocal_jax.training.optimisers import rate
from glocal_jax.training.steps import initial_state, make_train_step

_RATE = 1e-4


def start(_: str | None) -> dict[str, Any]:
    """Set this process up, and say what can run in it."""
    jax.config.update("jax_default_matmul_precision", "highest")
    platform = jax.default_backend()

    def runnable(table: Any) -> list[str]:
        return list(dict.fromkeys([table.default(platform), *table.runnable(platform)]))

    return {
        "platform": platform,
        "device": jax.devices()[0].device_kind,
        "backends": runnable(ops.BACKENDS),
        "lstm backends": runnable(ops.LSTM_BACKENDS),
        "unavailable": {
            n: why for n, row in ops.BACKENDS.items() if (why := row.unavailable(platform))
        },
        "warning": fallback_warning(),
        "has": [],
    }


class Jitted:
    """Calls that are compiled ahead, so that XLA can say how much device memory each takes."""

    def compiled(self, function: Any, *arguments: Any) -> Any:
        self._last = function.lower(*arguments).compile()
        return self._last

    def call(self, function: Callable, *arguments: Any) -> Callable[[], Any]:
        compiled = self.compiled(jax.jit(function), *arguments)
        return lambda: jax.block_until_ready(compiled(*arguments))

    def device_bytes(self, _: Callable[[], Any]) -> int | None:
        memory = self._last.memory_analysis()
        if memory is None:
            return None
        return memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes


class Runner(Jitted):
    network: type[networks.Network] = networks.Network

    def __init__(
        self, case: Case, folder: Path, backend: str = "auto", on_device: bool | None = None
    ) -> None:
        self.case, self.on_device = case, on_device
        self.dataset = graphs.Dataset.load(folder, verify=False)
        self.model = self.network(case, backend)
        parts: Any = nnx.split(self.model, nnx.Param, ...)
        self.graphdef, params, self.others = parts
        self.params = nnx.to_pure_dict(params)

    def _prepared(self, chosen: Iterable[Any]) -> Iterable[Any]:
        return chosen

    @functools.cached_property
    def batch(self) -> Any:
        return jax.device_put(
            graphs.batch(self._prepared(workloads.first_batch(self.dataset, self.case)))
        )

    def _merged(self, params: Any) -> Any:
        return nnx.merge(self.graphdef, params, self.others, copy=True)

    def forward(self) -> Callable[[], Any]:
        return self.call(lambda params, batch: self._merged(params)(batch), self.params, self.batch)

    def gradient(self) -> Callable[[], Any]:
        def mean(params: Any, batch: Any) -> jax.Array:
            total, count = self._merged(params).loss(batch)
            return total / count

        return self.call(jax.grad(mean), self.params, self.batch)

    def step(self) -> Callable[[], Any]:
        config = TrainConfig(_RATE)
        state = jax.tree.map(lambda x: x.copy(), initial_state(self.params, config))
        rest = self.others, self.batch, jax.device_put(np.float32(rate(config, 0)))
        step = self.compiled(
            make_train_step(self.graphdef, self.network.loss, config), state, *rest
        )

        def run() -> None:
            nonlocal state
            state = jax.block_until_ready(step(state, *rest))[0]

        return run

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        """Give the real nodes' outputs, or the gradient of the first layer's first kernel."""
        if measure == "forward":
            return np.asarray(result)[: np.asarray(self.batch.n_node)[:-1].sum()]
        return np.asarray(result["layers"][0][next(iter(LAYERS[self.case.layer].weights))])

    @functools.cached_property
    def epoch_of(self) -> Callable[[int], Iterable[Any]]:
        size = self.case.batch_size
        return graphs.Batcher(self.dataset, size, shuffle=True, on_device=self.on_device).epoch

    def loading(self, passes: int) -> Iterator[dict[str, float]]:
        for number in range(passes):
            begun, count = time.perf_counter(), 0
            for batch in self.epoch_of(number):  # noqa: B007
                count += 1
            jax.block_until_ready(batch)
            yield {"seconds": time.perf_counter() - begun, "batches": count}

    def epoch(self, passes: int) -> Iterator[dict[str, Any]]:
        ends, config = [time.perf_counter()], TrainConfig(_RATE, epochs=passes, patience=passes)

        def report(_: Any) -> None:
            ends.append(time.perf_counter())

        history = fit(
            self.model, self.network.loss, self.epoch_of, lambda _: 0, config, report=report
        )
        for epoch, seconds in zip(history, np.diff(ends).tolist(), strict=True):
            assert epoch.speed is not None
            # A last batch of a new shape may compile in any epoch. The first keeps its compiling.
            seconds -= epoch.speed.compile_seconds if epoch.number else 0
            yield {
                "seconds": seconds,
                "waiting": epoch.speed.waiting,
                "padding": epoch.speed.padding,
            }


class JraphRunner(Runner):
    """Its epoch is fed by `jraph.dynamically_batch`, on a thread."""

    network = networks.JraphNetwork

    def _prepared(self, chosen: Iterable[Any]) -> Iterable[Any]:
        return map(workloads.with_loops, chosen)

    @functools.cached_property
    def epoch_of(self) -> Callable[[int], Iterable[Any]]:
        listed, size = list(self._prepared(self.dataset)), self.case.batch_size
        sizes = np.array([(g.n_node[0], g.n_edge[0]) for g in listed])
        n_node, n_edge = (sizes.mean(axis=0) * min(size, len(listed)) + sizes.max(axis=0)).tolist()

        def batches(epoch: int) -> Iterator[Any]:
            order = np.random.default_rng(epoch).permutation(len(listed))
            budget = int(n_node) + 1, int(n_edge), 2 * size + 1
            made = jraph.dynamically_batch(map(listed.__getitem__, order), *budget)
            return prefetched(map(jax.device_put, made), 2)

        return batches


class DenseRunner(Runner):
    network = networks.DenseNetwork

    def compared(self, measure: str, result: Any) -> None:
        """It computes something else."""

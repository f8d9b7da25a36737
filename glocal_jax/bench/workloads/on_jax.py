"""What the runners in JAX share: set-up, compiled calls, `fit` epoch by epoch, and the profiler."""

import collections
import contextlib
import queue
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from flax import nnx

from glocal_jax import ops
from glocal_jax.bench.harness.kernel import fallback_warning
from glocal_jax.bench.workloads.runners import LEARNING_RATE, Call, KernelTimes, Pass, Runner
from glocal_jax.ops.table import BackendTable
from glocal_jax.training import Epoch, TrainConfig, fit

_ENDLESS = 10**6  # epochs


def start(_: str | None) -> dict[str, Any]:
    """Say what can run in this process."""
    platform = jax.default_backend()

    def runnable(table: BackendTable) -> list[str]:
        return list(dict.fromkeys([table.default(platform), *table.runnable(platform)]))

    reasons = {name: spec.unavailable(platform) for name, spec in ops.BACKENDS.items()}
    return {
        "platform": platform,
        "device": jax.devices()[0].device_kind,
        "backends": runnable(ops.BACKENDS),
        "lstm backends": runnable(ops.LSTM_BACKENDS),
        "unavailable": {name: reason for name, reason in reasons.items() if reason},
        "warning": fallback_warning(),
    }


def use_precision(precision: str) -> None:
    products = "highest" if precision == "highest" else None
    jax.config.update("jax_default_matmul_precision", products)


def release() -> None:
    """JAX holds nothing once a function is dropped."""


def kernel_times(function: Call, calls: int) -> KernelTimes:
    """Profile some calls. An accelerator's kernels are its own events, and a CPU's XLA's ops."""
    with tempfile.TemporaryDirectory() as folder:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        with jax.profiler.trace(folder, profiler_options=options):
            for _ in range(calls):
                function()
        [path] = Path(folder).rglob("*.xplane.pb")
        planes = jax.profiler.ProfileData.from_file(str(path)).planes
    durations = collections.defaultdict(list)
    for plane in planes:
        for line in plane.lines:
            on_device = plane.name.startswith("/device:")
            if on_device and not line.name.startswith(("Stream", "XLA Ops")):
                continue  # the other lines sum these up
            if on_device == (jax.default_backend() == "cpu"):
                continue
            for event in line.events:
                if on_device or _is_xla_op(event):
                    durations[event.name].append(event.duration_ns / 1e3)
    return {name: (sum(times), len(times)) for name, times in durations.items()}


def _is_xla_op(event: Any) -> bool:
    with warnings.catch_warnings():
        # jaxlib warns of its own iterator's type, and aborts if warnings are errors.
        warnings.filterwarnings("ignore", "builtin type .* has no __module__", DeprecationWarning)
        return "hlo_op" in dict(event.stats)


class _StopTraining(Exception):
    pass


class JaxRunner(Runner):
    """Its calls are compiled ahead, so that XLA can say how much device memory each takes."""

    def compiled(self, jitted: Any, *arguments: Any) -> jax.stages.Compiled:
        self._last = jitted.lower(*arguments).compile()
        return self._last

    def call(self, function: Callable, *arguments: Any) -> Call:
        compiled = self.compiled(jax.jit(function), *arguments)
        return lambda: jax.block_until_ready(compiled(*arguments))

    def call_on_each(self, function: Callable, state: nnx.State, batches: list[Any]) -> Call:
        """Call `function(state, batch)` on each batch, and wait only at the end."""
        jitted = jax.jit(function)
        programs = [self.compiled(jitted, state, batch) for batch in batches]
        pairs = list(zip(programs, batches, strict=True))
        return lambda: jax.block_until_ready([program(state, batch) for program, batch in pairs])

    def device_bytes(self, function: Call) -> int | None:
        memory = self._last.memory_analysis()
        if memory is None:
            return None
        return memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes

    def epochs_of_fit(self, model: nnx.Module, loss: Callable, batches: Any) -> Pass:
        """Run one `fit` on a thread, an epoch for each call, so that it can take turns."""
        go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()
        ended: queue.SimpleQueue[Epoch | Exception] = queue.SimpleQueue()

        def wait_for_turn() -> None:
            if not go_on.get():
                raise _StopTraining

        def report(history: list[Epoch]) -> None:
            ended.put(history[-1])
            wait_for_turn()

        def train() -> None:
            try:
                with contextlib.suppress(_StopTraining):
                    wait_for_turn()
                    config = TrainConfig(LEARNING_RATE, epochs=_ENDLESS)
                    fit(model, loss, batches, None, config, report=report)
            except Exception as error:
                ended.put(error)

        def run() -> dict[str, Any]:
            go_on.put(True)
            if isinstance(epoch := ended.get(), Exception):
                raise epoch
            assert epoch.speed is not None
            fields = ("compile_seconds", "waiting", "padding")
            return {field: getattr(epoch.speed, field) for field in fields}

        thread = threading.Thread(target=train, daemon=True)
        thread.start()
        self.cleanup.callback(thread.join)
        self.cleanup.callback(go_on.put, False)
        return run


def loading(epoch_of: Callable[[int], Any]) -> Pass:
    """Give a pass that only takes the next epoch's batches."""
    numbers = iter(range(_ENDLESS))

    def run() -> dict[str, Any]:
        count, last = 0, None
        for batch in epoch_of(next(numbers)):
            count, last = count + 1, batch
        jax.block_until_ready(last)
        return {"batches": count}

    return run

"""Take the steps of one epoch, keep the device busy, and time it."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, PyTree

from glocal_jax.graphs.batching.epochs import Batches, Steps, replicate
from glocal_jax.training import checks, steps, timing
from glocal_jax.training.compiling import compiled_ahead
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Speed
from glocal_jax.training.joining import Layout
from glocal_jax.training.progress import Progress
from glocal_jax.training.steps import Loss, Optimizer, make_train_step
from glocal_jax.training.variables import others_of, params_of, replaced

_IN_FLIGHT = 3  # calls ahead of the device; each keeps its batch in memory
_Lower = Callable[[PyTree], jax.stages.Lowered]  # lowers the step for a batch


class Stepper:
    def __init__(
        self,
        model: nnx.Module,
        loss: Loss,
        config: TrainConfig,
        mesh: Mesh | None,
        optimizer: Optimizer | None,
    ) -> None:
        self._others = replicate(others_of(model), mesh)
        self._config = config
        self._mesh = mesh
        self._optimizer = optimizer
        self._is_first_epoch = True
        self._scan_waits: bool | None = None  # on the host; None until a scan has been looked at
        # A user's optimiser may treat each array in its own way.
        self.layout = Layout.of(params_of(model)) if optimizer is None else None
        graphdef = nnx.graphdef(model)
        self._step = make_train_step(graphdef, loss, config, mesh, optimizer, self.layout)

    def _calls(self, batches: Iterable[PyTree], lower: _Lower) -> Iterable[PyTree]:
        """Give the batch of each call of the step."""
        if isinstance(batches, Batches):
            _check_mesh_of_batches(batches, self._mesh)
            calls = self._fused(batches, lower)
        else:
            calls = _with_leading_axis_checked(batches, self._mesh)
        # A user's generator is not read ahead: it may fill the same array for each batch.
        is_safe = isinstance(batches, Batches | list | tuple) and jax.process_count() == 1
        if self._is_first_epoch and is_safe and not jax.config.values["jax_disable_jit"]:
            calls = compiled_ahead(calls, lower)
        self._is_first_epoch = False
        return calls

    def _fused(self, batches: Batches, lower: _Lower) -> Iterable[PyTree]:
        """Give several steps to a call, in a scan, where the batches allow it.

        But on a GPU, a branch that holds a loop, such as a recurrent layer's, stays out of XLA's
        command buffers, and the host then waits for each step's choice of shape. Such steps are
        called one by one, which waits for nothing.
        """
        calls = batches.fused()
        if self._scan_waits is None and jax.default_backend() == "gpu":
            first = next(calls, None)
            if isinstance(first, Steps) and not first.branchless:
                n_loop = lower(first).as_text().count("stablehlo.while")
                self._scan_waits = n_loop > 1  # one is the scan itself
            if first is not None:
                calls = itertools.chain([first], calls)
        return batches if self._scan_waits else calls

    def run(
        self, progress: Progress, epoch_of: Callable[[int], Iterable[PyTree]]
    ) -> tuple[float, Speed]:
        """Advance `progress` by its next epoch. Give the epoch's mean loss."""
        number = len(progress.history)
        with timing.Stopwatch() as watch, timing.phase("training"):
            start = time.perf_counter()
            batches = epoch_of(number)
            sums, waited = self._take_steps(progress, batches, start, watch)
            mean_loss, count = _mean_loss_and_count(sums, number)
        if count == 0 and mean_loss == 0:
            checks.warn("the loss counted nothing in a whole epoch; is its mask empty?")
        spent = watch.seconds
        seconds, compiling = spent["training"], spent["tracing"] + spent["compiling"]
        waiting = min(waited / max(seconds, 1e-9), 1.0)
        speed = Speed(round(count), seconds, compiling, waiting, padding=None)
        if isinstance(batches, Batches):
            tally = batches.tally
            speed = speed._replace(examples=tally.examples, padding=1 - tally.real / tally.padded)
        return mean_loss, speed

    def _take_steps(
        self, progress: Progress, batches: Iterable[PyTree], start: float, watch: timing.Stopwatch
    ) -> tuple[list[Array], float]:
        """Give the sums of each call, and the seconds that the device may have waited for data."""
        rate = steps.rate(self._config, len(progress.history), self._optimizer)
        others = replaced(self._others, progress.changed)

        @timing.phase("tracing")
        def lower(batch: PyTree) -> jax.stages.Lowered:
            return self._step.lower(progress.stepped, others, batch, rate)

        sums: list[PyTree] = []  # of each call
        waited, asked_at, n_trace = 0.0, start, 0
        for batch in self._calls(batches, lower):
            if watch.n_trace == n_trace and (not sums or sums[-1].is_ready()):
                waited += time.perf_counter() - asked_at
            called_at, n_trace = time.time(), watch.n_trace
            progress.stepped, changed, summed = self._step(progress.stepped, others, batch, rate)
            if watch.n_trace > n_trace:  # JAX's own events leave out the rest of a first call
                timing.record("tracing", called_at)
            if changed:
                others = replaced(others, changed)
                progress.changed = progress.changed | changed
            sums.append(summed)
            if len(sums) >= _IN_FLIGHT:
                sums[-_IN_FLIGHT].block_until_ready()
            asked_at, n_trace = time.perf_counter(), watch.n_trace
        return sums, waited


def _mean_loss_and_count(sums: list[Array], number: int) -> tuple[float, float]:
    if not sums:
        hint = "; an iterator is spent after one epoch, so pass a list or a function"
        raise ValueError(f"epoch {number + 1} has no batches to train on{hint if number else ''}")
    total, count, n_step = np.sum(jax.device_get(sums), axis=0, dtype=float).tolist()
    if not math.isfinite(total):
        return total, 0.0  # it has diverged, which the caller reports
    if not 0 <= count < math.inf:
        raise ValueError(f"the loss's counts add up to {count}; it must give (sum, count)")
    return total / n_step, count


def _check_mesh_of_batches(batches: Batches, mesh: Mesh | None) -> None:
    if batches.mesh != mesh:
        raise ValueError(
            "give the same mesh to Batcher and to fit, or to Sampler and to fit: "
            f"the batches have {batches.mesh or 'none'}, and fit has {mesh or 'none'}"
        )


def _with_leading_axis_checked(batches: Iterable[PyTree], mesh: Mesh | None) -> Iterator[PyTree]:
    for number, batch in enumerate(batches):
        if number == 0 and mesh is not None:
            leading = {np.shape(array)[:1] for array in jax.tree.leaves(batch)}
            if leading - {(mesh.size,)}:
                raise ValueError(
                    f"with a mesh, each array of a batch needs a leading axis of its {mesh.size} "
                    "devices; give the same mesh to Batcher or Sampler"
                )
        yield batch

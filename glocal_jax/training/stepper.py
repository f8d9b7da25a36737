"""Take the steps of one epoch, keep the device busy, and time it."""

import itertools
import math
import time
from collections.abc import Iterable

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, PyTree

from glocal_jax.graphs.batching.epochs import Batches, Steps, replicate
from glocal_jax.training import checks, steps
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Speed
from glocal_jax.training.progress import Progress
from glocal_jax.training.steps import Loss, Optimizer, make_train_step
from glocal_jax.training.variables import others_of, replaced

_IN_FLIGHT = 3  # calls ahead of the device; each keeps its batch in memory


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
        self._is_newly_traced = False
        self._scan_waits: bool | None = None  # on the host; None until a scan has been looked at
        graphdef = nnx.graphdef(model)
        self._step = make_train_step(graphdef, loss, config, mesh, optimizer, self._note_trace)

    def _note_trace(self) -> None:
        self._is_newly_traced = True

    def _calls(
        self, batches: Batches, progress: Progress, others: nnx.State, rate: float
    ) -> tuple[Iterable[PyTree], float]:
        """Give the batch of each call, and the seconds of compiling that choosing them took.

        Steps are scanned where they can be. But on a GPU, a branch that holds a loop, such as a
        recurrent layer's, stays out of XLA's command buffers, and the host then waits for each
        step's choice of shape. Such steps are called one by one, which waits for nothing.
        """
        calls = batches.fused()
        seconds = 0.0
        if self._scan_waits is None and jax.default_backend() == "gpu":
            first = next(calls, None)
            if isinstance(first, Steps) and not first.branchless:
                start = time.perf_counter()
                program = self._step.lower(progress.state, others, first, rate).as_text()
                self._scan_waits = program.count("stablehlo.while") > 1  # one is the scan itself
                seconds = time.perf_counter() - start
            if first is not None:
                calls = itertools.chain([first], calls)
        return batches if self._scan_waits else calls, seconds

    def run(
        self, progress: Progress, batches: Iterable[PyTree], start: float
    ) -> tuple[float, Speed]:
        """Advance `progress` by the epoch that was asked for at `start`. Give its mean loss."""
        number = len(progress.history)
        rate = steps.rate(self._config, number, self._optimizer)
        others = replaced(self._others, progress.changed)
        sums: list[PyTree] = []  # of each call
        calls = batches
        waited = compiling = 0.0
        if isinstance(batches, Batches):
            _check_mesh_of_batches(batches, self._mesh)
            calls, compiling = self._calls(batches, progress, others, rate)
        asked_at = start + compiling
        for batch in calls:
            got_at = time.perf_counter()
            if not sums or sums[-1].is_ready():
                waited += got_at - asked_at
            if not sums and not isinstance(batches, Batches):
                _check_leading_axis(batch, self._mesh)
            progress.state, changed, summed = self._step(progress.state, others, batch, rate)
            if self._is_newly_traced:
                compiling += time.perf_counter() - got_at
                self._is_newly_traced = False
            if changed:
                others = replaced(others, changed)
                progress.changed = progress.changed | changed
            sums.append(summed)
            if len(sums) >= _IN_FLIGHT:
                sums[-_IN_FLIGHT].block_until_ready()
            asked_at = time.perf_counter()

        mean_loss, count = _mean_loss_and_count(sums, number)
        if count == 0 and mean_loss == 0:
            checks.warn("the loss counted nothing in a whole epoch; is its mask empty?")
        seconds = time.perf_counter() - start - compiling
        speed = Speed(round(count), seconds, compiling, waited / seconds, padding=None)
        if isinstance(batches, Batches):
            tally = batches.tally
            speed = speed._replace(examples=tally.examples, padding=1 - tally.real / tally.padded)
        return mean_loss, speed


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


def _check_leading_axis(batch: PyTree, mesh: Mesh | None) -> None:
    if mesh is None:
        return
    leading = {np.shape(array)[:1] for array in jax.tree.leaves(batch)}
    if leading - {(mesh.size,)}:
        raise ValueError(
            f"with a mesh, each array of a batch needs a leading axis of its {mesh.size} "
            "devices; give the same mesh to Batcher or Sampler"
        )

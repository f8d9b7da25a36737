"""Take the steps of one epoch, keep the device busy, and time it."""

import time
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh

from glocal_jax.graphs.epochs import Batches, replicate
from glocal_jax.training import optimisers
from glocal_jax.training.checkpoints import Progress
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.gradients import Loss, replaced
from glocal_jax.training.history import Speed
from glocal_jax.training.steps import make_train_step

_IN_FLIGHT = 3  # calls ahead of the device; each keeps its batch in memory
_END: Any = object()


class Stepper:
    def __init__(
        self, model: nnx.Module, loss: Loss, config: TrainConfig, mesh: Mesh | None, optimizer: Any
    ) -> None:
        parts: Any = nnx.split(model, nnx.Param, ...)
        graphdef, _, others = parts
        self._others = replicate(others, mesh)
        self._config, self._mesh, self._optimizer, self._traces = config, mesh, optimizer, 0
        self._step = make_train_step(graphdef, loss, config, mesh, optimizer, self._count_trace)

    def _count_trace(self) -> None:
        self._traces += 1

    def run(self, progress: Progress, batches: Iterable[Any], start: float) -> tuple[float, Speed]:
        """Advance `progress` by the epoch that was asked for at `start`. Give its mean loss."""
        number = len(progress.history)
        rate = optimisers.rate(self._config, number, self._optimizer)
        others = replaced(self._others, progress.changed)
        source = batches.fused() if isinstance(batches, Batches) else iter(batches)
        sums: list[Any] = []
        asked, waited, compiling = start, 0.0, 0.0
        while (batch := next(source, _END)) is not _END:
            got, traces = time.perf_counter(), self._traces
            if not sums or sums[-1].is_ready():
                waited += got - asked
            if not sums:
                _check_mesh(batches, batch, self._mesh)
            progress.state, changed, summed = self._step(progress.state, others, batch, rate)
            if self._traces > traces:
                compiling += time.perf_counter() - got
            if changed:
                others, progress.changed = replaced(others, changed), progress.changed | changed
            sums.append(summed)
            if len(sums) >= _IN_FLIGHT:
                sums[-_IN_FLIGHT].block_until_ready()
            asked = time.perf_counter()
        if not sums:
            raise ValueError(f"epoch {number} has no batches to train on")
        total, count, steps = np.sum(jax.device_get(sums), axis=0, dtype=float).tolist()
        seconds = time.perf_counter() - start - compiling
        examples, padding = round(count), None
        if isinstance(batches, Batches):
            examples = batches.tally.examples
            padding = 1 - batches.tally.real / batches.tally.padded
        return total / steps, Speed(examples, seconds, compiling, waited / seconds, padding)


def _check_mesh(batches: Iterable[Any], first: Any, mesh: Mesh | None) -> None:
    if isinstance(batches, Batches):
        if batches.mesh != mesh:
            raise ValueError(
                "give the same mesh to Batcher and to fit: "
                f"Batcher has {batches.mesh or 'none'}, and fit has {mesh or 'none'}"
            )
    elif mesh is not None and any(np.shape(x)[:1] != (mesh.size,) for x in jax.tree.leaves(first)):
        raise ValueError(
            f"with a mesh, each array of a batch needs a leading axis of its {mesh.size} devices; "
            "give the same mesh to Batcher"
        )

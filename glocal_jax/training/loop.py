"""Epochs, early stopping and resuming."""

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from glocal_jax.errors import InputError
from glocal_jax.graphs.batcher import Batcher
from glocal_jax.graphs.dataset import Dataset
from glocal_jax.graphs.epochs import is_key, replicate
from glocal_jax.training import checkpoints as saved
from glocal_jax.training import logs as logging
from glocal_jax.training.checkpoints import Progress, Weights
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.gradients import Loss
from glocal_jax.training.history import Epoch, best_epoch, finished
from glocal_jax.training.stepper import Stepper
from glocal_jax.training.steps import initial_state


def fit(
    model: nnx.Module,
    loss: Loss,
    batches: Callable[[int], Iterable[Any]] | Iterable[Any],
    validate: Callable[[Any], float] | None,
    config: TrainConfig,
    *,
    optimizer: optax.GradientTransformation | None = None,
    mesh: Mesh | None = None,
    checkpoints: str | Path | None = None,
    checkpoint_seconds: float = 30.0,
    report: Callable[[list[Epoch]], None] | None = None,
    logs: str | Path | None = None,
    profile: str | Path | None = None,
) -> list[Epoch]:
    """Train a model's `nnx.Param`s, and leave it as it was after the best epoch.

    Args:
        loss: `loss(model, batch, key)` gives a summed loss and the count to divide it by. `key`
            and the model's own key streams differ at each step. Other state that the loss changes,
            such as BatchNorm's, is carried from step to step and saved.
        batches: a `Batcher`, a list of batches, or a function from an epoch's number to them.
        validate: scores the model after each epoch. Higher is better.
        optimizer: any of optax's, in place of Adam at `config.learning_rate`.
        mesh: for data parallelism; batches then have a leading axis over its devices.
        checkpoints: a folder to save to after an epoch, at most every `checkpoint_seconds`, and
            to resume from. A resumed run ends with the weights of an unbroken one.
        report: is given the history so far after each epoch.
        logs: a folder for TensorBoard's logs.
        profile: a folder for a `jax.profiler` trace of one epoch; of a new run, its second.
    """
    epoch_of = _by_number(batches)
    folder = None if checkpoints is None else Path(checkpoints)
    stepper = Stepper(model, loss, config, mesh, optimizer)
    run = _start(model, config, optimizer, mesh, folder)
    history = run.history
    traced = len(history) or min(1, config.epochs - 1)
    saved_at = time.monotonic()
    with logging.tensorboard(logs, len(history)) as log:
        while not finished(history, config):
            number = len(history)
            with logging.trace(profile if number == traced else None):
                start = time.perf_counter()
                mean_loss, speed = stepper.run(run, epoch_of(number), start)
            weights = _weights(run)
            if not all(np.isfinite(x).all() for x in jax.tree.leaves((mean_loss, weights.params))):
                run.best.put_into(model)
                raise FloatingPointError(
                    f"training diverged in epoch {number + 1}; "
                    "start a new run at a lower learning rate"
                )
            weights.put_into(model)
            score = (
                math.nan if validate is None else _of_each_process(float(validate(model)), mesh)[0]
            )
            history.append(Epoch(number, mean_loss, score).timed(speed))
            if best_epoch(history) == number:
                run.best = weights
            due = finished(history, config) or time.monotonic() - saved_at >= checkpoint_seconds
            if folder and due and jax.process_index() == 0:
                saved.save(folder, run, config)
                saved_at = time.monotonic()
            log(history[-1])
            if report:
                report(history)
    _of_each_process(0, mesh)  # no process returns before the last checkpoint is whole
    run.best.put_into(model)
    return history


def _by_number(batches: Any) -> Callable[[int], Iterable[Any]]:
    if isinstance(batches, Dataset):
        raise TypeError("fit takes batches: write Batcher(dataset, batch_size, shuffle=True)")
    if isinstance(batches, Batcher):
        return batches.epoch
    return batches if callable(batches) else lambda _: batches


def _start(
    model: nnx.Module, config: TrainConfig, optimizer: Any, mesh: Mesh | None, folder: Path | None
) -> Progress:
    params = nnx.to_pure_dict(nnx.state(model, nnx.Param))
    run = Progress(initial_state(params, config, optimizer), {}, Weights(params, {}), [])
    if folder and (path := saved.latest(folder)):
        run = saved.resume(path, model, run.state, config)
    if len(set(_of_each_process(len(run.history), mesh))) > 1:
        raise InputError(f"{folder}: the hosts find different checkpoints; use a shared folder")
    # Steps overwrite their state in place, so it may share no array with the model or itself.
    run.state, run.changed = replicate(jax.tree.map(_copy, (run.state, run.changed)), mesh)
    return run


def _copy(leaf: Any) -> Any:
    return leaf.copy() if is_key(leaf) else np.array(leaf)


def _weights(run: Progress) -> Weights:
    """Copy the weights to validate to the host: the next step overwrites those on the device."""
    params = jax.tree.map(lambda a, p: np.array(a, p.dtype), run.state.averaged, run.state.params)
    return Weights(params, jax.device_get(run.changed))


def _of_each_process(value: float, mesh: Mesh | None) -> list[float]:
    """Exchange a number among the hosts of a mesh, with all its 64 bits."""
    if mesh is None or not mesh.is_multi_process:
        return [value]
    halves = multihost_utils.process_allgather(np.array([value], float).view(np.uint32))
    return np.ascontiguousarray(halves).view(float).ravel().tolist()

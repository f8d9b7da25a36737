"""Epochs, early stopping and resuming."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import SupportsFloat, TypeVar

import optax
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import PyTree

from glocal_jax.errors import InputError
from glocal_jax.graphs.batching.epochs import Loader
from glocal_jax.training import checks, timing
from glocal_jax.training import logs as logging
from glocal_jax.training.checkpoints.identity import FitIdentity
from glocal_jax.training.checkpoints.resuming import Saver
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Epoch, best_epoch, finished
from glocal_jax.training.hosts import of_each_host
from glocal_jax.training.progress import Progress
from glocal_jax.training.stepper import Stepper
from glocal_jax.training.steps import Loss

M = TypeVar("M", bound=nnx.Module)


def fit(
    model: M,
    loss: Loss,
    batches: Loader | Callable[[int], Iterable[PyTree]] | Iterable[PyTree],
    validate: Callable[[M], SupportsFloat] | None,
    config: TrainConfig,
    *,
    optimizer: optax.GradientTransformation | None = None,
    mesh: Mesh | None = None,
    checkpoints: str | os.PathLike | None = None,
    checkpoint_seconds: float = 30.0,
    report: Callable[[list[Epoch]], None] | None = None,
    logs: str | Path | None = None,
    profile: str | Path | None = None,
) -> list[Epoch]:
    """Train a model's `nnx.Param`s, and leave it as it was after the best epoch.

    It warns if no weight has changed, if the scores are constant or only fall, and if
    `checkpoints` holds a finished run, or one whose `Batcher` or `Sampler` had other settings.

    Args:
        model: any Flax NNX module. It is changed in place.
        loss: `loss(model, batch, key)` gives the summed loss, with padding masked out, and the
            count to divide it by. `key` and the model's own key streams differ at each step. Other
            state that it changes, such as BatchNorm's, is carried from step to step and saved.
        batches: a `Batcher`, a `Sampler`, a list of batches, or a function from an epoch's number
            to its batches.
        validate: `validate(model)` gives a score after each epoch; higher is better. With None,
            every epoch is run and the last one's weights are kept.
        config: the settings.
        optimizer: any of optax's, in place of Adam at `config.learning_rate`.
        mesh: for data parallelism. Batches then have a leading axis over its devices.
        checkpoints: a folder, or a `gs://` or `s3://` address, to save to and resume from. A
            resumed run ends with the weights of an unbroken one. If `batches` is a function,
            resuming asks it for one earlier epoch again, to see that the data is the same.
        checkpoint_seconds: the least time between saves. The last epoch is always saved.
        report: is given the history so far after each epoch.
        logs: a folder for TensorBoard's logs. It needs the `tensorboard` extra.
        profile: a folder for a `jax.profiler` trace of one epoch: a new run's second, or a
            resumed run's first.

    Returns:
        An `Epoch` for each epoch, those before a resumption included.

    Raises:
        FloatingPointError: if the loss or a weight is no longer finite.
        InputError: if `validate` gives NaN, or `checkpoints` is in use or holds another run:
            one with other data, another loss, or other settings of the model or the optimiser.

    Example:
        >>> import numpy as np
        >>> from flax import nnx
        >>> from glocal_jax.training import TrainConfig, fit
        >>> def loss(model, batch, key):
        ...     x, y = batch
        ...     return ((model(x) - y) ** 2).sum(), len(x)
        >>> x = np.linspace(-1, 1, 8).reshape(8, 1)
        >>> model = nnx.Linear(1, 1, rngs=nnx.Rngs(0))
        >>> history = fit(model, loss, [(x, 3 * x)], None, TrainConfig(0.1, epochs=200))
        >>> round(model.kernel[0, 0].item(), 1)
        3.0
    """
    checks.check_arguments(model, validate, config, checkpoint_seconds)
    checks.warn_of_settings(config)
    epoch_of = checks.batches_by_epoch(batches)
    stepper = Stepper(model, loss, config, mesh, optimizer)
    run = Progress.new(model, config, optimizer)
    initial = run.best.params
    with contextlib.ExitStack() as stack:
        saver = None
        if checkpoints is not None:
            validates, moments = validate is not None, run.state.optimiser
            identity = FitIdentity(
                model, loss, batches, epoch_of, validates, config, optimizer, moments, mesh
            )
            saver = stack.enter_context(Saver.at(checkpoints, identity, checkpoint_seconds))
            run = saver.resumed(run, model, mesh)
            epoch_of = identity.watching
        history = run.history
        if finished(history, config):
            run.best.put_into(model)
            checks.warn_of_finished(checkpoints, history)
            return history

        run.move_to(mesh, stepper.layout)
        log = stack.enter_context(logging.tensorboard(logs, len(history)))
        if saver:
            saver.begin()
        traced = len(history) or min(1, config.epochs - 1)
        while not finished(history, config):
            number = len(history)
            with logging.trace(profile if number == traced else None):
                mean_loss, speed = stepper.run(run, epoch_of)
            weights = run.weights()
            try:
                checks.check_epoch(number, mean_loss, weights.params)
                weights.put_into(model)
                score = _score(validate, model, number, mesh)
            except (FloatingPointError, InputError):
                run.best.put_into(model)
                raise
            history.append(Epoch(number, mean_loss, score).timed(speed))
            if best_epoch(history) == number:
                run.best = weights
            if saver:
                with timing.phase("saving"):
                    saver.save_if_due(run, is_last=finished(history, config))
            log(history[-1])
            if report:
                report(list(history))
        of_each_host(0, mesh)  # no host returns before the last checkpoint is whole

    run.best.put_into(model)
    if config.learning_rate or optimizer is not None:
        checks.warn_if_unchanged(initial, weights.params)
    checks.warn_of_scores(history)
    return history


@timing.phase("validation")
def _score(
    validate: Callable[[M], SupportsFloat] | None, model: M, number: int, mesh: Mesh | None
) -> float:
    if validate is None:
        return math.nan
    score = of_each_host(checks.as_score(validate(model)), mesh)[0]  # the first host's decides
    checks.check_score(number, score)
    return score

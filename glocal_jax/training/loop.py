"""Epochs, early stopping and resuming."""

import dataclasses
import math
import re
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from glocal_jax.errors import InputError
from glocal_jax.training import storage
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.steps import Loss, initial_state, make_train_step

_CHECKPOINT, _KILLED_SAVE = r"epoch-\d{6}", r"\.epoch-\d{6}\.\w+"


class Epoch(NamedTuple):
    number: int  # from 0
    loss: float  # the mean over its batches
    score: float  # on validation; higher is better


def fit(
    model: nnx.Module,
    loss: Loss,
    batches: Callable[[int], Iterable[Any]],
    validate: Callable[[Any], float],
    config: TrainConfig,
    *,
    mesh: jax.sharding.Mesh | None = None,
    checkpoints: str | Path | None = None,
    checkpoint_seconds: float = 30.0,
    report: Callable[[list[Epoch]], None] | None = None,
) -> list[Epoch]:
    """Train a model's `nnx.Param`s, and leave it with those of the best epoch.

    Args:
        loss: `loss(model, batch, key)` gives a summed loss and the count to divide it by. `key`
            and the model's own key streams differ at each step. Other state stays fixed.
        batches: gives the batches of the epoch with that number, such as `Batcher.epoch`.
        validate: scores the model after each epoch. Higher is better.
        mesh: for data parallelism; batches then have a leading axis over its devices.
        checkpoints: a folder to save to after an epoch, at most every `checkpoint_seconds`, and
            to resume from. A resumed run ends with the weights of an unbroken one.
        report: is given the history so far after each epoch.
    """
    if jax.tree.leaves(nnx.state(model, nnx.BatchStat)):
        raise ValueError(
            "fit does not update batch statistics; use LayerNorm or a loop of your own"
        )
    parts: Any = nnx.split(model, nnx.Param, ...)
    graphdef, variables, constants = parts
    params = nnx.to_pure_dict(variables)
    train_step = make_train_step(graphdef, loss, config, mesh)
    state, best = initial_state(params, config), params
    history: list[Epoch] = []
    folder = None if checkpoints is None else Path(checkpoints)
    if folder and (latest := max(_named(folder, _CHECKPOINT), default=None)):
        (state, best), history = _restore(latest, (state, best), config)
    if mesh is not None:
        state, constants = jax.device_put((state, constants), jax.NamedSharding(mesh, jax.P()))

    saved_at = time.monotonic()
    while not _finished(history, config):
        number, losses = len(history), []
        rate = config.learning_rate * config.decay**number
        for batch in batches(number):
            state, value = train_step(state, constants, batch, rate)
            losses.append(value)
        if not losses:
            raise ValueError(f"epoch {number} has no batches to train on")
        mean_loss = float(np.mean(jax.device_get(losses)))
        averaged = jax.tree.map(lambda a, p: np.asarray(a, p.dtype), state.averaged, params)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves((mean_loss, averaged))):
            nnx.update(model, jax.device_put(best))
            raise FloatingPointError(
                f"training diverged in epoch {number + 1}; start a new run at a lower learning rate"
            )
        nnx.update(model, jax.device_put(averaged))
        history.append(Epoch(number, mean_loss, float(validate(model))))
        if _best_epoch(history) == number:
            best = averaged
        due = _finished(history, config) or time.monotonic() - saved_at >= checkpoint_seconds
        if folder and due and jax.process_index() == 0:
            _save(folder, (state, best), history, config)
            saved_at = time.monotonic()
        if report:
            report(history)
    nnx.update(model, jax.device_put(best))
    return history


def _best_epoch(history: list[Epoch]) -> int:
    return max(history, key=lambda e: -math.inf if math.isnan(e.score) else e.score).number


def _finished(history: list[Epoch], config: TrainConfig) -> bool:
    waited = len(history) - 1 - _best_epoch(history) if history else 0
    return len(history) >= config.epochs or waited >= max(config.patience, 1)


def _settings(config: TrainConfig) -> dict[str, Any]:
    """Give what must stay the same on resuming. A run may be given longer."""
    return {k: v for k, v in dataclasses.asdict(config).items() if k not in ("epochs", "patience")}


def _named(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob("*") if path.is_dir() and re.fullmatch(pattern, path.name)]


def _save(folder: Path, tree: Any, history: list[Epoch], config: TrainConfig) -> None:
    older = _named(folder, _CHECKPOINT) + _named(folder, _KILLED_SAVE)
    metadata = {"history": history, "config": _settings(config)}
    storage.save(
        folder / f"epoch-{len(history):06}", "checkpoint", metadata, storage.flatten(tree, "run")
    )
    for path in older:
        shutil.rmtree(path)


def _restore(path: Path, like: Any, config: TrainConfig) -> tuple[Any, list[Epoch]]:
    metadata, arrays = storage.load(path, "checkpoint")
    try:
        if changed := [k for k, v in metadata["config"].items() if _settings(config)[k] != v]:
            raise ValueError(f"it was trained with another {changed[0]}")
        return storage.unflatten(like, arrays, "run"), [Epoch(*e) for e in metadata["history"]]
    except (ValueError, KeyError) as error:
        raise InputError(f"{path}: belongs to another run: {error}") from error

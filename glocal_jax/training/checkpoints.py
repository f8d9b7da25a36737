"""A run's checkpoints: saving, resuming, and the best weights."""

import dataclasses
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
from flax import nnx

from glocal_jax.errors import InputError
from glocal_jax.training import storage
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.gradients import Named, named, replaced
from glocal_jax.training.history import Epoch, Speed
from glocal_jax.training.steps import TrainState

KIND = "checkpoint"
_CHECKPOINT, _KILLED_SAVE = r"epoch-\d{6}", r"\.epoch-\d{6}\.\w+"
_STATE, _BEST, _CHANGED, _BEST_CHANGED = "run.0", "run.1", "run.2", "run.3"

M = TypeVar("M", bound=nnx.Module)


class Weights(NamedTuple):
    params: Any
    changed: Named  # the other state that training changes, such as BatchNorm's

    def put_into(self, model: nnx.Module) -> None:
        params, changed = jax.device_put(self)
        nnx.update(model, params, replaced(nnx.state(model, nnx.Not(nnx.Param)), changed))


@dataclasses.dataclass
class Progress:
    """All that a run needs to go on."""

    state: TrainState
    changed: Named
    best: Weights
    history: list[Epoch]


def _named(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob("*") if path.is_dir() and re.fullmatch(pattern, path.name)]


def latest(folder: Path) -> Path | None:
    return max(_named(folder, _CHECKPOINT), default=None)


def _settings(config: TrainConfig) -> dict[str, Any]:
    """Give what must stay the same on resuming. A run may be given longer."""
    return {k: v for k, v in dataclasses.asdict(config).items() if k not in ("epochs", "patience")}


def save(folder: Path, run: Progress, config: TrainConfig) -> None:
    older = _named(folder, _CHECKPOINT) + _named(folder, _KILLED_SAVE)
    speeds = [epoch.speed for epoch in run.history]
    metadata = {"history": run.history, "config": _settings(config), "speeds": speeds}
    arrays = {
        **storage.flatten(run.state, _STATE),
        **storage.flatten(run.best.params, _BEST),
        **storage.flatten(run.changed, _CHANGED),
        **storage.flatten(run.best.changed, _BEST_CHANGED),
    }
    storage.save(folder / f"epoch-{len(run.history):06}", KIND, metadata, arrays)
    for path in older:
        shutil.rmtree(path)


def _whole(like: Any, arrays: storage.Arrays, prefix: str) -> Any:
    """Read a tree that must have just the stored arrays."""
    tree = storage.unflatten(like, arrays, prefix)
    stored = {name for name in arrays if name.startswith(f"{prefix}.")}
    if extra := stored - storage.flatten(tree, prefix).keys():
        raise ValueError(f"this model and optimizer have no array {min(extra)}")
    return tree


def _changed(model: nnx.Module, arrays: storage.Arrays, prefix: str) -> Named:
    others = named(nnx.state(model, nnx.Not(nnx.Param)))
    return _whole({k: v for k, v in others.items() if f"{prefix}.{k}" in arrays}, arrays, prefix)


def _best(model: nnx.Module, arrays: storage.Arrays) -> Weights:
    params = nnx.to_pure_dict(nnx.state(model, nnx.Param))
    return Weights(_whole(params, arrays, _BEST), _changed(model, arrays, _BEST_CHANGED))


def resume(path: Path, model: nnx.Module, like: TrainState, config: TrainConfig) -> Progress:
    metadata, arrays = storage.load(path, KIND)
    try:
        if changed := [k for k, v in metadata["config"].items() if _settings(config)[k] != v]:
            raise ValueError(f"it was trained with another {changed[0]}")
        history = [Epoch(*scores) for scores in metadata["history"]]
        for epoch, speed in zip(history, metadata.get("speeds", ()), strict=False):
            epoch.timed(speed and Speed(*speed))
        state, best = _whole(like, arrays, _STATE), _best(model, arrays)
        return Progress(state, _changed(model, arrays, _CHANGED), best, history)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: belongs to another run: {error}") from error


def restore(model: M, checkpoints: str | Path) -> M:
    """Give a model the best weights that `fit` saved in a folder, and return it.

    State that training changed, such as BatchNorm's, is that of the same epoch.
    """
    folder = Path(checkpoints)
    path = folder if (folder / storage.HEADER).exists() else latest(folder)
    if path is None:
        raise InputError(f"{folder}: holds no checkpoint; give the folder that fit saved to")
    _, arrays = storage.load(path, KIND)
    try:
        best = _best(model, arrays)
    except ValueError as error:
        raise InputError(f"{path}: belongs to another model: {error}") from error
    best.put_into(model)
    return model

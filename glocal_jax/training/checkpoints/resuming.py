"""Save a run of `fit`, resume it, and restore its best weights."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, PyTree

from glocal_jax.errors import InputError
from glocal_jax.storage import trees
from glocal_jax.training import checks
from glocal_jax.training.checkpoints.identity import FitIdentity
from glocal_jax.training.checkpoints.places import Checkpoint, CheckpointFolder, folder_at
from glocal_jax.training.history import Epoch, Speed
from glocal_jax.training.hosts import check_hosts_are_joined, of_each_host
from glocal_jax.training.progress import Progress
from glocal_jax.training.steps import TrainState
from glocal_jax.training.variables import Named, Weights, named, others_of, params_of

# Prefixes of the stored arrays' names.
_STATE, _BEST, _CHANGED, _BEST_CHANGED = "run.0", "run.1", "run.2", "run.3"

M = TypeVar("M", bound=nnx.Module)


def save(folder: CheckpointFolder, run: Progress, identity: FitIdentity) -> None:
    speeds = [epoch.speed for epoch in run.history]
    metadata = {"history": run.history, "speeds": speeds} | identity.recorded()
    arrays = {
        **trees.flatten(run.state, _STATE),
        **trees.flatten(run.best.params, _BEST),
        **trees.flatten(run.changed, _CHANGED),
        **trees.flatten(run.best.changed, _BEST_CHANGED),
    }
    folder.save(len(run.history), metadata, arrays)


def resume(
    checkpoint: Checkpoint, model: nnx.Module, like: TrainState, identity: FitIdentity
) -> Progress:
    path, metadata, arrays = checkpoint
    try:
        identity.check_same_as(metadata)
        state = _read_tree(like, arrays, _STATE)
        _check_types(state.params, like.params)
        changed = _read_changed(model, arrays, _CHANGED)
        history = _read_history(metadata)
        identity.check_same_loss(metadata, history)
        return Progress(state, changed, _read_best(model, arrays), history)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: belongs to another run: {error}. Choose another folder; to start from its "
            "weights, call restore first"
        ) from error


def restore(model: M, checkpoints: str | os.PathLike) -> M:
    """Give a model the best weights that `fit` saved.

    State that training changed, such as BatchNorm's, is that of the same epoch. The weights take
    the model's own floating-point type.

    Args:
        model: one of the same shapes as the model that was trained. It is changed in place.
        checkpoints: the folder or address that `fit` was given.

    Returns:
        The same model.

    Raises:
        InputError: if there is no checkpoint, or it is damaged or another model's.

    Example:
        >>> import numpy as np
        >>> from flax import nnx
        >>> from glocal_jax.training import TrainConfig, fit, restore
        >>> def loss(model, x, key):
        ...     return (model(x) ** 2).sum(), len(x)
        >>> trained = nnx.Linear(2, 1, rngs=nnx.Rngs(0))
        >>> batches = [np.ones((4, 2))]
        >>> _ = fit(trained, loss, batches, None, TrainConfig(epochs=1), checkpoints="run")
        >>> model = restore(nnx.Linear(2, 1, rngs=nnx.Rngs(1)), "run")
        >>> np.array_equal(model.kernel[...], trained.kernel[...])
        True
    """
    checkpoint = folder_at(checkpoints).latest()
    if checkpoint is None:
        raise InputError(f"{checkpoints}: holds no checkpoint; give the folder that fit saved to")
    try:
        best = _read_best(model, checkpoint.arrays)
    except ValueError as error:
        raise InputError(f"{checkpoint.path}: belongs to another model: {error}") from error
    best.put_into(model)
    return model


def _read_history(metadata: dict[str, Any]) -> list[Epoch]:
    history = [
        Epoch(number, loss, math.nan if math.isnan(score) else score)  # so that tuples are equal
        for number, loss, score in metadata["history"]
    ]
    for epoch, speed in zip(history, metadata.get("speeds", ()), strict=False):
        epoch.timed(speed and Speed(*speed))
    return history


def _read_tree(like: PyTree, arrays: trees.Arrays, prefix: str) -> PyTree:
    """Read a tree that must have just the stored arrays."""
    tree = trees.unflatten(like, arrays, prefix)
    names = {name for name in arrays if name.startswith(f"{prefix}.")}
    if extra := names - trees.flatten(tree, prefix).keys():
        raise ValueError(f"this model and optimizer have no array {min(extra)}")
    return tree


def _read_weights(like: PyTree, arrays: trees.Arrays, prefix: str) -> PyTree:
    def converted(saved: np.ndarray, own: Array) -> np.ndarray:
        is_float = jnp.issubdtype(saved.dtype, jnp.floating)
        return saved.astype(jnp.result_type(own)) if is_float else saved

    return jax.tree.map(converted, _read_tree(like, arrays, prefix), like)


def _read_changed(model: nnx.Module, arrays: trees.Arrays, prefix: str) -> Named:
    others = named(others_of(model))
    changed = {name: array for name, array in others.items() if f"{prefix}.{name}" in arrays}
    return _read_weights(changed, arrays, prefix)


def _read_best(model: nnx.Module, arrays: trees.Arrays) -> Weights:
    params = _read_weights(params_of(model), arrays, _BEST)
    return Weights(params, _read_changed(model, arrays, _BEST_CHANGED))


def _check_types(saved: PyTree, own: PyTree) -> None:
    for saved_array, array in zip(jax.tree.leaves(saved), jax.tree.leaves(own), strict=True):
        if saved_array.dtype != jnp.result_type(array):
            raise ValueError(f"its weights are {saved_array.dtype}, and the model's {array.dtype}")


class Saver:
    """Every host reads the folder, and the first one writes it."""

    def __init__(self, folder: CheckpointFolder, identity: FitIdentity, seconds: float) -> None:
        self._folder = folder
        self._identity = identity
        self._seconds = seconds
        self._saved_at = time.monotonic()

    @classmethod
    @contextlib.contextmanager
    def at(cls, path: str | os.PathLike, identity: FitIdentity, seconds: float) -> Iterator[Self]:
        check_hosts_are_joined()
        folder = folder_at(path)
        with folder.claimed():
            identity.read(path)
            yield cls(folder, identity, seconds)

    def resumed(self, new: Progress, model: nnx.Module, mesh: Mesh | None) -> Progress:
        """Give the folder's run, or else the `new` one."""
        run = new
        if checkpoint := self._folder.latest():
            run = resume(checkpoint, model, new.state, self._identity)
            if change := self._identity.other_batching(checkpoint.metadata):
                checks.warn(
                    f"{self._folder} holds a run whose batches were made with {change}, and it "
                    "is resumed all the same; for a new run, choose another folder"
                )
        if len(set(of_each_host(len(run.history), mesh))) > 1:
            raise InputError(
                f"{self._folder}: the hosts find different checkpoints; use a shared folder"
            )
        return run

    def begin(self) -> None:
        self._saved_at = time.monotonic()
        if jax.process_index() == 0:
            self._folder.begin()

    def save_if_due(self, run: Progress, is_last: bool) -> None:
        is_due = is_last or time.monotonic() - self._saved_at >= self._seconds
        if is_due and jax.process_index() == 0:
            save(self._folder, run, self._identity)
            self._saved_at = time.monotonic()

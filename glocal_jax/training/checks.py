"""Slips in a call of `fit` that would otherwise end in a wrong model and no word."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import PyTree
from jraph import GraphsTuple

from glocal_jax.errors import InputError
from glocal_jax.graphs.batching.epochs import Batches, Loader
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.graphs.fields import check_graphs
from glocal_jax.settings import Range, checked_field
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Epoch
from glocal_jax.training.variables import Params, params_of

_FALLING = 5  # epochs of ever lower scores, after which the sign is likelier wrong than the model


def check_arguments(model: object, validate: object, config: object, seconds: object) -> None:
    if not isinstance(model, nnx.Module):
        raise TypeError(f"fit trains a Flax NNX module, not {type(model).__name__}")
    if not jax.tree.leaves(params_of(model)):
        raise ValueError("the model has no nnx.Param, so there is nothing to train")
    if validate is not None and not callable(validate):
        raise TypeError("validate must be None, or a function from the model to its score")
    if not isinstance(config, TrainConfig):
        raise TypeError(f"config must be a TrainConfig, not {type(config).__name__}")
    checked_field("checkpoint_seconds", seconds, Annotated[float, Range(most=math.inf)])


def warn_of_settings(config: TrainConfig) -> None:
    if config.decay == 0 and config.epochs > 1:
        warn("decay=0 stops all learning after the first epoch; decay=1 keeps the rate constant")


def batches_by_epoch(batches: Any) -> Callable[[int], Iterable[PyTree]]:
    """Give a function from an epoch's number to its batches, whose graphs it checks.

    Inside the step, an index that is out of range would silently drop its edge.
    """
    if isinstance(batches, Dataset):
        raise TypeError("fit takes batches: write Batcher(dataset, batch_size, shuffle=True)")
    if isinstance(batches, GraphsTuple | Mapping):
        raise TypeError("fit takes a list of batches: write [batch] for one step an epoch")
    if isinstance(batches, Loader):
        return batches.epoch
    if isinstance(batches, list | tuple):
        _check_each(batches)
        return lambda _: batches
    source = batches if callable(batches) else lambda _: batches
    first: int | None = None

    def epoch_of(number: int) -> Iterable[PyTree]:
        nonlocal first
        first = number if first is None else first
        own = source(number)
        if isinstance(own, Batches):  # its loader has checked them
            return own
        if isinstance(own, list | tuple):
            _check_each(own, on_device_too=number == first)
            return own
        return (_checked(batch, n, number == first) for n, batch in enumerate(own))

    return epoch_of


def _check_each(batches: Sequence[PyTree], on_device_too: bool = True) -> None:
    for number, batch in {id(batch): (n, batch) for n, batch in enumerate(batches)}.values():
        _checked(batch, number, on_device_too)


def _checked(batch: PyTree, number: int, on_device_too: bool) -> PyTree:
    """Reading an accelerator's arrays stalls it, so the caller asks for that in one epoch only."""
    is_on_host = not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(batch))
    if on_device_too or is_on_host or jax.default_backend() == "cpu":
        check_graphs(batch, f"batch {number}")
    return batch


def as_score(score: Any) -> float:
    try:
        return float(score)
    except (TypeError, ValueError):
        raise TypeError(f"validate must give one number, not {score!r:.60}") from None


def check_epoch(number: int, mean_loss: float, params: Params) -> None:
    if not all(np.isfinite(array).all() for array in jax.tree.leaves((mean_loss, params))):
        raise FloatingPointError(
            f"training diverged in epoch {number + 1}; start a new run at a lower learning rate"
        )


def check_score(number: int, score: float) -> None:
    if math.isnan(score):
        raise InputError(
            f"validate gave NaN after epoch {number + 1}, so no best epoch can be chosen; "
            "is the validation set empty?"
        )


def warn_of_scores(history: list[Epoch]) -> None:
    scores = [epoch.score for epoch in history]
    if len(scores) > 1 and all(a == b for a, b in itertools.pairwise(scores)):
        warn(
            f"validate gave the same score, {scores[0]:g}, after all {len(scores)} epochs, so the "
            "first epoch's weights are kept; with validate=None, fit keeps the last"
        )
    elif len(scores) >= _FALLING and all(a > b for a, b in itertools.pairwise(scores)):
        warn(
            "validate's score fell in every epoch, so the first epoch's weights are kept; higher "
            "must be better, so give a loss as its negative"
        )


def warn_of_finished(folder: object, history: list[Epoch]) -> None:
    warn(
        f"nothing was trained: {folder} holds a finished run of {len(history)} epochs, whose best "
        "weights are loaded; give more epochs and patience, or another folder"
    )


def warn_if_unchanged(before: Params, after: Params) -> None:
    if all(map(np.array_equal, jax.tree.leaves(before), jax.tree.leaves(after))):
        warn("training changed no weight; does the loss use the model that it is given?")


def warn(message: str) -> None:
    """Warn the caller of `fit`, from a function that `fit` calls."""
    warnings.warn(message, stacklevel=4)

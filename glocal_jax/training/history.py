"""What `fit` reports of each epoch, and which epoch is best."""

import math
from typing import NamedTuple

from glocal_jax.training.config import TrainConfig


class Speed(NamedTuple):
    """How an epoch's training went. Validation and saving are not counted."""

    examples: int  # a Batcher's graphs, a Sampler's seeds, or else the sum of the loss's counts
    seconds: float  # without compiling
    compile_seconds: float
    waiting: float  # the share of `seconds` that the device may have stood idle for lack of data
    padding: float | None  # the share of nodes, seeds or tokens, where the source knows it

    @property
    def examples_per_second(self) -> float:
        return self.examples / max(self.seconds, 1e-9)

    def __str__(self) -> str:
        notes = [f"{self.examples_per_second:,.0f} examples/s", f"{self.waiting:.0%} waiting"]
        if self.padding is not None:
            notes.append(f"{self.padding:.0%} padding")
        if self.compile_seconds:
            notes.append(f"{self.compile_seconds:.1f} s compiling")
        return ", ".join(notes)


class _Scores(NamedTuple):
    number: int  # from 0
    loss: float  # the mean over its batches
    score: float  # on validation; higher is better


class Epoch(_Scores):
    """One epoch of `fit`'s history: the tuple `(number, loss, score)`.

    Args:
        number: from 0.
        loss: the mean of its batches' mean losses.
        score: what `validate` gave after it, or NaN without validation.

    Attributes:
        speed: how its training went. It prints as one line, and has `examples`, `seconds`,
            `examples_per_second`, `compile_seconds`, `waiting` and `padding`. It is outside the
            tuple, so equal runs compare equal. It is None if a checkpoint did not record it.

    Example:
        >>> from glocal_jax.training import Epoch
        >>> history = [Epoch(0, 0.9, 0.71), Epoch(1, 0.5, 0.78), Epoch(2, 0.3, 0.75)]
        >>> max(history, key=lambda epoch: epoch.score).number
        1
    """

    speed: Speed | None = None

    def timed(self, speed: Speed | None) -> "Epoch":
        """Set `speed`, and give this epoch."""
        self.speed = speed
        return self


def best_epoch(history: list[Epoch]) -> int:
    """Give the first epoch with the highest score, or the last if none has a score."""
    scored = [epoch for epoch in history if not math.isnan(epoch.score)]
    return max(scored, key=lambda epoch: epoch.score, default=history[-1]).number


def finished(history: list[Epoch], config: TrainConfig) -> bool:
    waited = len(history) - 1 - best_epoch(history) if history else 0
    return len(history) >= config.epochs or waited >= max(config.patience, 1)

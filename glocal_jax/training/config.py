"""Settings of the training loop."""

import dataclasses
import math
from typing import Annotated

from glocal_jax.settings import Checked, Count, Range, Seed, Share
from glocal_jax.settings import Sections as Sections


@dataclasses.dataclass(frozen=True)
class TrainConfig(Checked):
    """The settings of `fit`. They are checked when it is made, and NumPy's scalars are taken.

    `l2` and `weight_decay` spare biases and norms' scales: any parameter named "bias" or "scale",
    and any with fewer than two axes.

    Args:
        learning_rate: Adam's. An `optimizer` given to `fit` has its own, and this is not used.
        decay: multiplies the learning rate, or an `optimizer`'s updates, after each epoch; 1 for
            a constant rate.
        l2: adds `l2` times the weights to their gradient, after clipping. That is the gradient of
            `l2 / 2` times their squares, which the reported loss leaves out.
        weight_decay: decoupled, as in AdamW. It is refused beside an `optimizer`.
        clip: the largest norm of the whole gradient; 0 for no limit.
        average: validate and keep a moving average of the weights, with this decay; 0 for none.
            It also forgets the first steps, so at 1 it spans about the last fifth of the run.
        epochs: the most to run.
        patience: stop after this many epochs with no better validation score.
        batch_size: for callers that make the batches. `fit` takes them as they come.
        seed: of dropout, from 0 to 2**32 - 1.

    Raises:
        InputError: if a setting has the wrong type or is out of range.

    Example:
        >>> from glocal_jax.training import TrainConfig
        >>> TrainConfig(learning_rate=0.01, epochs=50).patience
        20
        >>> TrainConfig(clip=-1)
        Traceback (most recent call last):
        glocal_jax.errors.InputError: clip must be a number from 0, not -1
    """

    learning_rate: float = 0.001
    decay: float = 1.0
    l2: float = 0.0
    weight_decay: float = 0.0
    clip: Annotated[float, Range(most=math.inf)] = 0.0
    average: Share = 0.0
    epochs: Annotated[int, Range(1, math.inf)] = 200
    patience: Annotated[int, Range(most=math.inf)] = 20
    batch_size: Count = 8
    seed: Seed = 0

    def __post_init__(self) -> None:
        for name in ("clip", "average"):
            if getattr(self, name) is None or getattr(self, name) is False:  # both mean "off"
                object.__setattr__(self, name, 0.0)
        super().__post_init__()

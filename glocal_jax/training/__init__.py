"""The one training loop: steps, early stopping, data parallelism and checkpoints.

A saved model holds a `TrainConfig`, and opening it should not import the trainer. So the trainer's
functions are imported when they are first used.
"""

import importlib
from typing import TYPE_CHECKING

from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Epoch

__all__ = ["Epoch", "TrainConfig", "data_mesh", "fit", "restore"]

if TYPE_CHECKING:
    from glocal_jax.training.checkpoints.resuming import restore
    from glocal_jax.training.loop import fit
    from glocal_jax.training.steps import data_mesh
else:
    _MODULES = {"data_mesh": "steps", "fit": "loop", "restore": "checkpoints.resuming"}

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

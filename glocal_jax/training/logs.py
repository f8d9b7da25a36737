"""TensorBoard's logs and the profiler's trace."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import jax

from glocal_jax.errors import require
from glocal_jax.storage.folders import local_path
from glocal_jax.training.history import Epoch


@contextlib.contextmanager
def tensorboard(folder: str | Path | None, first: int) -> Iterator[Callable[[Epoch], None]]:
    """Give a function that logs an epoch. What a killed run logged from `first` on is hidden."""
    if folder is None:
        yield lambda _: None
        return
    path = local_path(folder).resolve()  # the writer takes what is before a colon for a protocol
    library = require("tensorboardX", "tensorboard")
    if jax.process_index():
        yield lambda _: None
        return

    def log(epoch: Epoch) -> None:
        scalars: dict[str, float | None] = {"loss": epoch.loss, "validation": epoch.score}
        for name in ("examples_per_second", "waiting", "padding", "compile_seconds"):
            scalars[f"speed/{name}"] = getattr(epoch.speed, name)
        for name, value in scalars.items():
            if value is not None and not math.isnan(value):
                writer.add_scalar(name, value, epoch.number + 1)
        writer.flush()

    with library.SummaryWriter(str(path), purge_step=first + 1) as writer:
        yield log


def trace(folder: str | Path | None) -> contextlib.AbstractContextManager:
    return contextlib.nullcontext() if folder is None else jax.profiler.trace(folder)

"""One call of `fit` and its checkpoints: where it starts, and when it saves."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Self

import jax
from flax import nnx
from jax.sharding import Mesh

from glocal_jax.errors import InputError
from glocal_jax.training import checks
from glocal_jax.training.checkpoints import saving
from glocal_jax.training.checkpoints.folders import CheckpointFolder
from glocal_jax.training.checkpoints.identity import FitIdentity
from glocal_jax.training.checkpoints.progress import Progress
from glocal_jax.training.hosts import of_each_host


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
        folder = saving.folder_at(path)
        with folder.claimed():
            yield cls(folder, identity, seconds)

    def resumed(self, new: Progress, model: nnx.Module, mesh: Mesh | None) -> Progress:
        """Give the folder's run, or else the `new` one."""
        run = new
        if checkpoint := self._folder.latest():
            run = saving.resume(checkpoint, model, new.state, self._identity)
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
        if jax.process_index() == 0:
            self._folder.begin()

    def save_if_due(self, run: Progress, is_last: bool) -> None:
        is_due = is_last or time.monotonic() - self._saved_at >= self._seconds
        if is_due and jax.process_index() == 0:
            saving.save(self._folder, run, self._identity)
            self._saved_at = time.monotonic()

"""Where a run's checkpoints are kept, and the usual place: a folder of the file system."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from glocal_jax.errors import InputError
from glocal_jax.storage import models
from glocal_jax.training.checkpoints import claims

KIND = "checkpoint"
CHECKPOINT = r"epoch-(\d{6,})(-[0-9a-f]{32})?"  # in a bucket, it ends with its writer's token
_KILLED_SAVE = r"\.epoch-\d{6,}\.\w+"


class Checkpoint(NamedTuple):
    path: str
    metadata: dict[str, Any]
    arrays: models.Arrays


class CheckpointFolder(Protocol):
    def claimed(self) -> contextlib.AbstractContextManager[None]:
        """Hold the folder for one run, from before it reads to its end."""

    def latest(self) -> Checkpoint | None:
        """Read the newest whole checkpoint."""

    def begin(self) -> None:
        """Get ready to save, so that a folder that cannot be written fails before training."""

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: models.Arrays) -> None:
        """Add a checkpoint, and remove the older ones once it is whole."""


def epochs_in(name: str) -> int:
    """Give the number of epochs in a checkpoint's name, or 0 for any other name."""
    match = re.fullmatch(CHECKPOINT, name)
    return int(match[1]) if match else 0


def checkpoints_in(folder: Path) -> list[Path]:
    """List a folder's checkpoints, the oldest first."""
    found = [path for path in folder.glob("epoch-*") if epochs_in(path.name) and path.is_dir()]
    return sorted(found, key=lambda path: epochs_in(path.name))


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def claimed(self) -> contextlib.AbstractContextManager[None]:
        if (self._path / models.HEADER).exists():
            raise InputError(f"{self}: is itself a model or a checkpoint; give a folder for them")
        return claims.claimed(self._path)

    def latest(self) -> Checkpoint | None:
        is_checkpoint = (self._path / models.HEADER).exists()
        paths = [self._path] if is_checkpoint else checkpoints_in(self._path)
        return Checkpoint(str(paths[-1]), *models.load(paths[-1], KIND)) if paths else None

    def begin(self) -> None:
        if not os.access(self._path, os.W_OK):
            raise InputError(f"{self._path}: checkpoints cannot be written there")

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: models.Arrays) -> None:
        older = checkpoints_in(self._path)
        models.save(self._path / f"epoch-{n_epoch:06}", KIND, metadata, arrays)
        killed = [path for path in self._path.glob(".*/") if re.fullmatch(_KILLED_SAVE, path.name)]
        for path in older + killed:
            shutil.rmtree(path)

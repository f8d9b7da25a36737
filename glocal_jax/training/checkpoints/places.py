"""Where a run's checkpoints are kept: a folder of the file system, or a bucket."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
from etils import epath

from glocal_jax.errors import InputError
from glocal_jax.storage import folders, models, trees

LOCK = ".lock"


@contextlib.contextmanager
def claimed(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keep other runs out of a folder, which is made if need be.

    A second run is refused, unless it is to `wait`. The first of several hosts holds it for all.
    """
    if jax.process_index():
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(folders.locked(folder / LOCK, wait))
        except TimeoutError:
            raise InputError(f"{folder}: another process is training there") from None
        stack.callback(_remove, folder / LOCK)  # while it is still held
        yield


def _remove(lock: Path) -> None:
    with contextlib.suppress(OSError):  # Windows removes it on release
        lock.unlink()


KIND = "checkpoint"
CHECKPOINT = r"epoch-(\d{6,})(-[0-9a-f]{32})?"  # in a bucket, it ends with its writer's token
_KILLED_SAVE = r"\.epoch-\d{6,}\.\w+"


class Checkpoint(NamedTuple):
    path: str
    metadata: dict[str, Any]
    arrays: trees.Arrays


class CheckpointFolder(Protocol):
    def claimed(self) -> contextlib.AbstractContextManager[None]:
        """Hold the folder for one run, from before it reads to its end."""

    def latest(self) -> Checkpoint | None:
        """Read the newest whole checkpoint."""

    def begin(self) -> None:
        """Get ready to save, so that a folder that cannot be written fails before training."""

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: trees.Arrays) -> None:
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
        if (self._path / folders.HEADER).exists():
            raise InputError(f"{self}: is itself a model or a checkpoint; give a folder for them")
        return claimed(self._path)

    def latest(self) -> Checkpoint | None:
        is_checkpoint = (self._path / folders.HEADER).exists()
        paths = [self._path] if is_checkpoint else checkpoints_in(self._path)
        return Checkpoint(str(paths[-1]), *models.load(paths[-1], KIND)) if paths else None

    def begin(self) -> None:
        if not os.access(self._path, os.W_OK):
            raise InputError(f"{self._path}: checkpoints cannot be written there")

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: trees.Arrays) -> None:
        older = checkpoints_in(self._path)
        models.save(self._path / f"epoch-{n_epoch:06}", KIND, metadata, arrays)
        killed = [path for path in self._path.glob(".*/") if re.fullmatch(_KILLED_SAVE, path.name)]
        for path in older + killed:
            shutil.rmtree(path)


_SCHEMES = ("gs://", "s3://")
_FILES = "files.json"


class Bucket:
    """All listing is by `glob`, which unlike `iterdir` and `exists` is not served from a cache."""

    def __init__(self, url: str) -> None:
        if not url.startswith(_SCHEMES):
            raise InputError(f"{url}: checkpoints take {' or '.join(_SCHEMES)}; {folders.MOUNT_IT}")
        if set(url) & set("*?[]#"):  # these would match other runs' folders
            raise InputError(f"{url}: the address of checkpoints may hold none of * ? [ ] #")
        self._root = epath.Path(url)
        self._token = uuid.uuid4().hex
        self._owner = self._root / f"owner-{self._token}"
        self._has_begun = False

    def __str__(self) -> str:
        return str(self._root)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self._has_begun:
                with contextlib.suppress(OSError), self._explained():
                    self._owner.unlink(missing_ok=True)

    def latest(self) -> Checkpoint | None:
        with self._explained(), tempfile.TemporaryDirectory() as scratch:
            uploaded = [listing.parent for listing in self._root.glob(f"epoch-*/{_FILES}")]
            newest = max(uploaded, key=lambda path: epochs_in(path.name), default=None)
            if newest is None or not epochs_in(newest.name):
                return None
            _download(newest, Path(scratch).resolve())
            try:
                return Checkpoint(str(newest), *models.load(scratch, KIND))
            except InputError as error:
                raise InputError(str(error).replace(scratch, str(newest))) from error

    def begin(self) -> None:
        with self._explained():
            earlier_owners = list(self._root.glob("owner-" + "?" * len(self._token)))
            self._owner.write_text("This run may save here.\n")
            self._has_begun = True
            for owner in earlier_owners:
                owner.unlink(missing_ok=True)

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: trees.Arrays) -> None:
        target = self._root / f"epoch-{n_epoch:06}-{self._token}"
        with self._explained(), tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "checkpoint")
            models.save(local, KIND, metadata, arrays)
            older = [path for path in self._root.glob("epoch-*") if epochs_in(path.name)]
            names = _upload(local, target)
            if self._owner.name not in {path.name for path in self._root.glob("owner-*")}:
                target.rmtree(missing_ok=True)
                raise InputError(f"{self}: a later run has taken this folder over")
            (target / _FILES).write_text(json.dumps(names))
            for path in older:
                (path / _FILES).unlink(missing_ok=True)  # first, so that no half of it is ever read
                path.rmtree(missing_ok=True)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each service's client has errors of its own
            cause = str(error).strip().partition("\n")[0][:200]
            raise OSError(f"{self}: {type(error).__name__}: {cause}") from error


def _upload(local: Path, target: epath.Path) -> list[str]:
    names = [path.relative_to(local).as_posix() for path in local.rglob("*") if path.is_file()]
    for name in names:
        (target / name).write_bytes((local / name).read_bytes())
    return names


def _download(source: epath.Path, local: Path) -> None:
    for name in json.loads((source / _FILES).read_text()):
        path = (local / name).resolve()
        if not path.is_relative_to(local):
            raise InputError(f"{source}: damaged: it lists a file outside itself")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((source / name).read_bytes())


def folder_at(path: str | os.PathLike) -> CheckpointFolder:
    if url := folders.url_of(path):
        return Bucket(url)
    return LocalFolder(Path(path))

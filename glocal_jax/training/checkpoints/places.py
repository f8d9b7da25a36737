"""Where a run's checkpoints are kept: a folder of the file system, or a bucket.

Either holds the newest whole checkpoint of one run. An older one is removed only when the new one
is whole, and only if it can be shown to be that run's.
"""

import contextlib
import functools
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax

from glocal_jax.errors import InputError
from glocal_jax.storage import folders, models
from glocal_jax.storage.trees import Arrays

KIND = "checkpoint"
LOCK = ".glocal.lock"
_CHECKPOINT = r"epoch-(\d{6,})"
_TOKEN = "-[0-9a-f]{32}"  # names a run that holds no lock
_SCHEMES = ("gs://", "s3://")
_FILES = "files.json"  # marks an upload as whole


class Checkpoint(NamedTuple):
    path: str
    metadata: dict[str, Any]
    arrays: Arrays


class CheckpointFolder(Protocol):
    def claimed(self) -> contextlib.AbstractContextManager[object]:
        """Hold the folder for one run, from before it reads to its end."""

    def latest(self) -> Checkpoint | None:
        """Read the newest whole checkpoint."""

    def begin(self) -> None:
        """Get ready to save, so that a folder that cannot be written fails before training."""

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: Arrays) -> None:
        """Add a checkpoint, and remove the older ones once it is whole."""


def folder_at(path: str | os.PathLike) -> CheckpointFolder:
    url = folders.url_of(path)
    return Bucket(url) if url else LocalFolder(Path(path))


def epochs_in(name: str) -> int:
    """Give the number of epochs in a checkpoint's name, or 0 for any other name."""
    match = re.fullmatch(f"{_CHECKPOINT}({_TOKEN})?", name)
    return int(match[1]) if match else 0


def checkpoints_in(folder: Path) -> list[Path]:
    """List the folders that are named as checkpoints are, the oldest first."""
    found = [path for path in folder.glob("epoch-*") if epochs_in(path.name) and path.is_dir()]
    return sorted(found, key=lambda path: epochs_in(path.name))


@contextlib.contextmanager
def claimed(folder: Path, wait: bool = False) -> Iterator[bool]:
    """Keep other runs out of a folder, which is made if need be. Give whether it is locked.

    A second run is refused, unless it is to `wait`. The first of several hosts holds it for all.
    """
    if jax.process_index():
        yield False
        return
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            is_locked = stack.enter_context(folders.locked(folder / LOCK, wait))
        except TimeoutError:
            raise InputError(f"{folder}: another process is training there") from None
        stack.callback(_remove_lock, folder / LOCK)  # while it is still held
        yield is_locked


def _remove_lock(lock: Path) -> None:
    with contextlib.suppress(OSError):  # Windows removes it on release
        lock.unlink()


def _taken_over(folder: object) -> InputError:
    return InputError(f"{folder}: a later run has taken this folder over")


class LocalFolder:
    """Checkpoints in a folder, which a lock keeps for one run.

    Where files cannot be locked, the run that began last writes its token to `.glocal.owner`, and
    an earlier one stops at its next save.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._owner = path / ".glocal.owner"
        self._token = uuid.uuid4().hex
        self._is_locked = False

    def __str__(self) -> str:
        return str(self._path)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        if (self._path / folders.HEADER).exists():
            raise InputError(f"{self}: is itself a model or a checkpoint; give a folder for them")
        with claimed(self._path) as self._is_locked:
            try:
                yield
            finally:
                if self._is_owner():
                    self._owner.unlink()

    def latest(self) -> Checkpoint | None:
        is_checkpoint = (self._path / folders.HEADER).exists()
        paths = [self._path] if is_checkpoint else checkpoints_in(self._path)
        return Checkpoint(str(paths[-1]), *models.load(paths[-1], KIND)) if paths else None

    def begin(self) -> None:
        if not os.access(self._path, os.W_OK):
            raise InputError(f"{self._path}: checkpoints cannot be written there")
        if self._is_locked:
            self._owner.unlink(missing_ok=True)  # of a run on a machine that had no locks
        else:
            folders.write_text_whole(self._owner, self._token)

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: Arrays) -> None:
        if not (self._is_locked or self._is_owner()):
            raise _taken_over(self)
        older = [path for path in checkpoints_in(self._path) if _led_to(path, metadata)]
        folders.remove_killed_drafts(self._path, _CHECKPOINT, none_is_live=True)
        models.save(self._path / f"epoch-{n_epoch:06}", KIND, metadata, arrays, join=True)
        for path in older:
            models.remove(path)

    def _is_owner(self) -> bool:
        return self._owner.exists() and self._owner.read_bytes() == self._token.encode()


def _led_to(path: Path, metadata: Mapping[str, Any]) -> bool:
    """Tell whether a folder is an earlier checkpoint of the run that has this metadata."""
    try:
        header = models.read_header(path)
        history = header["metadata"]["history"]
    except (InputError, KeyError):
        return False
    is_same_run = json.dumps(history) == json.dumps(metadata["history"][: len(history)])
    return header["kind"] == KIND and is_same_run


class Bucket:
    """Checkpoints in object storage, through fsspec.

    A bucket can neither rename a folder nor lock a file, and a pre-empted machine releases nothing.
    So a checkpoint is written on the local disk and uploaded under a name that ends with its
    writer's token. It counts once the list of its files is there. The run that began last owns the
    folder, and an earlier one stops at its next save.
    """

    def __init__(self, url: str) -> None:
        if not url.startswith(_SCHEMES):
            raise InputError(f"{url}: checkpoints take {' or '.join(_SCHEMES)}; {folders.MOUNT_IT}")
        if set(url) & set("*?[]#") or "::" in url:  # fsspec reads these as patterns or chains
            raise InputError(f"{url}: the address of checkpoints may hold none of * ? [ ] # ::")
        self._url = url.rstrip("/")
        self._token = uuid.uuid4().hex
        self._owner = f"owner-{self._token}"
        self._found: str | None = None  # the checkpoint that `latest` gave
        self._has_begun = False

    def __str__(self) -> str:
        return self._url

    @functools.cached_property
    def _store(self) -> Any:
        """Connect, with no cache of listings: one would hide what other machines have written."""
        import fsspec

        return fsspec.filesystem(self._url.partition(":")[0], use_listings_cache=False)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self._has_begun:
                with contextlib.suppress(OSError), self._explained():
                    self._remove(self._owner)

    def latest(self) -> Checkpoint | None:
        with self._explained(), tempfile.TemporaryDirectory() as scratch:
            self._found = self._newest()
            if self._found is None:
                return None
            source = f"{self}/{self._found}"
            self._download(source, Path(scratch).resolve())
            try:
                return Checkpoint(source, *models.load(scratch, KIND))
            except InputError as error:
                raise InputError(str(error).replace(scratch, source)) from error

    def begin(self) -> None:
        with self._explained():
            earlier_owners = self._names(f"owner{_TOKEN}")
            self._store.pipe_file(f"{self}/{self._owner}", b"This run may save here.\n")
            self._has_begun = True
            if self._newest() != self._found:
                raise InputError(f"{self}: another run has just saved there; start this one again")
            for owner in earlier_owners:
                self._remove(owner)

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: Arrays) -> None:
        target = f"epoch-{n_epoch:06}-{self._token}"
        with self._explained(), tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "checkpoint")
            models.save(local, KIND, metadata, arrays, join=True)
            uploads = self._names(_CHECKPOINT + _TOKEN)
            files = self._upload(local, f"{self}/{target}")
            if not self._names(self._owner):
                self._remove(target)
                raise _taken_over(self)
            self._store.pipe_file(f"{self}/{target}/{_FILES}", json.dumps(files).encode())
            for name in uploads:
                if name != target and epochs_in(name) <= n_epoch:  # never one that is further on
                    self._remove(f"{name}/{_FILES}")  # first, so that no half of it is ever read
                    for part in (models.ARRAYS, folders.HEADER):
                        self._remove(f"{name}/{part}")

    def _names(self, pattern: str) -> list[str]:
        try:
            paths = self._store.ls(self._url, detail=False)
        except FileNotFoundError:
            return []
        names = {path.rstrip("/").rpartition("/")[2] for path in paths}
        return sorted(name for name in names if re.fullmatch(pattern, name))

    def _newest(self) -> str | None:
        uploads = sorted(self._names(_CHECKPOINT + _TOKEN), key=epochs_in, reverse=True)
        whole = (name for name in uploads if self._store.exists(f"{self}/{name}/{_FILES}"))
        return next(whole, None)

    def _remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._store.rm(f"{self}/{name}", recursive=True)

    def _upload(self, local: Path, target: str) -> list[str]:
        names = [path.relative_to(local).as_posix() for path in local.rglob("*") if path.is_file()]
        for name in names:
            self._store.pipe_file(f"{target}/{name}", (local / name).read_bytes())
        return names

    def _download(self, source: str, local: Path) -> None:
        for name in json.loads(self._store.cat_file(f"{source}/{_FILES}")):
            path = (local / name).resolve()
            if not path.is_relative_to(local):
                raise InputError(f"{source}: damaged: it lists a file outside itself")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self._store.cat_file(f"{source}/{name}"))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each service's client has errors of its own
            cause = str(error).strip().partition("\n")[0][:200]
            raise OSError(f"{self}: {type(error).__name__}: {cause}") from error

"""Checkpoints in object storage, through Orbax's paths.

A bucket can neither rename a folder nor lock a file, and a pre-empted machine releases nothing.
So a checkpoint is written on the local disk and uploaded under a name of its writer's own. It
counts once the list of its files is there. The run that began last owns the folder, and an earlier
one stops at its next save.
"""

import contextlib
import json
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from etils import epath

from glocal_jax.errors import InputError
from glocal_jax.storage import folders, models
from glocal_jax.training.checkpoints.folders import KIND, Checkpoint, epochs_in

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

    def save(self, n_epoch: int, metadata: Mapping[str, Any], arrays: models.Arrays) -> None:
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

"""Files and folders that are whole or absent, their locks, and their versioned JSON header."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any, BinaryIO

from glocal_jax.errors import InputError

HEADER = "glocal.json"
_DRAFT, _LOCK = "draft", "lock"  # all that a save's hidden folder holds
MOUNT_IT = "mount the bucket, as gcsfuse or mount-s3 do, and give a folder in it"


def url_of(path: str | os.PathLike) -> str | None:
    """Give the URL that a path is, if any. `Path` leaves only one slash after its scheme."""
    match = re.fullmatch(r"([a-zA-Z][a-zA-Z0-9+]+):[/\\]+(.*)", os.fspath(path))
    return f"{match[1].lower()}://{match[2]}".replace("\\", "/") if match else None


def local_path(path: str | os.PathLike) -> Path:
    """Refuse a URL, which as a path would be a local folder such as `gs:`."""
    if url := url_of(path):
        raise InputError(f"{url}: this takes a folder, not a URL; {MOUNT_IT}")
    return Path(path)


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Write or replace a file, all at once or not at all. A full disk's error names the folder."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path.parent)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text_whole(path: Path, text: str) -> None:
    with written_whole(path) as file:
        file.write(text.encode("utf-8"))


@contextlib.contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[bool]:
    """Hold a lock file, which the end of the process releases, however it ends.

    Gives whether the lock is held: where files cannot be locked, the caller goes on without.
    Raises `TimeoutError` if another holds it, unless told to `wait`.
    """
    from filelock import FileLock  # slow to import, and only writers need it

    lock = FileLock(path, timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except TimeoutError:
        raise
    except (NotImplementedError, OSError):
        pass
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextlib.contextmanager
def new_folder(folder: str | Path) -> Iterator[Path]:
    """Give a draft that becomes `folder` if all goes well. An existing one is never replaced."""
    folder = local_path(folder).resolve()
    _remove_killed_drafts(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; choose another folder or remove it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        with locked(staging / _LOCK):
            draft = staging / _DRAFT
            draft.mkdir()  # only now, so that a draft whose lock is free is a killed one
            yield draft
            for path in filter(Path.is_file, draft.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            draft.replace(folder)
    except OSError as error:
        if error.filename is not None and staging.name not in str(error.filename):
            raise  # it is about a file that the caller was reading
        raise OSError(error.errno, error.strerror or str(error), str(folder)) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _remove_killed_drafts(folder: Path) -> None:
    """Remove what killed saves to `folder` left beside it. A live save holds its lock."""
    for staging in folder.parent.glob(".*"):
        if not re.fullmatch(rf"\.{re.escape(folder.name)}\.\w+", staging.name):
            continue
        with contextlib.suppress(OSError):  # it is live, or has just ended, or is another user's
            if {entry.name for entry in staging.iterdir()} - {_LOCK} == {_DRAFT}:
                with locked(staging / _LOCK) as abandoned:
                    pass
                if abandoned:
                    shutil.rmtree(staging)


def write_header(folder: Path, header: Mapping[str, Any]) -> None:
    (folder / HEADER).write_text(json.dumps(header, indent=1) + "\n", encoding="utf-8")


def read_header(folder: str | Path, what: str, newest: int, fields: Set[str]) -> dict[str, Any]:
    """Read the header of a saved `what`, if its format is at most `newest` and it has `fields`."""
    path = local_path(folder) / HEADER
    if not path.is_file():
        raise InputError(f"{folder}: not a saved {what}: it has no {HEADER}")
    try:
        header = json.loads(path.read_bytes())
        newer = header["format"] > newest
        if not newer and not fields <= header.keys():
            raise ValueError("a field is missing")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged: {error}") from error
    if newer:
        raise InputError(
            f"{folder}: saved in format {header['format']}, and this version reads up to {newest}; "
            "upgrade glocal_jax"
        )
    return header


@contextlib.contextmanager
def as_damage(folder: str | Path) -> Iterator[None]:
    """Report settings or arrays that do not fit together as damage to their folder."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: damaged: {error}") from error

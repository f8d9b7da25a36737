"""Files and folders that are whole or absent, their locks, and their versioned JSON header."""

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any, BinaryIO

from glocal_jax.errors import InputError

HEADER = "glocal.json"
_DRAFT, _LOCK = "draft", "lock"  # all that a save's hidden folder holds
_CHECKSUM = "crc32"  # the header's field that sums up the others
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
        _check_can_lock(path.parent)
        lock.acquire()
    except TimeoutError:
        raise
    except (NotImplementedError, OSError):
        pass
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _check_can_lock(folder: Path) -> None:
    """Raise an `OSError` on a file system without locks, such as some mounts of Lustre.

    There filelock would leave a marker file instead, which outlives a killed process.
    """
    if sys.platform != "win32":
        import fcntl

        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextlib.contextmanager
def new_folder(folder: str | Path) -> Iterator[Path]:
    """Give a draft that becomes `folder` if all goes well. An existing one is never replaced."""
    folder = local_path(folder).resolve()
    remove_killed_drafts(folder.parent, re.escape(folder.name))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; choose another folder or remove it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}.glocal-", dir=folder.parent))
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


def remove_killed_drafts(parent: Path, names: str, none_is_live: bool = False) -> None:
    """Remove what killed saves left in `parent`, for the folders that the pattern `names` matches.

    A draft is known by its hidden name and by what it holds. A live save holds its draft's lock,
    so where files cannot be locked, drafts are removed only if the caller knows `none_is_live`.
    """
    for staging in parent.glob(".*"):
        match = re.fullmatch(rf"\.(?:{names})\.(?P<mark>glocal-)?\w{{8}}", staging.name)
        if not match or staging.is_symlink():
            continue
        with contextlib.suppress(OSError):  # it is live, or has just ended, or is another user's
            entries = {entry.name for entry in staging.iterdir()}
            if entries == {_DRAFT, _LOCK} or (match["mark"] and entries == {_DRAFT}):
                with locked(staging / _LOCK) as is_abandoned:
                    pass
                if is_abandoned or none_is_live:
                    shutil.rmtree(staging)


def header_checksum(header: Mapping[str, object]) -> int:
    """Sum up a header's values, so that its layout and its line ends may change.

    Every format, later ones too, must keep this rule: it is checked before the format is read.
    """
    fields = json.loads(json.dumps({k: v for k, v in header.items() if k != _CHECKSUM}))
    return zlib.crc32(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode())


def write_header(folder: Path, header: Mapping[str, Any]) -> None:
    """Write a folder's header, with its checksum."""
    text = json.dumps({**header, _CHECKSUM: header_checksum(header)}, indent=1)
    (folder / HEADER).write_text(text + "\n", encoding="utf-8")


def read_header(
    folder: str | Path, what: str, newest: int, fields: Set[str], checked_from: int = 2
) -> dict[str, Any]:
    """Read and verify a folder's header.

    Args:
        folder: the saved folder.
        what: names its kind in messages, such as "model".
        newest: the latest format that the caller reads.
        fields: those that the header must have.
        checked_from: the first format whose header has a checksum.
    """
    path = local_path(folder) / HEADER
    if not path.is_file():
        raise InputError(f"{folder}: not a saved {what}: it has no {HEADER}")
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = json.loads(text)
        version = header["format"]
        too_new = f"format {version}, and this version reads up to {newest}; upgrade glocal_jax"
        if (_CHECKSUM in header or version >= checked_from) and not _is_intact(header, text):
            otherwise = f", unless it was saved in {too_new}" if version > newest else ""
            raise ValueError(f"the checksum of {HEADER} differs{otherwise}")
        if version <= newest and not fields <= header.keys():
            raise ValueError("a field is missing")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged: {error}") from error
    if version > newest:
        raise InputError(f"{folder}: saved in {too_new}")
    return header


def _is_intact(header: Mapping[str, Any], text: str) -> bool:
    """Check the header's values, and their spelling too: one bit turns 1e-05 into 1E-05."""
    is_spelt_alike = "".join(text.split()) == "".join(json.dumps(header).split())
    return is_spelt_alike and header.get(_CHECKSUM) == header_checksum(header)


@contextlib.contextmanager
def as_damage(folder: str | Path) -> Iterator[None]:
    """Report settings or arrays that do not fit together as damage to their folder."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: damaged: {error}") from error

"""A disk cache for preprocessing. Keys come from content, so it can move between machines."""

import functools
import hashlib
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from glocal_jax.storage.cache import cache_folder, read_entry, write_entry
from glocal_jax.storage.folders import locked

T = TypeVar("T")
VERSION = 2  # raise it whenever a cached step gives another value for the same input


def work_folder() -> Path:
    """Give the folder for preprocessed corpora. Deleting it loses only time."""
    folder = cache_folder() / "experiments"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode("utf-8", "surrogatepass")).hexdigest()[:12]


@functools.cache
def _file_digest(path: Path, _stamp: tuple[int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follow links, as the readers do, but not one that leads back to a folder `above`."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above:
        for entry in path.iterdir():
            yield from _files_in(entry, above | {path.resolve()})


def content_digest(source: str | Path | None) -> str | None:
    """Digest a file, or a folder's files and their names. What is no path stands for itself."""
    if source is None:
        return None
    if not Path(source).exists():
        return str(source)
    parts = []
    for file in sorted(_files_in(Path(source))):
        status = file.stat()
        content = _file_digest(file.resolve(), (status.st_size, status.st_mtime_ns))
        parts.append((file.relative_to(source).as_posix(), content))
    return digest(*parts)


def cached(name: str, settings: object, compute: Callable[[], T]) -> T:
    """Compute a value once for each name and settings. A damaged file is made again."""
    path = work_folder() / f"{name}-{digest(VERSION, settings)}.pickle"
    with locked(path.with_suffix(".lock"), wait=True):  # for another process's value
        if (content := read_entry(path)) is not None:
            return pickle.loads(content)
        value = compute()
        write_entry(path, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    return value

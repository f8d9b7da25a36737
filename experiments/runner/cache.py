"""A disk cache for preprocessing. Keys come from content, so it can move between machines."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from glocal_jax.folders import cache_folder, written_whole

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


def content_digest(source: str | Path | None) -> str | None:
    """Digest a file, or a folder's files and their names. What is no path stands for itself."""
    if source is None or not (root := Path(source)).exists():
        return None if source is None else str(source)
    files = sorted(filter(Path.is_file, root.rglob("*"))) if root.is_dir() else [root]
    return digest(
        *(
            (file.relative_to(root).as_posix(), _file_digest(file, (s.st_size, s.st_mtime_ns)))
            for file, s in zip(files, map(Path.stat, files), strict=True)
        )
    )


def cached(name: str, settings: object, compute: Callable[[], T]) -> T:
    """Compute a value once for each name and settings. A damaged file is made again."""
    path = work_folder() / f"{name}-{digest(VERSION, settings)}.pickle"
    with FileLock(path.with_suffix(".lock")):  # a second process waits for the first one's value
        if path.exists():
            content = path.read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return pickle.loads(content[32:])
        value = compute()
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with written_whole(path) as file:
            file.writelines([hashlib.sha256(content).digest(), content])
    return value

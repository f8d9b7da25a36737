"""A disk cache for preprocessing, private to the experiments."""

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from glocal_jax.folders import cache_folder

T = TypeVar("T")


def work_folder() -> Path:
    """Give the folder for preprocessed corpora and checkpoints. Deleting it loses only time."""
    folder = cache_folder() / "experiments"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:12]


def cached(name: str, settings: object, compute: Callable[[], T]) -> T:
    """Compute a value once for each name and settings."""
    path = work_folder() / f"{name}-{digest(settings)}.pickle"
    with FileLock(path.with_suffix(".lock")):  # a second process waits for the first one's value
        if path.exists():
            with path.open("rb") as file:
                return pickle.load(file)
        value = compute()
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        partial.replace(path)
    return value

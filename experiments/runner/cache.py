"""A disk cache for preprocessing. Keys come from content, so it can move between machines."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from experiments.runner.code import own_code_digest
from glocal_jax.storage.cache import cache_folder, read_entry, write_entry
from glocal_jax.storage.digests import code_digest, digest
from glocal_jax.storage.folders import locked

T = TypeVar("T")

# The parts of glocal_jax that preprocess. A change to a network or the trainer keeps the cache.
_PREPROCESSING = (
    "text/**/*",
    "readers/**/*",
    "extraction/*.py",
    "graphs/walks.py",
    "papers/*.py",
    "papers/features/*.py",
    "posts/gaze.py",
    "posts/labelled.py",
    "posts/vocabulary.py",
)


def work_folder() -> Path:
    """Give the folder for preprocessed corpora. Deleting it loses only time."""
    folder = cache_folder() / "experiments"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(name: str, settings: object, compute: Callable[[], T]) -> T:
    """Compute a value once for each name, settings and code. A damaged file is made again."""
    key = digest(settings, own_code_digest(compute), code_digest(*_PREPROCESSING))
    path = work_folder() / f"{name}-{key}.pickle"
    with locked(path.with_suffix(".lock"), wait=True):  # for another process's value
        if (content := read_entry(path)) is not None:
            return pickle.loads(content)
        value = compute()
        write_entry(path, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    return value

"""A run's folder has one lock and one identity: for `fit`, `glocal train` and the experiments."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import jax

from glocal_jax.errors import InputError
from glocal_jax.storage import folders

LOCK = ".lock"

Identity = Mapping[str, object]  # what makes a run that run, as values that JSON keeps as they are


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


def difference(earlier: Identity, now: Identity) -> str | None:
    """Name the first thing in which two runs differ. What either leaves out is not compared."""
    return next((name for name in earlier if name in now and earlier[name] != now[name]), None)

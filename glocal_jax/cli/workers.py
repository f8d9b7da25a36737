"""A pool of worker processes on the CPU, which end when the command does."""

import contextlib
import os
import signal
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import filelock
import loky

InOrder = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_held: list[filelock.BaseFileLock] = []  # in a worker: the lock on its core, kept until it ends


def cores() -> int:
    """Count the cores that this process may use, within a container's quota."""
    return loky.cpu_count()


def _outlive_nobody(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _take_a_core(folder: str, allowed: list[int]) -> None:
    """Keep to a core that no living worker has, so that XLA starts one thread.

    loky replaces a worker that has grown. A lock on a file ends with its process, and so tells
    the new one which core is free.
    """
    for core in allowed:
        lock = filelock.FileLock(Path(folder, f"{core}.lock"))
        with contextlib.suppress(OSError):  # filelock.Timeout is one
            lock.acquire(blocking=False)
            _held.append(lock)
            os.sched_setaffinity(0, [core])
            return


def _start(parent: int, jobs: int, folder: str, prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the workers
    threading.Thread(target=_outlive_nobody, args=(parent,), daemon=True).start()
    if hasattr(os, "sched_setaffinity") and len(allowed := sorted(os.sched_getaffinity(0))) == jobs:
        _take_a_core(folder, allowed)
    if prepare:
        prepare()


@contextlib.contextmanager
def pool(jobs: int, prepare: Callable[[], None] | None = None) -> Iterator[InOrder]:
    """Give a `map` over workers that reads only a little ahead. Each first calls `prepare`."""
    warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while")  # no work is lost
    locks = tempfile.TemporaryDirectory(prefix="glocal-", ignore_cleanup_errors=True)
    executor = loky.ProcessPoolExecutor(
        jobs,
        initializer=_start,
        initargs=(os.getpid(), jobs, locks.name, prepare),
        env={"JAX_PLATFORMS": "cpu"},
    )

    def in_order(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        pending: deque[Future] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            while pending and (len(pending) > 2 * jobs or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield in_order
    finally:
        executor.shutdown(kill_workers=True)
        locks.cleanup()

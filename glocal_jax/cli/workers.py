"""A pool of worker processes on the CPU, which end when the command does."""

import contextlib
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import loky

InOrder = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def cores() -> int:
    """Count the cores that this process may use, within a container's quota."""
    return loky.cpu_count()


def _outlive_nobody(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _start(parent: int, jobs: int, prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the workers
    threading.Thread(target=_outlive_nobody, args=(parent,), daemon=True).start()
    if hasattr(os, "sched_setaffinity") and len(allowed := sorted(os.sched_getaffinity(0))) == jobs:
        # With one core each, XLA starts one thread each. Workers are numbered in their names.
        number = int(multiprocessing.current_process().name.rpartition("-")[2].split(":")[-1])
        os.sched_setaffinity(0, [allowed[number % jobs]])
    if prepare:
        prepare()


@contextlib.contextmanager
def pool(jobs: int, prepare: Callable[[], None] | None = None) -> Iterator[InOrder]:
    """Give a `map` over workers that reads only a little ahead. Each first calls `prepare`."""
    executor = loky.ProcessPoolExecutor(
        jobs,
        initializer=_start,
        initargs=(os.getpid(), jobs, prepare),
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

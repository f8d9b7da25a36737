"""Compile many rows side by side, into the caches on disk. Compiling far outlasts timing."""

import collections
import concurrent.futures
import contextlib
import time
from collections.abc import Iterable
from typing import Any

from glocal_jax.bench.harness.pool import Pool
from glocal_jax.bench.harness.workers import Worker, WorkerError
from glocal_jax.bench.workloads.systems import JAX, TORCH

Pending = tuple[str, dict[str, Any]]  # a library, and a job for its worker


def compile_ahead(
    jobs: Iterable[Pending], pool: Pool, together: int, row_seconds: float, deadline: float
) -> None:
    """Run each job once, in `together` processes at a time, until `deadline` at the latest.

    A job that fails or is not reached here is compiled when its turn comes, and reported then.
    """
    # PyTorch's take the longest, so they go first.
    pending = collections.deque(sorted(jobs, key=lambda job: job[0] == JAX))
    lanes = [
        {
            TORCH: pool.new_worker(TORCH, TORCHINDUCTOR_COMPILE_THREADS="1"),
            JAX: pool.new_worker(JAX),
        }
        for _ in range(together)
    ]

    def work(lane: dict[str, Worker]) -> None:
        while time.monotonic() < deadline:
            try:
                library, job = pending.popleft()
            except IndexError:
                return
            if library == JAX:
                lane[TORCH].close()
            with contextlib.suppress(WorkerError, TimeoutError):
                lane[library].start(deadline)
                lane[library].ask("prepare", min(time.monotonic() + row_seconds, deadline), job=job)
            if lane[library].running:
                with contextlib.suppress(WorkerError, TimeoutError):
                    lane[library].ask("release", deadline, runners=True)

    with concurrent.futures.ThreadPoolExecutor(together) as threads:
        try:
            list(threads.map(work, lanes))
        finally:
            pending.clear()  # after Ctrl-C, too
            for lane in lanes:
                for worker in lane.values():
                    worker.close()

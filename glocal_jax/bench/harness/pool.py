"""The worker processes of a run: what they can run, and compiling in several at once."""

import collections
import concurrent.futures
import contextlib
import importlib.metadata
import importlib.util
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glocal_jax import __version__
from glocal_jax.bench.harness import machine
from glocal_jax.bench.harness.measuring import Job
from glocal_jax.bench.harness.workers import Worker, WorkerError
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.kinds import workload_of
from glocal_jax.bench.workloads.systems import JAX, TORCH, Backends, System, Systems
from glocal_jax.errors import InputError

_PACKAGES = ("jax", "jraph", "torch", "torch-geometric")
_INSTALL = "pip install torch torch-geometric"
_CHORE_SECONDS = 60  # for a request that belongs to no row
_BUSY = 0.2  # the share of the cores that other programs may use before spinning hurts
_HURT = 1.15  # spinning hurts where it takes this many times as long as waiting passively


class Pool:
    """One process for JAX and one for PyTorch. On CPU, another has PyTorch wait passively.

    With `cached`, all processes keep JAX's compiled programs on disk, as PyTorch always does.
    """

    def __init__(self, scratch: Path, cached: bool) -> None:
        self._scratch = scratch
        self._environment: dict[str, str] = {}
        if cached:
            folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(scratch / "compiled")
            self._environment["JAX_COMPILATION_CACHE_DIR"] = folder
            self._environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        self._all: list[Worker] = []
        self._jax = self.new_worker(JAX)
        self._torch: Worker | None = None
        self._passive: Worker | None = None
        self.notes: list[str] = []

    def new_worker(self, library: str, **environment: str) -> Worker:
        platform = None if library == JAX else self.platform
        if platform == "cpu":  # or its compiler's helpers start up while others are timed
            environment["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        log = self._scratch / f"{library}-{len(self._all)}.log"
        worker = Worker(library, log, platform, self._environment | environment)
        self._all.append(worker)
        return worker

    @property
    def platform(self) -> str:
        return self._jax.facts["platform"]

    def start(self, deadline: float) -> None:
        try:
            self._jax.start(deadline)
        except (WorkerError, TimeoutError) as error:
            raise InputError(f"JAX does not start: {error}") from error
        if warning := self._jax.facts["warning"]:
            self.notes.append(f"warning: {warning}")
        if not _has_pyg():
            self.notes.append(f"PyG is not installed, so it is left out; to add it: {_INSTALL}")
            return
        torch = self.new_worker(TORCH)
        try:
            torch.start(deadline)
        except (WorkerError, TimeoutError) as error:
            self.notes.append(f"PyG is left out, since {error}; to add it: {_INSTALL}")
            return
        self._torch = torch
        if torch.facts["platform"] != self.platform:
            self.notes.append("PyTorch cannot use this accelerator, so no ratio is given")
        elif self.platform == "cpu" and "OMP_WAIT_POLICY" not in os.environ:
            self._passive = self.new_worker(TORCH, OMP_WAIT_POLICY="PASSIVE")

    def describe(self) -> dict[str, Any]:
        return {
            "host": machine.host(),
            "vectors": machine.vectors(),
            "device": self._jax.facts["device"],
            "versions": {"glocal_jax": __version__} | {name: _version(name) for name in _PACKAGES},
            "PyG's extensions": self._torch.facts["extensions"] if self._torch else [],
            "back ends that cannot run": self._jax.facts["unavailable"],
        }

    def systems(self, case: Case) -> Systems:
        """List a case's systems that can run here, or could if PyG were installed."""
        backends = Backends(self._jax.facts["backends"], self._jax.facts["lstm backends"])
        return {
            name: system
            for name, system in workload_of(case).systems(case, backends).items()
            if not self._torch or system.needs in ("", *self._torch.facts["has"])
        }

    def worker(self, system: System, passive: bool = False) -> Worker | None:
        """Give a system's process, if it has one. `passive` is the choice for PyTorch's threads."""
        if system.library == JAX:
            return self._jax
        return self._passive if self._passive and (passive or system.passive) else self._torch

    def spinning_hurts(self) -> bool:
        """Say whether PyTorch's idle threads should sleep. Nothing of this run may be working.

        Spinning is the faster on an idle machine, and can be 100 times slower on a busy one. A
        short probe can miss that, since a scheduler favours threads that have just woken. It is
        for limits that do not show as load, such as a container's quota.
        """
        if not (self._torch and self._passive):
            return False
        # A worker that has just started is still busy for a moment, so the load must last.
        if all(machine.busy_share() > _BUSY for _ in range(3)):
            return True
        seconds = {self._passive: 0.0, self._torch: 0.0}
        try:
            for worker in [*seconds] * 2:
                deadline = time.monotonic() + _CHORE_SECONDS
                seconds[worker] += worker.ask(lambda bench: bench.probe(), deadline)["seconds"]
        except (WorkerError, TimeoutError):
            return worker is self._torch
        return seconds[self._torch] > _HURT * seconds[self._passive]

    def release(self, runners: bool) -> None:
        """Have each process free what a measure held, or with `runners` all that a case held."""
        for worker in self._all:
            if worker.running:
                try:
                    deadline = time.monotonic() + _CHORE_SECONDS
                    worker.ask(lambda bench: bench.release(runners), deadline)
                except (WorkerError, TimeoutError):
                    worker.close()

    def close(self) -> None:
        for worker in self._all:
            worker.close()


def _has_pyg() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "torch_geometric")))


def _version(package: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return None


def compile_ahead(
    jobs: Iterable[Job], pool: Pool, together: int, row_seconds: float, deadline: float
) -> None:
    """Fill the caches of compiled programs, `together` jobs at a time, until `deadline`.

    A job that fails or is not reached here is compiled when its turn comes, and reported then.
    """
    # PyTorch's take the longest, so they go first.
    pending = collections.deque(sorted(jobs, key=lambda job: job.system.library == JAX))
    lanes = [
        {
            TORCH: pool.new_worker(TORCH, TORCHINDUCTOR_COMPILE_THREADS="1"),
            JAX: pool.new_worker(JAX),
        }
        for _ in range(together)
    ]

    def compile_one(worker: Worker, job: Job) -> None:
        with contextlib.suppress(WorkerError, TimeoutError):
            worker.start(deadline)
            worker.ask(
                lambda bench: bench.prepare(job), min(time.monotonic() + row_seconds, deadline)
            )
        if worker.running:
            with contextlib.suppress(WorkerError, TimeoutError):
                worker.ask(lambda bench: bench.release(runners=True), deadline)

    def work(lane: dict[str, Worker]) -> None:
        while time.monotonic() < deadline:
            try:
                job = pending.popleft()
            except IndexError:
                return
            if job.system.library == JAX:
                lane[TORCH].close()
            compile_one(lane[job.system.library], job)

    with concurrent.futures.ThreadPoolExecutor(together) as threads:
        try:
            list(threads.map(work, lanes))
        finally:
            pending.clear()  # after Ctrl-C, too
            for lane in lanes:
                for worker in lane.values():
                    worker.close()

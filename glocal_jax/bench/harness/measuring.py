"""What a worker process does: set a row up, compile it, time it and take its memory."""

import gc
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from glocal_jax.bench.harness import timing
from glocal_jax.bench.workloads.cases import PASSES, Case
from glocal_jax.bench.workloads.runners import Runner
from glocal_jax.bench.workloads.systems import JAX, System

_COMPARED = 4096  # rows of an output, evenly spread
_PROFILED = 5  # calls


class Job(NamedTuple):
    """One measure of one row."""

    row: str
    system: System
    case: Case
    folder: Path  # it holds the case's examples
    measure: str


def _module_of(library: str) -> ModuleType:
    """Import one library's side of the benchmark, in its own process alone."""
    if library == JAX:
        from glocal_jax.bench.workloads import on_jax

        return on_jax
    from glocal_jax.bench.workloads import on_torch

    return on_torch


class Bench:
    """Keeps the rows of one case ready, so that they can be timed in turn.

    A job says all that is needed to set its row up, so a new process can take over at any point.
    """

    def __init__(self, library: str, platform: str | None) -> None:
        self._library = _module_of(library)
        self.facts: dict[str, Any] = self._library.start(platform)  # what can run here
        self._runners: dict[str, Runner] = {}
        self._functions: dict[str, Callable[[], Any]] = {}

    def _runner(self, job: Job) -> Runner:
        if job.row not in self._runners:
            self._library.use_precision(job.case.precision)
            self._runners[job.row] = job.system.runner(job.case, job.folder, **job.system.options)
        return self._runners[job.row]

    def _function(self, job: Job) -> Callable[[], Any]:
        if job.row not in self._functions:
            self.prepare(job)
        return self._functions[job.row]

    def prepare(self, job: Job, output: Path | None = None) -> dict[str, Any]:
        """Compile a measure and run it once. Save what all systems must agree on, if anything."""
        runner, measure = self._runner(job), job.measure
        begun = time.perf_counter()
        function = getattr(runner, measure)()
        result = function()
        seconds = time.perf_counter() - begun
        self._functions[job.row] = function
        if output and (compared := runner.compared(measure, result)) is not None:
            np.save(output, compared[:: len(compared) // _COMPARED + 1])
        return {"seconds": seconds}

    def round(self, job: Job, seconds: float) -> dict[str, Any]:
        """Give the median time of the calls that fit in `seconds`, and a pass's own figures."""
        function, details = self._function(job), {}

        def timed_pass() -> float:
            begun = time.perf_counter()
            details.update(function())
            # A last batch of a new shape may compile in any epoch.
            return time.perf_counter() - begun - details.pop("compile_seconds", 0)

        timed = timed_pass if job.measure in PASSES else lambda: timing.seconds_once(function)
        return {"ms": 1e3 * timing.median_of(timed, seconds), **details}

    def memory(self, job: Job) -> dict[str, Any]:
        function = self._function(job)
        on_cpu = self.facts["platform"] == "cpu"
        measure = timing.peak_host_bytes if on_cpu else self._runner(job).device_bytes
        peak = measure(function)
        return {"peak_mb": None if peak is None else peak / 1e6}

    def profile(self, job: Job) -> dict[str, Any]:
        """List one call's kernels, the longest first."""
        totals = self._library.kernel_times(self._function(job), _PROFILED)
        kernels = [
            {"name": name, "us": microseconds / _PROFILED, "launches": launches / _PROFILED}
            for name, (microseconds, launches) in totals.items()
        ]
        return {"kernels": sorted(kernels, key=lambda kernel: -kernel["us"])}

    def probe(self) -> dict[str, Any]:
        return {"seconds": self._library.probe()}

    def release(self, runners: bool) -> dict[str, Any]:
        """Free what a measure held, and at the end of a case its runners too."""
        self._functions.clear()
        for runner in self._runners.values():
            runner.cleanup.close()
        if runners:
            self._runners.clear()
        gc.collect()
        self._library.release()
        return {}

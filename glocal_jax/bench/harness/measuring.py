"""A worker process. Each JSON line that it reads names a method of `Bench`, and gets one answer."""

import gc
import importlib
import json
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from glocal_jax.bench.harness import timing
from glocal_jax.bench.workloads.cases import PASSES, Case
from glocal_jax.bench.workloads.runners import Runner

_COMPARED = 4096  # rows of an output, evenly spread
_PROFILED = 5  # calls

Job = dict[str, Any]  # a row, as `rows.Row` describes it, and one of its measures


class Bench:
    """Keeps the rows of one case ready, so that they can be timed in turn.

    A job says all that is needed to set its row up, so a new process can take over at any point.
    """

    def __init__(self, library: ModuleType, on_cpu: bool) -> None:
        self._library, self._on_cpu = library, on_cpu
        self._runners: dict[str, Runner] = {}
        self._functions: dict[str, Callable[[], Any]] = {}

    def _runner(self, job: Job) -> Runner:
        if job["row"] not in self._runners:
            case = Case(**job["case"])
            self._library.use_precision(case.precision)
            module, _, name = job["runner"].rpartition(".")
            make = getattr(importlib.import_module(f"glocal_jax.bench.workloads.{module}"), name)
            self._runners[job["row"]] = make(case, Path(job["folder"]), **job["options"])
        return self._runners[job["row"]]

    def _function(self, job: Job) -> Callable[[], Any]:
        if job["row"] not in self._functions:
            self.prepare(job)
        return self._functions[job["row"]]

    def prepare(self, job: Job, output: str | None = None) -> dict[str, Any]:
        """Compile a measure and run it once. Save what all systems must agree on, if anything."""
        runner, measure = self._runner(job), job["measure"]
        begun = time.perf_counter()
        function = getattr(runner, measure)()
        result = function()
        seconds = time.perf_counter() - begun
        self._functions[job["row"]] = function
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

        timed = timed_pass if job["measure"] in PASSES else lambda: timing.seconds_once(function)
        return {"ms": 1e3 * timing.median_of(timed, seconds), **details}

    def memory(self, job: Job) -> dict[str, Any]:
        function = self._function(job)
        measure = timing.peak_host_bytes if self._on_cpu else self._runner(job).device_bytes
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


def _listen(take: Callable[[Any], None]) -> None:
    """End this process, whatever it is doing, when the one that started it ends."""
    # Not sys.stdin: a forked loader process would wait for ever on its lock.
    for line in os.fdopen(os.dup(0)):
        take(json.loads(line))
    os._exit(0)


def main(name: str, platform: str | None = None) -> None:
    timing.use_one_arena()
    timing.keep_freed_memory()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print goes to the log
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests.put,), daemon=True).start()
    library = importlib.import_module(f"glocal_jax.bench.workloads.on_{name}")
    facts = library.start(platform)
    print(json.dumps(facts), file=answers)
    bench = Bench(library, on_cpu=facts["platform"] == "cpu")
    while request := requests.get():
        try:
            answer = getattr(bench, request.pop("action"))(**request)
        except Exception as error:  # a peer may fail in any way, and the other rows still count
            traceback.print_exc()
            cause = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
            answer = {"error": cause[:300]}
        timing.settle()
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A worker process: it reads rows to measure as JSON lines, and answers with their figures."""

import gc
import importlib
import json
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from glocal_jax.bench import timing
from glocal_jax.bench.cases import CALLS, Case

_COMPARED = 4096  # rows of an output, evenly spread


def _call(runner: Any, measure: str, job: dict[str, Any], on_cpu: bool) -> dict[str, Any]:
    begun = time.perf_counter()
    function = getattr(runner, measure)()
    result = function()
    first = time.perf_counter() - begun
    output = None if result is None else runner.compared(measure, result)
    if output is not None:
        np.save(Path(job["outputs"], measure), output[:: len(output) // _COMPARED + 1])
    del result, output
    seconds = timing.median_seconds(function, job["seconds"])
    figures: dict[str, Any] = {"ms": 1e3 * seconds, "compile_s": max(first - seconds, 0)}
    if measure != "forward":
        peak = timing.peak_host_bytes(function) if on_cpu else runner.device_bytes(function)
        figures["peak_mb"] = peak and peak / 1e6
    return figures


def _passes(runner: Any, measure: str, job: dict[str, Any]) -> dict[str, Any]:
    """The first pass warms up. The figures are those of the fastest one after it."""
    first, *passes = getattr(runner, measure)(1 + job["passes"])
    rest = min(passes, key=lambda figures: figures["seconds"])
    seconds = rest.pop("seconds")
    return {"ms": 1e3 * seconds, "compile_s": max(first["seconds"] - seconds, 0), **rest}


def _row(job: dict[str, Any], on_cpu: bool) -> Iterator[dict[str, Any]]:
    module, _, name = job["runner"].partition(".")
    make = getattr(importlib.import_module(f"glocal_jax.bench.{module}"), name)
    runner = make(Case(**job["case"]), Path(job["folder"]), **job["options"])
    for measure in job["measures"]:
        called = measure in CALLS
        yield {
            measure: _call(runner, measure, job, on_cpu)
            if called
            else _passes(runner, measure, job)
        }


def _listen(take: Callable[[Any], None]) -> None:
    """End this process, whatever it is doing, when the one that started it ends."""
    # Not sys.stdin: a forked loader process would wait for ever on its lock.
    for line in os.fdopen(os.dup(0)):
        take(json.loads(line))
    os._exit(0)


def main(library: str, platform: str | None = None) -> None:
    timing.use_one_arena()
    timing.keep_freed_memory()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print goes to the log
    jobs: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(jobs.put,), daemon=True).start()
    facts = importlib.import_module(f"glocal_jax.bench.on_{library}").start(platform)
    print(json.dumps(facts), file=answers)
    while job := jobs.get():
        try:
            for figures in _row(job, facts["platform"] == "cpu"):
                print(json.dumps(figures), file=answers)
        except Exception as error:  # a peer may fail in any way, and the other rows still count
            cause = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
            print(json.dumps({"error": cause[:300]}), file=answers)
        gc.collect()
        print("{}", file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])

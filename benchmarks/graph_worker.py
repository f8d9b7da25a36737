"""Measure one system on one workload, in a process of its own, and print the figures as JSON."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from glocal_jax.bench import timing

READY = "ready"


def measure(name: str, workload: Path, modes: list[str], budget: float) -> dict[str, Any]:
    library = importlib.import_module(f"benchmarks.systems_{'pyg' if 'pyg' in name else 'jax'}")
    with np.load(workload) as arrays:
        system = library.System(name, dict(arrays))
    functions = {mode: getattr(system, mode)() for mode in modes}
    figures: dict[str, Any] = {"device": system.device}
    first = {}
    for mode, function in functions.items():
        first[mode] = timing.seconds_once(function)
        if mode != "step":  # the step comes last, since it changes the weights
            np.save(workload.with_name(f"{name}-{mode}.npy"), system.to_numpy(function()))
    print(READY, flush=True)
    input()  # its turn to have the machine alone
    for mode, function in functions.items():
        untuned = timing.median_seconds(function, budget / 2)
        figures[mode] = {"compile_s": max(first[mode] - untuned, 0), "untuned_ms": 1e3 * untuned}
    peak = system.peak_device_bytes() or timing.peak_host_bytes(functions["step"])
    figures["peak_mb"] = peak and peak / 1e6
    timing.keep_freed_memory()
    for mode, function in functions.items():
        tuned = 1e3 * timing.median_seconds(function, budget)
        figures[mode]["ms"] = min(tuned, figures[mode]["untuned_ms"])
    return figures


class Worker:
    """Runs `measure` in a new process, which compiles at once and is timed when asked."""

    def __init__(self, name: str, workload: Path, modes: list[str], budget: float) -> None:
        self._log = workload.with_name(f"{name}.log")
        with self._log.open("w") as log:
            self._process: Any = subprocess.Popen(
                [sys.executable, "-m", __name__, name, workload, str(budget), *modes],
                env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def wait_until_ready(self) -> None:
        any(line.strip() == READY for line in self._process.stdout)

    def figures(self) -> dict[str, Any]:
        printed, _ = self._process.communicate("\n")
        if code := self._process.returncode:
            raise RuntimeError(self._log.read_text().strip().rpartition("\n")[2] or f"exit {code}")
        return json.loads(printed.strip().rpartition("\n")[2])


if __name__ == "__main__":
    timing.use_one_arena()
    name, workload, budget, *modes = sys.argv[1:]
    print(json.dumps(measure(name, Path(workload), modes, float(budget))))

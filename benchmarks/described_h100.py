"""Run a module as if on an H100, and count what XLA compiles for it. No GPU is needed.

    python -P benchmarks/described_h100.py FIGURES.json MODULE [ARGUMENT ...]

`time_to_result --h100` runs this with a checkout on the path; it needs `jax[cuda13]`. Each jitted
program is compiled for the described device and not run: a call gives ones. JAX's eager operations,
and a program that the package itself sends to the host, run on the CPU: they are only counted.
"""

import collections
import contextlib
import functools
import importlib
import json
import os
import re
import runpy
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

_IS_RELEASE = Path(os.environ.get("PYTHONPATH", ""), "tests", "cuda", "programs.py").exists()
_TESTS = "tests.cuda" if _IS_RELEASE else "tests.ops.cuda"
_LAUNCH = re.compile("(Custom)?Kernel|Gemm|CublasLtMatmul|CustomCall|CubSort|Copy|Mem(zero|set).*")


def _trip_count(condition_kernel: str, program: str) -> int:
    """Find the loop whose condition is this kernel, and give its number of turns."""
    before = program[: program.index(f"%{condition_kernel} = ")]
    condition = re.findall(r"^(%\S+) \(", before, re.MULTILINE)[-1]
    loop = re.search(rf'condition={re.escape(condition)},.*known_trip_count":{{"n":"(\d+)', program)
    return int(loop[1]) if loop else 1


def launches(thunks: str, program: str) -> dict[str, int]:
    """Count one call's operations on the device, and the launches that the host makes for them.

    The host launches a command buffer as one. The dump nests thunks by indentation.
    """
    counts = {"operations": 0, "launches": 0}
    outer: list[tuple[int, int, bool]] = []  # indent, turns, and whether it is in a command buffer
    lines = iter(re.findall(r"^( *)\d+: k(\w+)(.*)", thunks, re.MULTILINE))
    for indent, kind, _ in lines:
        outer = [thunk for thunk in outer if thunk[0] < len(indent)]
        _, turns, buffered = outer[-1] if outer else (0, 1, False)
        is_launch, is_buffer = bool(_LAUNCH.fullmatch(kind)), kind == "CommandBuffer"
        counts["operations"] += turns * is_launch
        counts["launches"] += turns * (not buffered and (is_launch or is_buffer))
        if kind == "While":  # its condition comes next, and is not run if the turns are known
            name = re.search(r"profile_annotation=([\w.]+)", next(lines)[2])
            turns *= _trip_count(name[1], program) if name else 1
        outer.append((len(indent), turns, buffered or is_buffer))
    return counts


def report(name: str, lowered: jax.stages.Lowered) -> dict[str, Any]:
    described = importlib.import_module(f"{_TESTS}.described")
    with tempfile.TemporaryDirectory() as dump:
        start = time.process_time()
        # The search for Triton's products needs a device.
        compiled = lowered.compile({"xla_dump_to": dump, "xla_gpu_enable_triton_gemm": False})
        seconds = time.process_time() - start
        files = [*Path(dump).glob("*after_thunk_passes.txt"), *Path(dump).glob("*sequence.txt")]
        thunks, program = files[0].read_text(), compiled.as_text() or ""
    waits = len(described.host_waits(program, thunks))
    return {"name": name, "CPU seconds": seconds, "waits": waits} | launches(thunks, program)


def main() -> None:
    figures, *sys.argv = sys.argv[1:]
    programs = importlib.import_module(f"{_TESTS}.programs")
    lowered: dict[Any, tuple[str, jax.stages.Lowered]] = {}  # JAX has one jaxpr for each program
    calls: collections.Counter[Any] = collections.Counter()
    eager: list[str] = []

    class Counted(programs.Intercepted):  # type: ignore[name-defined]
        def __call__(self, *arguments: Any, **keywords: Any) -> Any:
            leaves = jax.tree.leaves((arguments, keywords))
            on_host = jax.config.values["jax_default_device"] is not None
            if on_host or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
                return self._jitted(*arguments, **keywords)
            traced = self.trace(*arguments, **keywords)
            if traced.jaxpr not in lowered:
                lowered[traced.jaxpr] = traced.fun_name, traced.lower()
            calls[traced.jaxpr] += 1
            return jax.tree.map(_ones, traced.out_info)

    def hear(event: str, *_: float, **keywords: Any) -> None:
        if event.endswith("backend_compile_duration"):
            eager.append(keywords["fun_name"])

    def jit(function: Any = None, **options: Any) -> Any:
        return Counted(function, **options) if function else functools.partial(jit, **options)

    jax.jit = jit  # before the package is imported
    jax.monitoring.register_event_duration_secs_listener(hear)
    with (
        programs._as_on_a_gpu(),
        mock.patch.object(jax.stages.Lowered, "compile"),  # by `fit`'s threads
        contextlib.suppress(SystemExit),
    ):
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    n_eager = len(eager)
    distinct: dict[str, dict[str, Any]] = {}  # JAX's persistent cache serves an equal program
    for jaxpr, (name, program) in lowered.items():
        if (text := program.as_text()) not in distinct:
            distinct[text] = report(name, program) | {"calls": 0}
        distinct[text]["calls"] += calls[jaxpr]
    reports = list(distinct.values())
    Path(figures).write_text(json.dumps({"programs": reports, "eager programs": n_eager}))


def _ones(like: jax.ShapeDtypeStruct) -> Any:
    if jax.dtypes.issubdtype(like.dtype, jax.dtypes.prng_key):
        return jax.numpy.broadcast_to(jax.random.key(0), like.shape)
    return jax.device_put(np.ones(like.shape, like.dtype))  # which compiles nothing


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)  # a cached program leaves no dump
    main()

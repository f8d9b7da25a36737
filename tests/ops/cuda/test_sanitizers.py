"""The launches of real calls, replayed on the CUDA sources under ASan and TSan."""

import dataclasses
import os
import platform
import subprocess

import jax
import numpy as np
import pytest

from glocal_jax.graphs import Edges
from glocal_jax.ops.backends.cuda import teams
from glocal_jax.ops.backends.cuda.launching import Module
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import values_and_gradients
from tests.ops.cuda import emulation

SANITIZERS = {"address": "-fsanitize=address,undefined", "thread": "-fsanitize=thread"}
CASES = ["4 x 8, no loops", "11 x 17", "bfloat16", "bipartite attention 4 x 8", "2 x 136"]
CASES += ["bipartite GATv2", "width 130", "3 x 11", "rows of edges", "edge_dot 11 x 19"]

pytestmark = pytest.mark.slow


@dataclasses.dataclass(frozen=True)
class Launch:
    source: str
    kernel: str
    grid: tuple
    buffers: list  # bytes, or the number of the buffer that is aliased


def record(run):
    launches, launch = [], Module.launch

    def recording(module, kernel, grid, sizes, operands, results, aliases=None):
        outputs = launch(module, kernel, grid, sizes, operands, results, aliases)
        unwritten = [b"\xff" * out.dtype.itemsize * out.size for out in outputs]
        for operand, result in (aliases or {}).items():
            unwritten[result] = operand + 1

        def keep(*arrays):
            buffers = [sizes.packed(), *(np.asarray(x).tobytes() for x in arrays), *unwritten]
            launches.append(Launch(module.source, kernel, np.maximum(grid, 1), buffers))

        jax.debug.callback(keep, *operands)
        return outputs

    with pytest.MonkeyPatch.context() as patch, jax.disable_jit():
        patch.setattr(Module, "launch", recording)
        run()
    return launches


@pytest.fixture(scope="module")
def launches(builds):
    if jax.default_backend() != "cpu":
        pytest.skip("there is a real accelerator")

    def run():
        for name in CASES:
            case = next(case for case in cases.CASES if name in case.name)
            operands = case.inputs()["bad indices"]
            values_and_gradients(lambda x, case=case: case.function(x, "cuda"), operands)
        giant = cases.awkward_graphs(cases.Size(1100, 1100, 6000))["bad indices"]
        receivers = np.where(giant.receivers % 7, 3, giant.receivers)
        teams.csr(Edges(giant.senders, receivers, 1100))

    with emulation.emulated(builds):
        return record(run)


def replay(builds, sanitizer, launches):
    flags, program = (SANITIZERS[sanitizer], "-fno-sanitize-recover=all"), builds / sanitizer
    if not program.exists():
        sources = [emulation.HERE / "replay.cc", emulation.driver_library(builds)]
        if subprocess.run([*emulation.COMPILE, *flags, *sources, "-o", program]).returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"g++ lacks {flags[0]}")
    script = []
    for source, kernel, (x, y), buffers in map(dataclasses.astuple, launches):
        module = emulation.module_library(builds, source, *flags)
        script.append(f"{module} {kernel} {x} {y} {len(buffers)}\n".encode())
        script += [
            b"%d\n" % (-1 - b) if isinstance(b, int) else b"%d\n%b" % (len(b), b) for b in buffers
        ]
    options = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
    command = ["setarch", platform.machine(), "-R", program]  # TSan needs fixed addresses
    done = subprocess.run(
        command, input=b"".join(script), capture_output=True, env=os.environ | options
    )
    return done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_every_kernel_is_clean(builds, launches, sanitizer):
    files = ("grouping", "attention", "gatv2", "aggregation", "edge_dot")
    kernels = {kernel for file in files for kernel in Module(file).names}
    assert {launch.kernel for launch in launches} == kernels
    assert replay(builds, sanitizer, launches) == (f"{len(launches)} launches\n", "")


@pytest.mark.parametrize(
    ("sanitizer", "kernel", "right", "wrong", "report"),
    [
        ("address", "count", "unsigned(receiver) <", "unsigned(receiver) <=", "buffer-overflow"),
        ("thread", "scan", "  __syncthreads();\n  return upto", "  return upto", "data race"),
        (
            "thread",
            "scan",
            "    const int earlier =",
            "    if (lane < step) break;\n    const int earlier =",
            "did not meet",
        ),
    ],
)
def test_a_planted_fault_is_caught(builds, launches, sanitizer, kernel, right, wrong, report):
    launch = next(launch for launch in launches if launch.kernel == kernel)
    assert right in launch.source
    spoilt = dataclasses.replace(launch, source=launch.source.replace(right, wrong))
    assert report in replay(builds, sanitizer, [spoilt])[1]

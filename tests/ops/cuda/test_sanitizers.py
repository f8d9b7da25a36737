"""The launches of real calls, replayed on the CUDA sources under ASan and TSan."""

import dataclasses
import os
import platform
import re
import subprocess

import jax
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.ops.backends.cuda import launching, teams
from glocal_jax.ops.backends.cuda.launching import Kernel
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import values_and_gradients
from tests.ops.cuda import emulation

SANITIZERS = {"address": "-fsanitize=address,undefined", "thread": "-fsanitize=thread"}
CASES = ["4 x 8, no loops", "11 x 17", "bfloat16", "bipartite attention 4 x 8", "2 x 136"]
CASES += ["bipartite GATv2", "width 130", "3 x 11", "rows of edges", "edge_dot 11 x 19"]
CASES += ["relu_sum of width 150"]

pytestmark = pytest.mark.slow


@dataclasses.dataclass(frozen=True)
class Launch:
    source: str
    kernel: str
    grid: tuple  # blocks in x and y, and a block's threads
    buffers: list  # of bytes


def record(run):
    launches, launch = [], Kernel.launch

    def recording(kernel, blocks, sizes, operands, results, zeroed=-1):
        outputs = launch(kernel, blocks, sizes, operands, results, zeroed)
        unwritten = [
            (b"\0" if number == zeroed else b"\xff") * out.dtype.itemsize * out.size
            for number, out in enumerate(outputs)
        ]

        def keep(*arrays):
            given = [b"" if x is None else np.asarray(x).tobytes() for x in arrays]
            grid = *np.maximum(blocks, 1), 32 * kernel.warps
            buffers = [sizes.packed(), *given, *unwritten]
            launches.append(Launch(kernel.source, kernel.name, grid, buffers))

        jax.debug.callback(keep, *operands)
        return outputs

    with pytest.MonkeyPatch.context() as patch, jax.disable_jit():
        patch.setattr(Kernel, "launch", recording)
        patch.setattr(teams, "_walking_warps", lambda: 2)  # only a block's warps run side by side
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
        giant = cases.awkward_graphs(cases.Size(1100, 1100, 3000))["bad indices"]
        ops.aggregate(giant, np.ones((1100, 128), np.float32), backend="cuda")

    with emulation.emulated(builds):
        return record(run)


def replay(builds, sanitizer, launches):
    flags, program = (SANITIZERS[sanitizer], "-fno-sanitize-recover=all"), builds / sanitizer
    if not program.exists():
        sources = [emulation.HERE / "replay.cc", emulation.driver_library(builds)]
        if subprocess.run([*emulation.COMPILE, *flags, *sources, "-o", program]).returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"g++ lacks {flags[0]}")
    script = []
    for source, kernel, (x, y, threads), buffers in map(dataclasses.astuple, launches):
        script.append(emulation.cubin(builds, source, *flags))
        script.append(f"\n{kernel} {x} {y} {threads} {len(buffers)}\n".encode())
        script += [b"%d\n%b" % (len(b), b) for b in buffers]
    options = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
    command = ["setarch", platform.machine(), "-R", program]  # TSan needs fixed addresses
    done = subprocess.run(
        command, input=b"".join(script), capture_output=True, env=os.environ | options
    )
    return done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_every_kernel_is_clean(builds, launches, sanitizer):
    sources = "".join(path.read_text(encoding="utf-8") for path in launching.SOURCES.iterdir())
    kernels = set(re.findall(r"^KERNEL (\w+)", sources, re.MULTILINE))
    assert {launch.kernel for launch in launches} == kernels
    assert replay(builds, sanitizer, launches) == (f"{len(launches)} launches\n", "")


@pytest.mark.parametrize(
    ("sanitizer", "kernel", "right", "wrong", "report"),
    [
        ("address", "write_groupings", "z.n_edge + kSpare", "z.n_edge + 33", "buffer-overflow"),
        ("thread", "sort_by_digit", "of_warp);\n  __syncthreads();", "of_warp);", "data race"),
        ("thread", "sort_by_digit", "unsigned set =", "unsigned set = !real ? 0 :", "did not meet"),
        ("thread", "weighted_sum", "__threadfence();", "", "data race"),
    ],
)
def test_a_planted_fault_is_caught(builds, launches, sanitizer, kernel, right, wrong, report):
    launch = next(launch for launch in reversed(launches) if launch.kernel == kernel)
    assert right in launch.source
    spoilt = dataclasses.replace(launch, source=launch.source.replace(right, wrong))
    assert report in replay(builds, sanitizer, [spoilt])[1]

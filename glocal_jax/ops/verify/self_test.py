"""Prove the CUDA kernels on this machine's GPUs, once, before any program relies on them."""

import contextlib
import functools
import hashlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.cuda import driver, launching, nvrtc
from glocal_jax.ops.backends.registry import Backend
from glocal_jax.ops.operands import Attention
from glocal_jax.ops.primitives import attend, gatv2_logits
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.cases import Case, Size, attention_operands
from glocal_jax.ops.verify.checking import faults
from glocal_jax.storage.cache import cache_folder
from glocal_jax.storage.folders import write_text_whole

# Two fifths of each graph's edges go to one hub, whose pieces are joined in one step, two or three.
# The larger graphs are sorted in two passes, and in the largest a warp takes several nodes.
_BIPARTITE = Size(n_sender=43, n_receiver=19, n_edge=397)
_SQUARE = Size(n_sender=1031, n_receiver=1031, n_edge=3001)
_GIANT = Size(n_sender=1031, n_receiver=24_601, n_edge=21_001)


def _two_members(a: Attention, backend: Backend) -> Array:
    both = jnp.stack([a.values, -a.values])
    return jax.vmap(lambda values: attend(a.replacing(values=values), backend))(both)


def _other_operands(draw: cases.Draw, edges: Edges) -> PyTree:
    weighted = cases.aggregate_operands((2, 64), (2,))
    builders = weighted, cases.edge_dot_operands(8, 16), cases.relu_sum_operands(128)
    return [operands(draw, edges) for operands in builders]


def _others(operands: PyTree, backend: Backend) -> list[Array]:
    weighted, pairs, rectified = operands
    reduced = cases.reduced("sum", "max")(weighted, backend)
    return [*reduced, cases.dotted(pairs, backend), cases.relu_summed(rectified, backend)]


# Every kernel, in the shapes that most programs use, and each way of sharing a row among lanes.
CASES = [
    Case("attention 8 x 16", attention_operands(8, 16, rate=0.25), attend, _SQUARE),
    # These are the `papers` model's heads, so extraction then finds its kernels compiled.
    Case("attention 8 x 8", attention_operands(8, 8), cases.trained_and_applied),
    Case("wide attention", attention_operands(2, 136, edge_logits=True), attend, _BIPARTITE),
    Case("bfloat16, vmap", attention_operands(3, 4, bfloat16=True), _two_members, tolerance=2e-2),
    Case("GATv2 logits", cases.gatv2_operands(8, 16, 3), gatv2_logits, _BIPARTITE),
    Case("mean of 128", cases.aggregate_operands((128,), None), cases.reduced("mean"), _GIANT),
    Case("aggregate, edge_dot and relu_sum", _other_operands, _others, _BIPARTITE),
]

_PASSED = "passed"
# The driver's names for a kernel that went wrong. Other errors, such as a full memory, may pass.
_KERNEL_CRASH = re.compile("ILLEGAL_(ADDRESS|INSTRUCTION)|MISALIGNED_ADDRESS|LAUNCH_FAILED")
_REPORT = 'run `glocal check` to test again, and report its output; or use backend="flat"'

_this_thread = threading.local()
_one_at_a_time = threading.Lock()  # threads that arrive together share one test and one verdict
_known: list[str | None] = []  # this process's verdict, once it has one


def device_fault(*, test_again: bool = False) -> str | None:
    """Say why the kernels cannot be used on this process's GPUs, or give None.

    An earlier verdict stands, unless `test_again`. Other processes keep theirs meanwhile.
    """
    if getattr(_this_thread, "is_testing", False):  # the test itself names the cuda back end
        return None
    with _one_at_a_time:
        if test_again or not _known:
            _known[:] = [_fault(test_again)]
        return _known[0]


def _fault(test_again: bool) -> str | None:
    if reason := launching.device_fault():
        return reason
    path = _verdict_path()
    verdict = None if test_again else _read(path)
    if verdict is None:
        try:
            verdict = _test()
        except Exception as error:  # whatever went wrong, "auto" can still take another back end
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:600]
            verdict = f"its self-test did not finish ({cause}); {_REPORT}"
            if not _KERNEL_CRASH.search(cause):
                return verdict
        with contextlib.suppress(OSError):  # with no cache, each process tests for itself
            write_text_whole(path, json.dumps({"verdict": verdict}))
    return None if verdict == _PASSED else verdict


def _one_of_each_kind() -> dict[str, jax.Device]:
    devices = jax.local_devices(backend=driver.PLATFORM)
    return {device.device_kind: device for device in reversed(devices)}


def _verdict_path() -> Path:
    """Name the verdict by all that it depends on."""
    machine = {
        "GPUs": sorted(_one_of_each_kind()),
        "architectures": sorted({gpu.architecture for gpu in driver.gpus()}),
        "driver": driver.version(),
        "NVRTC": nvrtc.version(),
        "JAX": jax.__version__,
    }
    digest = hashlib.sha256(repr(machine).encode())
    kernels = sorted(launching.SOURCES.glob("*.cu*"))
    callers = sorted(Path(__file__).parents[1].rglob("*.py"))
    for file in kernels + callers:
        digest.update(file.read_bytes())
    return cache_folder() / "cuda" / f"self-test-1-{digest.hexdigest()[:32]}.json"


def _read(path: Path) -> str | None:
    """Give a stored verdict, or None if there is none or it is damaged."""
    try:
        verdict = json.loads(path.read_bytes())["verdict"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    is_sound = verdict == _PASSED or str(verdict).endswith(_REPORT)
    return verdict if is_sound else None


def _test() -> str:
    """Run the cases side by side, since their time is nearly all compiling.

    JAX keeps its trace and mesh for each thread, so new threads are outside the caller's `jit`.
    """
    with ThreadPoolExecutor(len(CASES), "glocal_self_test") as pool:
        for kind, device in _one_of_each_kind().items():
            for fault in pool.map(functools.partial(_first_fault, device), CASES):
                if fault:
                    return f"its kernels failed their self-test on {kind} ({fault}); {_REPORT}"
    return _PASSED


def _first_fault(device: jax.Device, case: Case) -> str | None:
    _this_thread.is_testing = True
    with (  # a user may have set these for all threads
        jax.disable_jit(False),
        jax.enable_x64(False),
        jax.transfer_guard("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        fault = next(faults(case, "cuda", device), None)
    return fault and f"{case.name}, {fault}"

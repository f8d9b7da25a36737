"""Prove the CUDA kernels on this machine's GPUs, once, before any program relies on them."""

import contextlib
import functools
import hashlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import jax

from glocal_jax.ops.backends.cuda import driver, launching, nvrtc
from glocal_jax.storage.cache import cache_folder
from glocal_jax.storage.folders import write_text_whole

if TYPE_CHECKING:
    from glocal_jax.ops.verify.cases import Case

_PASSED = "passed"
# The driver's names for a kernel that went wrong. Other errors, such as a full memory, may pass.
_KERNEL_CRASH = re.compile("ILLEGAL_(ADDRESS|INSTRUCTION)|MISALIGNED_ADDRESS|LAUNCH_FAILED")
_REPORT = 'run `glocal check` to test again, and report its output; or use backend="flat"'

_this_thread = threading.local()
_one_at_a_time = threading.Lock()  # threads that arrive together share one test and one verdict


def device_fault() -> str | None:
    """Say why the kernels cannot be used on this process's GPUs, or give None."""
    if getattr(_this_thread, "is_testing", False):  # the test itself names the cuda back end
        return None
    with _one_at_a_time:
        return _fault()


def forget() -> None:
    """Drop the verdict, in this process and on disk, so that the test runs again."""
    _fault.cache_clear()
    if not launching.device_fault():
        with contextlib.suppress(OSError):
            _verdict_path().unlink()


@functools.cache
def _fault() -> str | None:
    if reason := launching.device_fault():
        return reason
    path = _verdict_path()
    verdict = _read(path)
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
    from glocal_jax.ops.verify.self_test_cases import (
        CASES,  # it imports the table that names this module
    )

    with ThreadPoolExecutor(len(CASES), "glocal_self_test") as pool:
        for kind, device in _one_of_each_kind().items():
            for fault in pool.map(functools.partial(_first_fault, device), CASES):
                if fault:
                    return f"its kernels failed their self-test on {kind} ({fault}); {_REPORT}"
    return _PASSED


def _first_fault(device: jax.Device, case: "Case") -> str | None:
    from glocal_jax.ops.verify.checking import faults

    _this_thread.is_testing = True
    with (  # a user may have set these for all threads
        jax.disable_jit(False),
        jax.enable_x64(False),
        jax.transfer_guard("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        fault = next(faults(case, "cuda", device), None)
    return fault and f"{case.name}, {fault}"

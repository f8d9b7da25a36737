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

from glocal_jax.folders import cache_folder
from glocal_jax.ops.ffi import driver, launching, nvrtc
from glocal_jax.stored import write_text_whole

_PASSED = "passed"
# The driver's names for a kernel that went wrong. Other errors, such as a full memory, may pass.
_KERNEL_CRASH = re.compile("ILLEGAL_(ADDRESS|INSTRUCTION)|MISALIGNED_ADDRESS|LAUNCH_FAILED")
_REPORT = 'run `glocal check` to test again, and report its output; or use backend="flat"'

_this_thread = threading.local()


def device_fault() -> str | None:
    """Say why the kernels cannot be used on this process's GPUs, or give None."""
    if getattr(_this_thread, "is_testing", False):  # the test itself names the cuda back end
        return None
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
            verdict = _test_on_a_thread()
        except Exception as error:  # whatever went wrong, "auto" can still take another back end
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:600]
            verdict = f"its self-test did not finish ({cause}); {_REPORT}"
            if not _KERNEL_CRASH.search(cause):
                return verdict
        with contextlib.suppress(OSError):  # with no cache, each process tests for itself
            write_text_whole(path, json.dumps({"verdict": verdict}))
    return None if verdict == _PASSED else verdict


def _one_of_each_kind() -> dict[str, jax.Device]:
    return {
        device.device_kind: device for device in jax.local_devices(backend=driver.PLATFORM)[::-1]
    }


def _verdict_path() -> Path:
    """Name the verdict by the kernels' sources and callers, the GPUs, the driver, NVRTC and JAX."""
    files = sorted([*launching.SOURCES.iterdir(), *Path(__file__).parent.rglob("*.py")])
    architectures = sorted({gpu.architecture for gpu in driver.gpus()})
    gpus = sorted(_one_of_each_kind()), architectures
    digest = hashlib.sha256(
        repr((gpus, driver.version(), nvrtc.version(), jax.__version__)).encode()
    )
    for file in files:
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


def _test_on_a_thread() -> str:
    """JAX keeps its trace and mesh for each thread, so a new one is outside the caller's `jit`."""
    with ThreadPoolExecutor(1, "glocal_self_test") as pool:
        return pool.submit(_test).result()


def _test() -> str:
    from glocal_jax.ops.checking import faults
    from glocal_jax.ops.self_test_case import CASE

    _this_thread.is_testing = True
    with (  # a user may have set these for all threads
        jax.disable_jit(False),
        jax.enable_x64(False),
        jax.transfer_guard("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        for kind, device in _one_of_each_kind().items():
            for fault in faults(CASE, "cuda", device):
                return f"its kernels failed their self-test on {kind} ({fault}); {_REPORT}"
    return _PASSED

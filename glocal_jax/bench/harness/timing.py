"""Measure one function's time and memory, the same way for every system."""

import ctypes
import gc
import json
import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from glocal_jax.storage.folders import write_text_whole

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # mallopt's parameters
_LARGE = 1 << 16
_NAP_SECONDS, _SETTLE_NAPS = 0.01, 30  # some OpenMP libraries spin for 0.2 s


def seconds_once(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median_seconds(function: Callable[[], object], budget: float) -> float:
    """Time a warm function for about `budget` seconds, and at least 3 times."""
    function()
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        times.append(seconds_once(function))
    return statistics.median(times)


def median_of(timed: Callable[[], float], budget: float) -> float:
    """Repeat a timing for about `budget` seconds. Of several, the first only warms the caches."""
    times = [timed()]
    total = times[0]
    while total < budget:
        times.append(timed())
        total += times[-1]
    return statistics.median(times[1:] or times)


def settle() -> None:
    """Wait until this process's idle threads stop spinning, which would slow the next one timed."""
    for _ in range(_SETTLE_NAPS):
        used = time.process_time()
        time.sleep(_NAP_SECONDS)
        if time.process_time() - used < _NAP_SECONDS / 5:
            return


def keep_freed_memory() -> None:
    """Stop glibc from returning memory, as a tuned allocator would.

    By default each large array is mapped afresh, and its page faults can outweigh the arithmetic.
    """
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_MAX, 0)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def resident_bytes(field: str = "VmRSS") -> int:
    match = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(match[1]) * 1024 if match else 0


class _Heap(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("other", ctypes.c_size_t * 8), ("free", ctypes.c_size_t), ("top", ctypes.c_size_t))


def peak_host_bytes(function: Callable[[], object]) -> int | None:
    """Give the most resident memory that a warm function takes above the idle process (Linux).

    Meanwhile each large array is mapped on its own, so that it leaves the resident set when freed.
    The heap's gaps are filled first, so that what earlier work left there changes nothing.
    """
    if not _GLIBC or not hasattr(_GLIBC, "mallinfo2"):
        return None
    _GLIBC.mallinfo2.restype, _GLIBC.malloc.restype = _Heap, ctypes.c_void_p
    for parameter in (_MMAP_MAX, _MMAP_THRESHOLD, _TRIM_THRESHOLD):
        _GLIBC.mallopt(parameter, _LARGE)
    function()
    gc.collect()
    _GLIBC.malloc_trim(0)
    fillers = [_GLIBC.malloc(_LARGE) for _ in range(_GLIBC.mallinfo2().free // _LARGE)]
    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        idle = resident_bytes()
        function()
        return resident_bytes("VmHWM") - idle
    except OSError:
        return None
    finally:
        for filler in fillers:
            _GLIBC.free(ctypes.c_void_p(filler))
        keep_freed_memory()


def save(path: Path, results: Mapping[str, object]) -> None:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.5g}"))
    write_text_whole(path, json.dumps(rounded, indent=1) + "\n")

"""The processor that a benchmark runs on, and how busy other programs keep it."""

import os
import platform
import re
import time
from pathlib import Path

_STAT = Path("/proc/stat")
_WATCH_SECONDS = 0.25


def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def host() -> str:
    match = re.search(r"model name\s*: (.*)", _cpu_info())
    return f"{match[1] if match else platform.processor()}, {os.cpu_count()} cores"


def vectors() -> str | None:
    """Name an x86 processor's widest vectors, on which the kernels' speed depends."""
    flags = _cpu_info().split()
    return "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else None


def _ticks() -> tuple[int, int]:
    """Give the working and the idle time so far of the cores that this process may use."""
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    working = resting = 0
    for name, *counts in map(str.split, _STAT.read_text().splitlines()):
        if name in cores:
            user, nice, system, idle, waiting = map(int, counts[:5])
            working += user + nice + system
            resting += idle + waiting
    return working, resting


def busy_share() -> float:
    """Sleep a moment, and give the share of the cores that worked meanwhile; 0 off Linux."""
    if not _STAT.exists():
        return 0.0
    worked, rested = _ticks()
    time.sleep(_WATCH_SECONDS)
    working, resting = _ticks()
    return (working - worked) / max(working - worked + resting - rested, 1)

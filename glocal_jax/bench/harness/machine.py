"""The processor that a benchmark runs on, and how busy other programs keep it."""

import os
import platform
import re
from pathlib import Path

import psutil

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


def busy_share() -> float:
    """Sleep a moment, and give the share of this process's cores that worked meanwhile."""
    percents = psutil.cpu_percent(_WATCH_SECONDS, percpu=True)
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(percents))
    own = [percent for core, percent in enumerate(percents) if core in cores]
    return sum(own or percents) / len(own or percents) / 100

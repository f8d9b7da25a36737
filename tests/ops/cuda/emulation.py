"""Run the `cuda` back end on the CPU: its real sources, Python and FFI handler, built by g++."""

import contextlib
import ctypes
import dataclasses
import functools
import hashlib
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jax
import pytest

from glocal_jax import ops
from glocal_jax.ops.backends.cuda import driver, launching, nvrtc
from glocal_jax.ops.verify import self_test

HERE = Path(__file__).parent
COMPILE = ["g++", "-std=c++17", "-O1", "-ffp-contract=off", "-fPIC", f"-I{HERE}"]

_one_build = threading.Lock()  # the self-test's threads may want the same one


@functools.cache
def unavailable() -> str | None:
    try:
        version = subprocess.run(["g++", "--version"], capture_output=True, text=True).stdout
    except OSError:
        return "no g++"
    return None if sys.platform == "linux" and "clang" not in version else "not GCC on Linux"


@functools.cache
def driver_library(folder: Path) -> Path:
    path = folder / "driver.so"
    flags = ["-O2", "-shared", "-fcf-protection=none", "-U_FORTIFY_SOURCE"]
    if not path.exists():  # a parent process may have built it
        subprocess.run([*COMPILE, *flags, HERE / "driver.cc", "-o", path, "-ldl"], check=True)
    return path


@functools.cache
def _module_library(folder: Path, source: str, *flags: str) -> Path:
    path = folder / f"{hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]}.so"
    entries = (
        f'extern "C" void emulate_{kernel}(void** p) {{ Call({kernel}, p); }}\n'
        for kernel in re.findall(r"^KERNEL (\w+)", source, re.MULTILINE)
    )
    program = "".join(['#include "emulate.h"\n', source, *entries])
    # Without these two, all modules would get the first one's functions and shared arrays.
    shared = ["-shared", "-fvisibility-inlines-hidden", "-fno-gnu-unique"]
    command = [*COMPILE, *flags, *shared, "-xc++", "-", "-xnone", str(driver_library(folder))]
    with _one_build:
        if not path.exists():
            subprocess.run([*command, "-o", path], input=program.encode(), check=True)
    return path


def cubin(folder: Path, source: str, *flags: str) -> bytes:
    """Build a kernel for driver.cc. Most settings become variables, so few builds serve all."""
    settings, rest = source.split("//", 1)
    values = []

    def variable(define: re.Match) -> str:
        values.append(define[2])
        return f"#define {define[1]} emulated_settings[{len(values) - 1}]"

    settings = re.sub(r"#define (?!CHUNKS|SHARE|BFLOAT16)(\w+) (\d+)", variable, settings)
    general = f"{settings}//{rest}".replace("\nENTRY ", "\nKERNEL ")
    return f"{' '.join(values)}\n{_module_library(folder, general, *flags)}".encode()


def forget() -> None:
    for cached in (driver._library, driver.gpus, launching._load):
        cached.cache_clear()
    self_test._known.clear()


@contextlib.contextmanager
def emulated(folder: Path) -> Iterator[None]:
    two_gpus = [SimpleNamespace(local_hardware_id=ordinal) for ordinal in range(2)]
    # It runs only where it is named, and with no self-test.
    row = dataclasses.replace(
        ops.BACKENDS["cuda"], platform="cpu", default_on=(), device_fault=launching.device_fault
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "PLATFORM", "cpu")
        patch.setattr(driver, "LIBRARY", str(driver_library(folder)))
        patch.setattr(driver, "jax", SimpleNamespace(local_devices=lambda backend: two_gpus))
        patch.setattr(nvrtc, "unavailable", lambda: None)
        patch.setattr(nvrtc, "version", lambda: (13, 0))
        patch.setattr(nvrtc, "cubin", lambda source, _: cubin(folder, source))
        for table in (ops.BACKENDS, ops.ALL_BACKENDS):
            patch.setitem(table, "cuda", row)
        forget()
        try:
            yield
        finally:
            forget()


@contextlib.contextmanager
def emulated_as_default(folder: Path) -> Iterator[None]:
    """Have "auto" choose on the CPU as it does on an NVIDIA GPU, by the real self-test."""
    real = ops.BACKENDS["cuda"]
    default_on = tuple("cpu" if platform == "cuda" else platform for platform in real.default_on)
    rows = {"cuda": dataclasses.replace(real, platform="cpu", default_on=default_on)}
    for name in ("native", "segment"):
        rows[name] = dataclasses.replace(ops.BACKENDS[name], default_on=())
    with emulated(folder), pytest.MonkeyPatch.context() as patch:
        for name, row in rows.items():
            patch.setitem(ops.BACKENDS, name, row)
            patch.setitem(ops.ALL_BACKENDS, name, row)
        jax.clear_caches()  # a traced function holds the choice that "auto" made
        try:
            yield
        finally:
            jax.clear_caches()


def kernels_of(function: Callable[[], object]) -> list[launching.Kernel]:
    """Trace a function, and give the kernels that it launches, each once. Nothing is built."""
    launch = launching.Kernel.launch
    with mock.patch.object(launching.Kernel, "launch", autospec=True, side_effect=launch) as noted:
        jax.eval_shape(function)
    return list(dict.fromkeys(call.args[0] for call in noted.call_args_list))


def launches(folder: Path) -> int:
    """Count the kernels that the emulated driver has run."""
    return ctypes.c_int.in_dll(ctypes.CDLL(str(driver_library(folder))), "emulated_launches").value

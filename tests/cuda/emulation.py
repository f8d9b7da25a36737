"""Run the `cuda` back end on the CPU: its real sources, Python and FFI handler, built by g++."""

import contextlib
import dataclasses
import functools
import hashlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from glocal_jax import ops
from glocal_jax.ops.ffi import driver, launching, nvrtc

HERE = Path(__file__).parent
COMPILE = ["g++", "-std=c++17", "-O1", "-ffp-contract=off", "-fPIC", f"-I{HERE}"]


@functools.cache
def unavailable():
    try:
        version = subprocess.run(["g++", "--version"], capture_output=True, text=True).stdout
    except OSError:
        return "no g++"
    return None if sys.platform == "linux" and "clang" not in version else "not GCC on Linux"


@functools.cache
def driver_library(folder):
    path = folder / "driver.so"
    flags = ["-O2", "-shared", "-fcf-protection=none", "-U_FORTIFY_SOURCE"]
    subprocess.run([*COMPILE, *flags, HERE / "driver.cc", "-o", path, "-ldl"], check=True)
    return path


@functools.cache
def module_library(folder, source, *flags):
    path = folder / f"{hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]}.so"
    entries = (
        f'extern "C" void emulate_{kernel}(void** p) {{ Call({kernel}, p); }}\n'
        for kernel in re.findall(r"^KERNEL (\w+)", source, re.MULTILINE)
    )
    program = "".join(['#include "emulate.h"\n', source, *entries])
    shared = ["-shared", "-fno-gnu-unique"]  # else all modules would get the first's shared arrays
    command = [*COMPILE, *flags, *shared, "-xc++", "-", "-xnone", driver_library(folder)]
    subprocess.run([*command, "-o", path], input=program.encode(), check=True)
    return path


def forget():
    for cached in (driver._library, driver.gpus, launching._load):
        cached.cache_clear()


@contextlib.contextmanager
def emulated(folder):
    two_gpus = [SimpleNamespace(local_hardware_id=ordinal) for ordinal in range(2)]
    row = dataclasses.replace(ops.BACKENDS["cuda"], platform="cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "PLATFORM", "cpu")
        patch.setattr(driver, "LIBRARY", str(driver_library(folder)))
        patch.setattr(driver, "jax", SimpleNamespace(local_devices=lambda backend: two_gpus))
        patch.setattr(nvrtc, "unavailable", lambda: None)
        patch.setattr(nvrtc, "version", lambda: (13, 0))
        patch.setattr(nvrtc, "cubin", lambda source, _: bytes(module_library(folder, source)))
        for table in (ops.BACKENDS, ops.ALL_BACKENDS):
            patch.setitem(table, "cuda", row)
        forget()
        try:
            yield
        finally:
            forget()

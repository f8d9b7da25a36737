"""Compiling the kernels. `.ci/cuda` runs this for each NVRTC that it names in TEST_NVRTC."""

import dataclasses
import functools
import os
import re
from unittest import mock

import jax
import pytest

from glocal_jax.ops.backends.cuda import launching, nvrtc, teams
from glocal_jax.ops.verify import cases, self_test
from glocal_jax.ops.verify.checking import values_and_gradients
from tests.ops.cuda import emulation


@pytest.fixture(scope="module")
def compiler():
    """Open the NVRTC whose version begins with TEST_NVRTC, or else the one that a user gets."""
    wanted = [int(part) for part in re.findall(r"\d+", os.environ.get("TEST_NVRTC", ""))]
    if wanted:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(nvrtc, "_PACKAGES", {wanted[0]: nvrtc._PACKAGES[wanted[0]]})
            nvrtc._library.cache_clear()
            assert list(nvrtc.version()[: len(wanted)]) == wanted
    elif nvrtc.unavailable():
        pytest.skip("no NVRTC")


def test_a_kernel_s_name_follows_from_its_source_and_settings():
    first = launching.Kernel("attention", "attend", 1, (("vectors", True),))
    assert first.full_name == dataclasses.replace(first).full_name
    assert first.full_name != dataclasses.replace(first, settings=(("beta", True),)).full_name


def test_cubins_are_cached_and_a_damaged_one_is_remade(monkeypatch, tmp_path):
    compiled = []
    monkeypatch.setenv("GLOCAL_CACHE", str(tmp_path))
    monkeypatch.setattr(nvrtc, "version", lambda: (13, 0))
    monkeypatch.setattr(nvrtc, "compile_source", lambda *x: (compiled.append(x) or b"code", ""))
    assert (nvrtc.cubin("a", 90), nvrtc.cubin("a", 90), len(compiled)) == (b"code", b"code", 1)
    [path] = (tmp_path / "cuda").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert (nvrtc.cubin("a", 90), len(compiled)) == (b"code", 2)
    monkeypatch.setenv("GLOCAL_CACHE", str(path))  # a file, so nothing can be written
    assert nvrtc.cubin("a", 90) == b"code"


def test_an_unknown_gpu_names_the_remedy(compiler):
    with pytest.raises(RuntimeError, match=r"did not compile.*sm_10.*cuda12"):
        nvrtc.compile_source("", 10)


def test_a_fault_in_the_source_does_not_blame_the_gpu(compiler):
    with pytest.raises(RuntimeError, match=r"did not compile.*nonsense.*report this") as raised:
        nvrtc.compile_source("nonsense", 90)
    assert "GPU" not in str(raised.value)


@pytest.mark.parametrize("status", [6, 7])
def test_missing_builtins_do_not_blame_the_gpu(monkeypatch, status):
    monkeypatch.setattr(nvrtc, "version", lambda: (13, 0))
    message = nvrtc._failure(status, 90, "nvrtc: error: failed to open libnvrtc-builtins.so.13.0.")
    assert re.search("builtins.*pip install --force-reinstall nvidia-cuda-nvrtc,", message)
    assert "GPU" not in message


@functools.cache
def usual_kernels(warps):
    """Give the kernels of the self-test, and of a few more shapes, with so many warps that walk."""
    more = [case for case in cases.CASES if re.search("4 x 8, no|16, (own|bf)|16 x 16", case.name)]

    def run():
        for case in self_test.CASES + more:
            values_and_gradients(lambda x, f=case.function: f(x, "cuda"), case.inputs()["hubs"])

    jax.clear_caches()
    with mock.patch.object(teams, "_walking_warps", return_value=warps):
        return emulation.kernels_of(run)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [75, 80, 86, 89, 90, 100, 120])
def test_nvrtc_compiles_every_kernel_with_no_spills(compiler, architecture):
    if architecture >= 100 and nvrtc.version() < (12, 8):
        pytest.skip("this NVRTC is older than the GPU")
    kernels = usual_kernels(2 if architecture in (75, 86, 89) else 1)
    if architecture != 90:  # for the others, each kernel in its first shape
        kernels = {kernel.name: kernel for kernel in reversed(kernels)}.values()
    spills = {}
    for kernel in kernels:
        code, log = nvrtc.compile_source(kernel.source, architecture, "--ptxas-options=-v")
        assert code.startswith(b"\x7fELF") and "warning" not in log, log
        [spills[kernel]] = map(int, re.findall(r"(\d+) bytes spill stores", log))
    assert not {kernel: size for kernel, size in spills.items() if size}

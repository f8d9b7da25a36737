"""Compiling the kernels. `.ci/cuda` runs this for each NVRTC that it names in TEST_NVRTC."""

import dataclasses
import os
import re

import pytest

from glocal_jax.ops.backends.cuda import launching, nvrtc
from glocal_jax.ops.backends.cuda.teams import Teams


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


def module(file, heads, width, **flags):
    return Teams(file, launching.Sizes(1, 1, 1), heads, width, **flags).module


def test_a_kernel_s_name_follows_from_its_source_and_settings():
    first = module("attention", 8, 16, vectors=True)
    assert first.names == dataclasses.replace(first).names
    assert (
        first.names["attend"]
        != module("attention", 8, 16, vectors=True, edge_logits=True).names["attend"]
    )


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
        nvrtc.compile_source(launching.GROUPING.source, 10)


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


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [75, 80, 86, 89, 90, 100, 120])
def test_nvrtc_compiles_every_kernel_with_no_spills(compiler, architecture):
    if architecture >= 100 and nvrtc.version() < (12, 8):
        pytest.skip("this NVRTC is older than the GPU")
    # In bytes. NVRTC 12.9 spills one register of `attend_backward` for this GPU alone.
    known_spill = 4 if (nvrtc.version()[0], architecture) == (12, 100) else 0
    modules = [
        launching.GROUPING,
        module("attention", 8, 16, vectors=True),
        module("attention", 8, 8, vectors=True, bfloat16=True),
        module("attention", 4, 8, vectors=True),
        module("attention", 3, 144, vectors=True, edge_logits=True),
        module("gatv2", 8, 16),
        module("attention", 8, 16, edge_logits=True),
        module("aggregation", 32, 4),
        module("edge_dot", 8, 16),
    ]
    for each in modules:
        code, log = nvrtc.compile_source(each.source, architecture, "--ptxas-options=-v")
        assert code.startswith(b"\x7fELF")
        spills = list(map(int, re.findall(r"(\d+) bytes spill stores", log)))
        assert len(spills) == len(each.names) and sum(spills) <= known_spill, log

"""Finding, compiling and loading the kernels, and what a user is told when that fails."""

import ctypes
import dataclasses
import re

import jax
import numpy as np
import pytest
from flax import nnx

import glocal_jax
from glocal_jax import nn, ops
from glocal_jax.ops import cases
from glocal_jax.ops.ffi import driver, launching, nvrtc
from glocal_jax.ops.graph.teams import Teams, csr
from tests.oracles import random_graph

needs_nvrtc = pytest.mark.skipif(bool(nvrtc.unavailable()), reason="no NVRTC")
needs_kernel = pytest.mark.skipif(bool(ops.BACKENDS["native"].not_installed()), reason="no kernel")


def module(file, heads, width, **flags):
    return Teams(file, launching.Sizes(1, 1, 1), heads, width, **flags).module


@pytest.mark.parametrize("loops", [True, False])
def test_edges_are_grouped_in_input_order(emulated_gpu, loops):
    """The hubs are long enough to be filled by a sweep, and the nodes take several tiles."""
    n, run = 2500, jax.jit(csr, static_argnums=1)
    for edges in cases.awkward_graphs(cases.Size(n, n, 15000)).values():
        senders, receivers = np.asarray(edges.senders), np.asarray(edges.receivers)
        real = np.flatnonzero((edges.without_self_loops() if loops else edges).present())
        order = real[np.argsort(receivers[real], kind="stable")]
        starts, entries = run(edges, loops)
        np.testing.assert_array_equal(starts, np.searchsorted(receivers[order], np.arange(n + 1)))
        np.testing.assert_array_equal(entries[: len(order)].T, [senders[order], order])


def test_each_gpu_gets_code_for_its_own_architecture(emulated_gpu, monkeypatch):
    asked, cubin = [], nvrtc.cubin
    monkeypatch.setattr(nvrtc, "cubin", lambda source, sm: asked.append(sm) or cubin(source, sm))
    assert ops.BACKENDS["cuda"].unavailable("cpu") is None
    assert sorted(asked) == [86, 90]


def test_an_old_driver_names_the_remedy(emulated_gpu):
    version = ctypes.c_int.in_dll(ctypes.CDLL(driver.LIBRARY), "emulated_version")
    version.value = 12040
    try:
        with pytest.raises(glocal_jax.InputError, match=r"CUDA 12\.4.*update the driver.*cuda12"):
            glocal_jax.load("papers", backend="cuda")
    finally:
        version.value = 13000


def test_a_missing_or_refusing_driver_names_the_remedy(emulated_gpu, monkeypatch):
    monkeypatch.setattr(nvrtc, "cubin", lambda *_: b"no such image")
    assert re.search(r"cuModuleLoadData.*\(200\); update the driver", launching.device_fault())
    monkeypatch.setattr(driver, "LIBRARY", "no-such-driver.so")
    driver._library.cache_clear()
    assert re.search("driver does not load.*install it", launching.device_fault())


@needs_kernel
def test_a_missing_nvrtc_names_the_remedy(monkeypatch):
    monkeypatch.setattr(nvrtc, "_library", lambda: None)
    with pytest.raises(RuntimeError, match=r'NVRTC.*pip install "\.\[cuda\]"'):
        nn.GATConv(5, 4, backend="cuda", rngs=nnx.Rngs(0))


@needs_kernel
def test_it_refuses_other_platforms(monkeypatch):
    monkeypatch.setattr(nvrtc, "unavailable", lambda: None)
    traced = jax.jit(nn.GATConv(5, 4, backend="cuda", rngs=nnx.Rngs(0))).trace(random_graph())
    with pytest.raises(RuntimeError, match="NVIDIA GPUs only, not on tpu"):
        traced.lower(lowering_platforms=("tpu",))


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


@needs_nvrtc
def test_a_failed_compilation_names_the_remedy():
    with pytest.raises(RuntimeError, match=r"did not compile.*sm_10.*cuda12"):
        nvrtc.compile_source(launching.GROUPING.source, 10)


@needs_nvrtc
@pytest.mark.parametrize("architecture", [75, 80, 86, 89, 90, 100, 120])
def test_nvrtc_compiles_every_kernel_with_no_spills(architecture):
    if architecture >= 100 and nvrtc.version() < (12, 8):
        pytest.skip("this NVRTC is older than the GPU")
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
        assert re.findall(r"(\d+) bytes spill stores", log) == ["0"] * len(each.names), log

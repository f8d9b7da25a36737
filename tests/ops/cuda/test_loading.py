"""Finding and loading the kernels, and what a user is told when that fails."""

import ctypes
import re

import jax
import pytest
from flax import nnx

import glocal_jax
from glocal_jax import nn, ops
from glocal_jax.ops.backends.cuda import driver, launching, nvrtc
from tests.oracles import random_graph

needs_kernel = pytest.mark.skipif(bool(ops.BACKENDS["native"].not_installed()), reason="no kernel")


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

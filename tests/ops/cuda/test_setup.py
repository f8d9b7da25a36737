"""What a user is told about JAX's plugins, an unused GPU, and other platforms."""

import dataclasses
import importlib
import re
import sys
from importlib import metadata

import jax
import jax.numpy as jnp
import pytest

from glocal_jax import ops
from glocal_jax.cli import gpu_setup, main
from glocal_jax.ops import extension
from glocal_jax.ops.backends.cuda import driver, nvrtc
from glocal_jax.ops.table import BackendTable
from glocal_jax.ops.verify import cases

JAX, JAXLIB = metadata.version("jax"), metadata.version("jaxlib")

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="there is an accelerator")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Give a function that sets up a machine: its GPU, its driver's CUDA and its plugins."""

    def set_up(gpu=True, cuda=13, **plugins):
        installed = {"jax": JAX, "jaxlib": JAXLIB}
        for name, version in plugins.items():
            installed |= {f"jax-{name}-plugin": version, f"jax-{name}-pjrt": version}

        def version(package):
            if package not in installed:
                raise metadata.PackageNotFoundError(package)
            return installed[package]

        monkeypatch.setattr(metadata, "version", version)
        monkeypatch.setattr(driver, "count", lambda: int(gpu))
        if cuda:
            monkeypatch.setattr(driver, "version", lambda: (cuda, 4))

    monkeypatch.setattr(gpu_setup, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(driver, "LIBRARY", "no-such-driver.so")
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    driver._library.cache_clear()
    return set_up


def problems(capsys, *command):
    main(command or ["info"])
    return re.findall(r"^problem +(.*)", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize("plugins", [{}, {"cuda13": JAXLIB}, {"cuda12": f"{JAXLIB}+local"}])
def test_a_sound_machine_has_no_problem(machine, capsys, plugins):
    machine(gpu=False, **plugins)
    assert problems(capsys) == []


@pytest.mark.parametrize(("cuda", "removed"), [(13, 12), (12, 13)])
def test_of_two_plugins_the_one_for_the_driver_is_kept(machine, capsys, cuda, removed):
    machine(gpu=False, cuda=cuda, cuda12=JAXLIB, cuda13=JAXLIB)
    [problem] = problems(capsys)
    assert problem.startswith("duplicate JAX plugins")
    assert problem.endswith(f"pip uninstall -y jax-cuda{removed}-plugin jax-cuda{removed}-pjrt")


def test_both_commands_name_a_stale_plugin_and_the_gpu_that_it_leaves_unused(
    machine, capsys, monkeypatch
):
    machine(cuda=12, cuda12="0.7.2")
    stale, unused = problems(capsys)
    assert re.search(f"mismatched.*jax-cuda12-plugin 0.7.2.*jaxlib {JAXLIB}", stale)
    assert stale.endswith(f'pip install "jax[cuda12]=={JAX}"')
    assert "present but unused" in unused
    monkeypatch.setattr(cases, "CASES", [])
    assert problems(capsys, "check")[-2:] == [stale, unused]


@pytest.mark.parametrize(
    ("setup", "environment", "cause"),
    [
        ({}, {}, r"no CUDA plugin; pip install .jax\[cuda13\]"),
        ({"cuda": 12}, {}, r"no CUDA plugin; pip install .jax\[cuda12\]"),
        ({"cuda": 12, "cuda13": JAXLIB}, {}, r"supports CUDA 12.*needs 13.*jax\[cuda12\]"),
        ({"cuda13": JAXLIB}, {"JAX_PLATFORMS": "cpu"}, "JAX_PLATFORMS is cpu; unset it"),
        ({"cuda13": JAXLIB}, {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES hides it"),
        ({"cuda13": JAXLIB}, {}, "TF_CPP_MIN_LOG_LEVEL"),
    ],
)
def test_an_unused_gpu_comes_with_its_cause(machine, monkeypatch, setup, environment, cause):
    machine(**setup)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    [problem] = gpu_setup.problems(jax_uses_gpu=False)
    assert re.search(f"present but unused: .*{cause}", problem)
    assert gpu_setup.problems(jax_uses_gpu=True) == []


def test_a_gpu_is_seen_by_its_device_file_when_the_driver_is_broken(machine, tmp_path):
    machine(gpu=False, cuda=None)
    (tmp_path / "nvidia0").touch()
    [problem] = gpu_setup.problems(jax_uses_gpu=False)
    assert "driver does not load" in problem


def test_the_driver_counts_its_gpus(emulated_gpu):
    assert driver.count() == 2


@pytest.mark.parametrize("command", ["info", "check"])
def test_plugins_are_named_even_if_they_keep_jax_from_starting(
    machine, capsys, monkeypatch, command
):
    def refuse(backend=None):
        raise RuntimeError("Unable to initialize backend 'cuda'")

    machine(cuda12="0.7.2")
    for function in ("devices", "local_devices", "default_backend"):
        monkeypatch.setattr(jax, function, refuse)
    assert main([command]) == 1
    out, err = capsys.readouterr()
    assert "mismatched JAX plugin" in out
    assert "JAX does not start: Unable to initialize" in err


def test_a_back_end_may_be_for_tpus():
    own = dataclasses.replace(ops.BACKENDS["flat"], platform="tpu", default_on=("tpu",))
    table = BackendTable(own=own, flat=ops.BACKENDS["flat"])
    assert [table.default(platform) for platform in ("tpu", "cpu")] == ["own", "flat"]
    assert table.runnable("cpu") == ["flat"]
    with pytest.raises(RuntimeError, match="TPUs only, not on cpu"):
        table.check("own", "cpu")

    @jax.jit
    def function(x):
        return table.run("auto", lambda spec: jnp.sin if spec is own else jnp.cos, x)

    assert function(0.0) == 1
    assert "stablehlo.sine" in function.trace(0.0).lower(lowering_platforms=("tpu",)).as_text()


def test_an_amd_gpu_takes_flat_with_no_advice_to_install_cuda(machine, capsys, monkeypatch):
    def local_devices(backend=None):
        if backend not in (None, "rocm"):
            raise RuntimeError(f"Unknown backend {backend}")
        return jax.devices()

    machine(gpu=False)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", local_devices)
    monkeypatch.setattr(nvrtc, "_library", lambda: None)
    assert main(["info"]) == 0
    out = capsys.readouterr().out
    assert re.search("back end +flat", out)
    assert "install" not in "".join(re.findall(".*(?:cuda|because).*", out))
    with pytest.raises(RuntimeError, match="NVIDIA GPUs only, not on rocm"):
        ops.check_backend("cuda")


@pytest.mark.parametrize(("system", "advice"), [("win32", "use WSL 2"), ("linux", "GCC or Clang")])
def test_the_advice_on_an_unbuilt_kernel_suits_the_system(monkeypatch, system, advice):
    def missing(name):
        raise ModuleNotFoundError(name)

    with monkeypatch.context() as patch:
        patch.setattr(importlib, "import_module", missing)
        patch.setattr(sys, "platform", system)
        reason = extension.load.__wrapped__()
    assert re.search(f"not compiled.*{advice}", reason)

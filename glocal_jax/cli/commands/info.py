"""Show the devices, the back ends, versions and the shipped models."""

import argparse
import contextlib
import os
import platform
from collections import Counter
from importlib.metadata import version

from glocal_jax import __version__
from glocal_jax.cli import gpu_setup
from glocal_jax.errors import InputError
from glocal_jax.models.loading import shipped_models

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "jraph", "orbax-checkpoint", "numpy")
_SETTINGS = ("XLA_FLAGS", "JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES", "GLOCAL_KERNEL")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def _why_taken(name: str, here: str) -> str:
    """Say why "auto" takes a back end on a platform."""
    from glocal_jax import ops

    if passed_over := ops.BACKENDS.passed_over(here):
        return "; ".join(f"{other} cannot run: {reason}" for other, reason in passed_over.items())
    if ops.BACKENDS[name].has_device():
        return "its kernels passed their self-test on this GPU"
    return f"it is the first choice on {here}"


def _backend_rows() -> dict[str, str]:
    import jax

    from glocal_jax import ops
    from glocal_jax.ops import extension
    from glocal_jax.ops.backends.cuda import driver, nvrtc

    here = jax.default_backend()
    kinds = Counter(device.device_kind for device in jax.devices())
    taken = ops.default_backend(here)
    rows = {
        "devices": ", ".join(f"{count} x {kind}" for kind, count in kinds.items()),
        "back end": taken,
        "  because": _why_taken(taken, here),
    }
    for name, spec in ops.BACKENDS.items():
        reason = spec.unavailable(here)
        rows[f"  {name}"] = f"unavailable: {reason}" if reason else spec.summary
    reason = extension.unavailable()
    rows["BiLSTM"] = ops.default_lstm_backend(here)
    rows["CPU kernel"] = f"unavailable: {reason}" if reason else extension.instruction_set()
    with contextlib.suppress(RuntimeError):  # the cuda row above says what is missing
        rows["NVRTC"] = "{}.{}".format(*nvrtc.version())
        if driver.has_gpu():
            rows["driver"] = "for CUDA {}.{}".format(*driver.version())
            rows["architectures"] = ", ".join(f"sm_{gpu.architecture}" for gpu in driver.gpus())
    return rows


def _version_rows() -> dict[str, str]:
    rows = {
        "glocal_jax": __version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{package: version(package) for package in _PACKAGES},
    }
    for packages in gpu_setup.plugins().values():
        rows |= packages
    rows |= {name: os.environ[name] for name in _SETTINGS if name in os.environ}
    for name, folder in shipped_models().items():
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        rows[f"model {name}"] = f"{size / 1e6:.1f} MB"
    return rows


def _start_failure() -> str | None:
    """Start JAX, which a bad plugin can prevent, and say what failed."""
    import jax

    try:
        jax.devices()
    except RuntimeError as error:
        return " ".join(str(error).split())
    return None


def print_problems() -> None:
    from glocal_jax.ops.backends.cuda import driver

    for problem in gpu_setup.problems(driver.has_gpu()):
        print(f"{'problem':17} {problem}")


def run(arguments: argparse.Namespace) -> int:
    failure = _start_failure()
    rows = _version_rows() if failure else _backend_rows() | _version_rows()
    for label, value in rows.items():
        print(f"{label:17} {value}")
    print_problems()
    if failure:
        raise InputError(f"JAX does not start: {failure}")
    return 0

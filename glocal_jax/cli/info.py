"""Show the devices, the back ends, versions and the shipped models."""

import argparse
import contextlib
import os
import platform
from collections import Counter
from importlib.metadata import version

from glocal_jax import __version__
from glocal_jax.loading import shipped_models

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "jraph", "orbax-checkpoint", "numpy")
_SETTINGS = ("XLA_FLAGS", "JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES", "GLOCAL_KERNEL")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def _device_rows() -> dict[str, str]:
    import jax

    from glocal_jax import ops
    from glocal_jax.ops.ffi import driver, extension, nvrtc

    kinds, here = Counter(device.device_kind for device in jax.devices()), jax.default_backend()
    rows = {
        "devices": ", ".join(f"{count} x {kind}" for kind, count in kinds.items()),
        "back end": ops.default_backend(here),
    }
    for name, row in ops.BACKENDS.items():
        reason = row.unavailable(here)
        rows[f"  {name}"] = f"unavailable: {reason}" if reason else row.summary
    reason = extension.unavailable()
    rows["BiLSTM"] = ops.default_lstm_backend(here)
    rows["CPU kernel"] = f"unavailable: {reason}" if reason else extension.instruction_set()
    with contextlib.suppress(RuntimeError):  # the cuda row above says what is missing
        rows["NVRTC"] = "{}.{}".format(*nvrtc.version())
        if here == "gpu":
            rows["driver"] = "for CUDA {}.{}".format(*driver.version())
            rows["architectures"] = ", ".join(f"sm_{gpu.architecture}" for gpu in driver.gpus())
    return rows


def run(arguments: argparse.Namespace) -> int:
    rows = {
        **_device_rows(),
        "glocal_jax": __version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{package: version(package) for package in _PACKAGES},
        **{name: os.environ[name] for name in _SETTINGS if name in os.environ},
    }
    for name, folder in shipped_models().items():
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        rows[f"model {name}"] = f"{size / 1e6:.1f} MB"
    for label, value in rows.items():
        print(f"{label:17} {value}")
    return 0

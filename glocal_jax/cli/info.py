"""Show the devices, the active back end, versions and the shipped models."""

import argparse
import platform
from collections import Counter
from importlib.metadata import version

from glocal_jax import __version__
from glocal_jax.loading import shipped_models

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "jraph", "orbax-checkpoint", "numpy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> int:
    import jax

    from glocal_jax.ops import default_backend
    from glocal_jax.ops.ffi import extension

    kinds = Counter(device.device_kind for device in jax.devices())
    reason = extension.unavailable()
    rows = {
        "devices": ", ".join(f"{count} x {kind}" for kind, count in kinds.items()),
        "back end": default_backend(jax.default_backend()),
        "CPU kernel": f"unavailable: {reason}" if reason else extension.instruction_set(),
        "glocal_jax": __version__,
        "python": platform.python_version(),
        **{package: version(package) for package in _PACKAGES},
    }
    for name, folder in shipped_models().items():
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        rows[f"model {name}"] = f"{size / 1e6:.1f} MB"
    for label, value in rows.items():
        print(f"{label:18}{value}")
    return 0

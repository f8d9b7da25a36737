"""The names of the platforms that JAX compiles for, and which of them this process has."""

import jax

_DEVICES = {"cpu": "CPU", "cuda": "NVIDIA GPUs", "rocm": "AMD GPUs", "tpu": "TPUs"}
_OTHER_GPUS = ("rocm", "oneapi")


def _has_devices(platform: str) -> bool:
    try:
        return bool(jax.local_devices(backend=platform))
    except RuntimeError:
        return False


def lowering_name(platform: str) -> str:
    """Give the name that JAX compiles for. A device calls every maker's GPU just "gpu"."""
    if platform != "gpu":
        return platform
    return next(filter(_has_devices, _OTHER_GPUS), "cuda")


def wrong_platform(wanted: str, platform: str) -> str:
    """Say that a back end is for another platform."""
    devices = _DEVICES.get(wanted, wanted)
    return f'it runs on {devices} only, not on {lowering_name(platform)}; use "auto"'

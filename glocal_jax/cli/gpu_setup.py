"""What is wrong with how JAX is installed for NVIDIA GPUs. Each message ends with its remedy."""

import os
import re
from importlib import metadata
from pathlib import Path

_CUDA_VERSIONS = (12, 13)
_DEVICE_FILES = Path("/dev")


def plugins() -> dict[int, dict[str, str]]:
    """Give the installed packages of JAX's plugin, with their versions, for each CUDA version."""
    found: dict[int, dict[str, str]] = {}
    for cuda in _CUDA_VERSIONS:
        for package in (f"jax-cuda{cuda}-plugin", f"jax-cuda{cuda}-pjrt"):
            try:
                version = metadata.version(package)
            except metadata.PackageNotFoundError:
                continue
            found.setdefault(cuda, {})[package] = version
    return found


def _release(version: str) -> list[str]:
    """JAX compares only the leading numbers, so 0.10.2+local goes with 0.10.2."""
    return re.findall(r"^[\d.]*\d", version)


def _driver_cuda() -> int | None:
    """Give the newest CUDA that the driver supports, or None if there is no driver."""
    from glocal_jax.ops.backends.cuda import driver

    try:
        return driver.version()[0]
    except RuntimeError:
        return None


def _best_cuda() -> int:
    return 12 if (_driver_cuda() or 13) < 13 else 13


def _install(cuda: int) -> str:
    return f'pip install "jax[cuda{cuda}]=={metadata.version("jax")}"'


def plugin_problems() -> list[str]:
    """Name plugins that are there twice, or whose version is not jaxlib's."""
    installed, jaxlib = plugins(), metadata.version("jaxlib")
    if not installed:
        return []
    problems = []
    kept = _best_cuda() if len(installed) > 1 else next(iter(installed))
    for cuda, packages in installed.items():
        listed = " and ".join(f"{package} {version}" for package, version in packages.items())
        if cuda != kept:
            problems.append(
                f"duplicate JAX plugins: {listed} beside jax-cuda{kept}-plugin, and JAX may take "
                f"either; pip uninstall -y {' '.join(packages)}"
            )
        elif any(_release(version) != _release(jaxlib) for version in packages.values()):
            problems.append(
                f"mismatched JAX plugin: {listed}, but jaxlib {jaxlib}; {_install(cuda)}"
            )
    return problems


def _gpu_is_present() -> bool:
    """The device files are there even if the driver's library is broken; under WSL they are not."""
    from glocal_jax.ops.backends.cuda import driver

    try:
        return any(_DEVICE_FILES.glob("nvidia[0-9]*")) or driver.count() > 0
    except RuntimeError:
        return False


def _why_unused() -> str:
    platforms, supported = os.environ.get("JAX_PLATFORMS"), _driver_cuda()
    if platforms and not {"cuda", "gpu"} & set(platforms.split(",")):
        return f"JAX_PLATFORMS is {platforms}; unset it"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it; unset that"
    if supported is None:
        return "NVIDIA's driver does not load; install it"
    if not plugins():
        return f"JAX has no CUDA plugin; {_install(_best_cuda())}"
    if plugin_problems():
        return "JAX's plugins are at fault; mend them as above"
    if (needed := min(plugins())) > supported:
        packages = " ".join(plugins()[needed])
        return (
            f"the driver supports CUDA {supported}, and JAX's plugin needs {needed}; "
            f"update the driver, or pip uninstall -y {packages} && {_install(12)}"
        )
    return "JAX could not start it; TF_CPP_MIN_LOG_LEVEL=0 shows why"


def problems(jax_uses_gpu: bool) -> list[str]:
    """Name faults in the plugins, and a GPU that is present but unused."""
    found = plugin_problems()
    if not jax_uses_gpu and _gpu_is_present():
        found.append(f"an NVIDIA GPU is present but unused: {_why_unused()}")
    return found

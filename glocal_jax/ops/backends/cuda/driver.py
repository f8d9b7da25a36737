"""Load compiled kernels onto this process's GPUs through NVIDIA's driver, for launcher.h."""

import ctypes
import functools
from typing import Any, NamedTuple

import jax

from glocal_jax.ops import extension
from glocal_jax.ops.backends.cuda import nvrtc

PLATFORM, LIBRARY = "cuda", "libcuda.so.1"

_LAUNCHER_CALLS = (
    "cuStreamIsCapturing",
    "cuCtxGetCurrent",
    "cuStreamGetCtx",
    "cuCtxPushCurrent_v2",
    "cuCtxPopCurrent_v2",
    "cuMemsetD32Async",
    "cuLaunchKernel",
)
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _RESIDENT_BLOCKS = 75, 76, 106  # CUdevice_attribute


class Gpu(NamedTuple):
    context: ctypes.c_void_p  # the primary one, which XLA uses too
    architecture: int  # as in sm_90
    resident_blocks: int  # the most that one multiprocessor holds


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise RuntimeError(f"NVIDIA's driver does not load ({error}); install it") from None


def _call(function: str, *arguments: Any) -> None:
    if error := getattr(_library(), function)(*arguments):
        name = ctypes.c_char_p(b"an unknown error")
        _library().cuGetErrorName(error, ctypes.byref(name))
        raise RuntimeError(
            f"NVIDIA's driver answered {function} with {(name.value or b'').decode()} ({error}); "
            'update the driver, or use backend="flat"'
        )


def _get(kind: Any, function: str, *arguments: Any) -> Any:
    """Call a function whose first parameter receives its result."""
    result = kind()
    _call(function, ctypes.byref(result), *arguments)
    return result


def version() -> tuple[int, int]:
    """Give the newest CUDA that the driver supports."""
    major, rest = divmod(_get(ctypes.c_int, "cuDriverGetVersion").value, 1000)
    return major, rest // 10


def count() -> int:
    """Count the GPUs that the driver sees, whether or not JAX uses them."""
    _call("cuInit", 0)
    return _get(ctypes.c_int, "cuDeviceGetCount").value


def _devices() -> list[Any]:
    try:
        return jax.local_devices(backend=PLATFORM)
    except RuntimeError:
        return []


def has_gpu() -> bool:
    """Say whether JAX uses an NVIDIA GPU in this process. It opens no library."""
    return bool(_devices())


@functools.cache
def gpus() -> list[Gpu]:
    """Give the GPUs that JAX uses in this process. With none, a program is only being lowered."""
    devices = _devices()
    if not devices:
        return []
    supported, needed = version(), nvrtc.version()[0]
    if supported[0] < needed:
        raise RuntimeError(
            f"NVIDIA's driver supports CUDA {supported[0]}.{supported[1]}, and NVRTC compiles for "
            f"{needed}; update the driver, or install the [cuda12] extra in place of [cuda]"
        )
    _call("cuInit", 0)
    found = []
    for ordinal in sorted({device.local_hardware_id or 0 for device in devices}):
        handle = _get(ctypes.c_int, "cuDeviceGet", ordinal)
        major, minor, blocks = (
            _get(ctypes.c_int, "cuDeviceGetAttribute", attribute, handle).value
            for attribute in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _RESIDENT_BLOCKS)
        )
        context = _get(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", handle)
        found.append(Gpu(context, 10 * major + minor, blocks))
    return found


def load(source: str, kernel: str, name: str) -> None:
    """Compile a source for each GPU, and give the launcher its `kernel` under a `name`."""
    cubins = {sm: nvrtc.cubin(source, sm) for sm in {gpu.architecture for gpu in gpus()}}
    for gpu in gpus():
        addresses = [ctypes.cast(getattr(_library(), f), ctypes.c_void_p) for f in _LAUNCHER_CALLS]
        calls = (ctypes.c_void_p * len(addresses))(*addresses)
        _call("cuCtxPushCurrent_v2", gpu.context)
        try:
            module = _get(ctypes.c_void_p, "cuModuleLoadData", cubins[gpu.architecture])
            function = _get(ctypes.c_void_p, "cuModuleGetFunction", module, kernel.encode())
        finally:
            _get(ctypes.c_void_p, "cuCtxPopCurrent_v2")
        extension.load().add_kernel(
            name, ctypes.addressof(calls), gpu.context.value, function.value
        )

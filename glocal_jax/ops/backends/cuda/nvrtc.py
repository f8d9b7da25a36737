"""Compile the CUDA sources with NVRTC, which `jax[cuda]` installs. No GPU or header is needed."""

import contextlib
import ctypes
import fnmatch
import functools
import hashlib
import importlib.metadata

from glocal_jax.storage.cache import cache_folder, read_entry, write_entry

# For each CUDA version, newest first: JAX's plugin, and the package that holds NVRTC.
_PACKAGES = {
    13: ("jax-cuda13-plugin", "nvidia-cuda-nvrtc"),
    12: ("jax-cuda12-plugin", "nvidia-cuda-nvrtc-cu12"),
}
_OPTIONS = ("-std=c++17", "--ftz=true")
_MISSING = (
    "NVRTC, which compiles its kernels, was not found; install glocal_jax with its [cuda] extra, "
    'as in pip install ".[cuda]", or with [cuda12] where JAX uses CUDA 12'
)
_INVALID_OPTION, _COMPILATION = 5, 6  # nvrtcResult


def _files(package: str) -> list[importlib.metadata.PackagePath]:
    try:
        return importlib.metadata.files(package) or []
    except importlib.metadata.PackageNotFoundError:
        return []


@functools.cache
def _library() -> ctypes.CDLL | None:
    """Open the NVRTC of the CUDA version that JAX uses: pip's, else the system's."""
    with_plugin_first = sorted(_PACKAGES, key=lambda major: not _files(_PACKAGES[major][0]))
    for major in with_plugin_first:
        name = f"libnvrtc.so.{major}"
        installed = {file.name: str(file.locate()) for file in _files(_PACKAGES[major][1])}
        # NVRTC opens its builtins by name, and the wheels of 13.0 give it no path to search. A
        # library that is already open is found by its name.
        for builtins in fnmatch.filter(installed, "libnvrtc-builtins.so.*"):
            with contextlib.suppress(OSError):
                ctypes.CDLL(installed[builtins])
        for path in (installed.get(name, name), name):
            with contextlib.suppress(OSError):
                return ctypes.CDLL(path)
    return None


def unavailable() -> str | None:
    """Say why nothing can be compiled, or give None."""
    return None if _library() else _MISSING


def _nvrtc() -> ctypes.CDLL:
    if (library := _library()) is None:
        raise RuntimeError(_MISSING)
    return library


def version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _nvrtc().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def _failure(status: int, architecture: int, log: str) -> str:
    """Say why nothing was compiled. Only a refused option means that the GPU is at fault."""
    if status == _INVALID_OPTION:
        remedy = "install the extra whose CUDA knows this GPU, [cuda] or for older ones [cuda12]"
    elif status == _COMPILATION and "builtins" not in log:
        remedy = "report this, with the output of `glocal info`"
    else:
        package = _PACKAGES[version()[0]][1]
        remedy = f"NVRTC's installation is at fault: pip install --force-reinstall {package}"
    major, minor = version()
    cause = " ".join(log.split())[:400]
    return (
        f"NVRTC {major}.{minor} did not compile its kernels for sm_{architecture} ({cause}); "
        f'{remedy}, or use backend="flat"'
    )


def compile_source(source: str, architecture: int, *flags: str) -> tuple[bytes, str]:
    """Give a cubin and the compiler's log. It is not PTX, which a driver behind NVRTC refuses."""
    nvrtc, program = _nvrtc(), ctypes.c_void_p()

    def read(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    options = [f"-arch=sm_{architecture}", *_OPTIONS, *flags]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"glocal.cu", 0, None, None)
    try:
        array = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        status = nvrtc.nvrtcCompileProgram(program, len(options), array)
        log = read("ProgramLog").decode(errors="replace").strip("\0\n ")
        if status:
            raise RuntimeError(_failure(status, architecture, log))
        return read("CUBIN"), log
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def cubin(source: str, architecture: int) -> bytes:
    """Compile a source, or read its cubin from the cache."""
    key = hashlib.sha256(f"{version()} {architecture} {_OPTIONS} {source}".encode()).hexdigest()
    path = cache_folder() / "cuda" / f"1-{key[:32]}"
    if code := read_entry(path):
        return code
    code, _ = compile_source(source, architecture)
    with contextlib.suppress(OSError):  # with no cache, each process compiles for itself
        write_entry(path, code)
    return code

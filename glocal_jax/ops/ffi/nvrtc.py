"""Compile the CUDA sources with NVRTC, which `jax[cuda]` installs. No GPU or header is needed."""

import contextlib
import ctypes
import functools
import hashlib
import importlib.metadata
from collections.abc import Sequence

from glocal_jax.folders import cache_folder, written_whole

# For each CUDA version, newest first: JAX's plugin, and the package that holds NVRTC.
_PACKAGES = {
    13: ("jax-cuda13-plugin", "nvidia-cuda-nvrtc"),
    12: ("jax-cuda12-plugin", "nvidia-cuda-nvrtc-cu12"),
}
_OPTIONS = ("-std=c++17", "--ftz=true")
_MISSING = (
    "NVRTC, which compiles its kernels, was not found; install glocal_jax with its [cuda] extra, "
    'as in pip install ".[cuda]"'
)


def _files(package: str) -> list[importlib.metadata.PackagePath]:
    try:
        return importlib.metadata.files(package) or []
    except importlib.metadata.PackageNotFoundError:
        return []


@functools.cache
def _library() -> ctypes.CDLL | None:
    """Open the NVRTC of the CUDA version that JAX uses: pip's, else the system's."""
    for major in sorted(_PACKAGES, key=lambda major: not _files(_PACKAGES[major][0])):
        name = f"libnvrtc.so.{major}"
        installed = [str(f.locate()) for f in _files(_PACKAGES[major][1]) if f.name == name]
        for path in [*installed, name]:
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


def compile_source(source: str, architecture: int, *flags: str) -> tuple[bytes, str]:
    """Give a cubin and the compiler's log. It is not PTX, which a driver behind NVRTC refuses."""
    nvrtc, program = _nvrtc(), ctypes.c_void_p()

    def read(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    options: Sequence[str] = [f"-arch=sm_{architecture}", *_OPTIONS, *flags]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"glocal.cu", 0, None, None)
    try:
        array = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        failed = nvrtc.nvrtcCompileProgram(program, len(options), array)
        log = read("ProgramLog").decode(errors="replace").strip("\0\n ")
        if failed:
            raise RuntimeError(
                "NVRTC {}.{} did not compile its kernels for sm_{} ({}); ".format(
                    *version(), architecture, " ".join(log.split())[:400]
                )
                + "install the extra whose CUDA knows this GPU, [cuda] or for older ones [cuda12], "
                'or use backend="flat"'
            )
        return read("CUBIN"), log
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def cubin(source: str, architecture: int) -> bytes:
    """Compile, or read the cache. A file starts with its hash, so a damaged one is remade."""
    key = hashlib.sha256(f"{version()} {architecture} {_OPTIONS} {source}".encode()).hexdigest()
    path = cache_folder() / "cuda" / f"1-{key[:32]}"
    with contextlib.suppress(OSError):
        cached = path.read_bytes()
        if hashlib.sha256(cached[32:]).digest() == cached[:32]:
            return cached[32:]
    code, _ = compile_source(source, architecture)
    # With no cache, each process compiles for itself.
    with contextlib.suppress(OSError), written_whole(path) as file:
        file.write(hashlib.sha256(code).digest() + code)
    return code

"""Load the compiled extension, and call its CPU kernels."""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxtyping import Array

from glocal_jax.ops.gradients import Shape, type_like
from glocal_jax.ops.platforms import lowering_name, wrong_platform

INSTRUCTION_SETS = ("portable", "avx2", "avx512")


def _how_to_build() -> str:
    """The kernel is written with the vector extensions of GCC and Clang, which MSVC lacks."""
    if sys.platform == "win32":
        return "it cannot be built on Windows, so use WSL 2 for full speed"
    return (
        "reinstall with GCC or Clang present "
        "(pip install --force-reinstall --no-deps --no-cache-dir .)"
    )


@functools.cache
def load() -> Any:
    """Give the extension module with its handlers registered, or the reason that there is none."""
    try:
        kernel = importlib.import_module("glocal_jax.ops._kernel")
    except ModuleNotFoundError:
        note = Path(__file__).with_name("build_failure.txt")
        cause = note.read_text(encoding="utf-8") if note.exists() else "pip has not built it"
        return f"the kernel was not compiled ({cause}); {_how_to_build()}"
    except ImportError as error:
        return f"the compiled kernel does not load: {error}"
    for name, handler in kernel.handlers().items():
        jax.ffi.register_ffi_target(name, handler, platform="cpu")
    jax.ffi.register_ffi_target("glocal_launch", kernel.launcher(), platform="CUDA")
    return kernel


def unavailable() -> str | None:
    """Say why there is no extension, or give None if there is one."""
    kernel = load()
    return kernel if isinstance(kernel, str) else None


def instruction_set() -> str:
    """Name the best instruction set that the processor has and `GLOCAL_KERNEL` allows."""
    limit = os.environ.get("GLOCAL_KERNEL") or INSTRUCTION_SETS[-1]
    if limit not in INSTRUCTION_SETS:
        raise ValueError(f"GLOCAL_KERNEL must be one of {INSTRUCTION_SETS}, not {limit!r}")
    return INSTRUCTION_SETS[min(INSTRUCTION_SETS.index(limit), load().best_instruction_set())]


def _lower(context: Any, x: Any, *, prepare: Callable[[str], None]) -> list[Any]:
    for platform in context.platforms or context.module_context.platforms:
        prepare(platform)
    return [x]


def _run_at_once(x: Array, *, prepare: Callable[[str], None]) -> Array:
    platform = next(iter(jax.numpy.asarray(x).devices())).platform
    prepare(lowering_name(platform))
    return x


# The identity. Compiling it for a platform calls `prepare`, which may load a kernel or refuse.
_prepared_p = Primitive("glocal_prepared")
_prepared_p.def_impl(_run_at_once)
_prepared_p.def_abstract_eval(lambda x, **_: x)
mlir.register_lowering(_prepared_p, _lower)
batching.defvectorized(_prepared_p)

Result = Shape | tuple[Shape, Any]  # a shape of float32, or a shape and its type


def call_target(
    name: str,
    prepare: Callable[[str], None],
    results: Sequence[Result],
    operands: Sequence[Array],
    attributes: dict[str, Any],
    aliases: dict[int, int] | None = None,
) -> Any:
    """Call an FFI handler. Under `shard_map` its results vary as its first operand does."""
    first = _prepared_p.bind(operands[0], prepare=prepare)
    typed: list[Any] = [r if isinstance(r[0], tuple) else (r, np.float32) for r in results]
    types = [type_like(jax.typeof(first), shape, dtype) for shape, dtype in typed]
    target = jax.ffi.ffi_call(name, types, vmap_method="sequential", input_output_aliases=aliases)
    return target(first, *operands[1:], **attributes)


def _cpu_only(platform: str) -> None:
    if platform != "cpu":  # XLA's own error would not name the cause
        raise RuntimeError(f"the native back end cannot run: {wrong_platform('cpu', platform)}")


def call(name: str, results: Sequence[Result], *operands: Array, **attributes: Any) -> Any:
    """Call one of the CPU kernels."""
    attributes["instruction_set"] = np.int32(INSTRUCTION_SETS.index(instruction_set()))
    return call_target(f"glocal_{name}", _cpu_only, results, operands, attributes)

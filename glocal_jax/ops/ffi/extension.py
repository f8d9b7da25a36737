"""Load the compiled extension, and call its CPU kernels."""

import functools
import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxtyping import Array

INSTRUCTION_SETS = ("portable", "avx2", "avx512")


@functools.cache
def _load() -> Any:
    """Give the extension module with its handlers registered, or the reason that there is none."""
    try:
        kernel = importlib.import_module("glocal_jax.ops.ffi._kernel")
    except ModuleNotFoundError:
        note = Path(__file__).with_name("build_failure.txt")
        cause = note.read_text(encoding="utf-8") if note.exists() else "pip has not built it"
        return f"the kernel was not compiled ({cause}); reinstall with a C++17 compiler present"
    except ImportError as error:
        return f"the compiled kernel does not load: {error}"
    for name, handler in kernel.handlers().items():
        jax.ffi.register_ffi_target(name, handler, platform="cpu")
    return kernel


def unavailable() -> str | None:
    """Say why this back end cannot run, or give None if it can."""
    kernel = _load()
    return kernel if isinstance(kernel, str) else None


def instruction_set() -> str:
    """Name the best instruction set that the processor has and `GLOCAL_KERNEL` allows."""
    limit = os.environ.get("GLOCAL_KERNEL") or INSTRUCTION_SETS[-1]
    if limit not in INSTRUCTION_SETS:
        raise ValueError(f"GLOCAL_KERNEL must be one of {INSTRUCTION_SETS}, not {limit!r}")
    return INSTRUCTION_SETS[min(INSTRUCTION_SETS.index(limit), _load().best_instruction_set())]


def _refuse_platform(context: Any, _: Any) -> NoReturn:
    platforms = ", ".join(context.module_context.platforms)
    raise RuntimeError(f'the native back end runs on CPU only, not on {platforms}; use "auto"')


# The identity, which compiles for CPU alone. XLA's own error would not name the cause.
_cpu_only_p = Primitive("glocal_cpu_only")
_cpu_only_p.def_impl(lambda x: x)
_cpu_only_p.def_abstract_eval(lambda x: x)
mlir.register_lowering(_cpu_only_p, _refuse_platform)
mlir.register_lowering(_cpu_only_p, lambda _, x: [x], platform="cpu")
batching.defvectorized(_cpu_only_p)


def call(name: str, shapes: Sequence[tuple[int, ...]], *operands: Array, **attributes: Any) -> Any:
    like = jax.typeof(operands[0])  # under shard_map, the results vary as the operands do
    whole = like.sharding.update(spec=jax.P())
    results = [like.update(shape=shape, sharding=whole, weak_type=False) for shape in shapes]
    target = jax.ffi.ffi_call(f"glocal_{name}", results, vmap_method="sequential")
    level = np.int32(INSTRUCTION_SETS.index(instruction_set()))
    return target(_cpu_only_p.bind(operands[0]), *operands[1:], instruction_set=level, **attributes)

"""Load the compiled extension, and call its kernels from JAX.

Under `vmap` a kernel is still called once: each of its buffers has one more leading axis, whose
length is 1 in an operand that is not mapped. XLA may split those axes among devices.
"""

import dataclasses
import functools
import importlib
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import batching, mlir
from jaxtyping import Array

from glocal_jax.ops.gradients import Shape, type_like
from glocal_jax.ops.platforms import wrong_platform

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
        jax.ffi.register_ffi_target_as_batch_partitionable(name)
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


Result = Shape | tuple[Shape, Any]  # a shape of float32, or a shape and its type


@dataclasses.dataclass(frozen=True, eq=False)
class _Target:
    """What a call is, apart from its operands and from `vmap`."""

    name: str
    prepare: Callable[[str], None]
    results: list[tuple[Shape, Any]]
    attributes: dict[str, Any]

    def __repr__(self) -> str:
        return self.name


def call_target(
    name: str,
    prepare: Callable[[str], None],
    results: Sequence[Result],
    operands: Sequence[Array],
    attributes: dict[str, Any],
) -> Any:
    """Call an FFI handler. No result may share an operand's memory, which XLA forgets on splitting.

    Args:
        name: the handler's.
        prepare: is called with each platform that the call is compiled for. It may load a kernel,
            or refuse.
        results: their shapes and types. Under `shard_map` they vary as the first operand does.
        operands: the arrays that the handler reads.
        attributes: the handler's settings.
    """
    typed: list[Any] = [r if isinstance(r[0], tuple) else (r, np.float32) for r in results]
    target = _Target(name, prepare, typed, attributes)
    return _call_p.bind(*operands, target=target, mapped=())


def _result_types(first: ShapedArray, *_: ShapedArray, target: _Target, mapped: Shape) -> list:
    return [type_like(first, (*mapped, *shape), dtype) for shape, dtype in target.results]


def _run_at_once(*operands: Array, **parameters: Any) -> list[Array]:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_call_p.bind, **parameters))(*operands)


def _batch(
    operands: Sequence[Array], axes: Sequence[int | None], *, target: _Target, mapped: Shape
) -> tuple[list[Array], list[int]]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    leading = [batching.bdim_at_front(x, axis, 1) for x, axis in pairs]
    results = _call_p.bind(*leading, target=target, mapped=(size, *mapped))
    return results, [0] * len(results)


def _is_partitioned(context: Any) -> bool:
    """Say whether XLA will divide this part of the program among devices."""
    axes = context.module_context.axis_context
    if hasattr(axes, "manual_axes"):  # inside `shard_map`
        return any(n > 1 for name, n in axes.mesh.shape.items() if name not in axes.manual_axes)
    return getattr(axes, "num_devices", 1) > 1


def _repeated(operand: Any, mapped: Shape) -> Any:
    """Give each member its own copy of an operand that they share."""
    given = ir.RankedTensorType(operand.type)
    whole = ir.RankedTensorType.get([*mapped, *given.shape[len(mapped) :]], given.element_type)
    return stablehlo.broadcast_in_dim(whole, operand, list(range(given.rank)))


def _splitting_rule(operands: list[Shape], results: list[Shape], mapped: Shape) -> dict[str, Any]:
    """Tell XLA that the mapped axes may be split, and no others.

    These are the attributes that JAX's own batched linear algebra has. In Shardy's rule, axes of
    one name are split alike, and its names go i, j, ..., z, z_1, z_2, ...
    """
    names = itertools.chain("ijklmnopqrstuvwxyz", (f"z_{n}" for n in itertools.count(1)))
    lengths = {next(names): length for length in mapped}
    shared = list(lengths)

    def name_axes(shape: Shape) -> str:
        own = {next(names): length for length in shape[len(mapped) :]}
        lengths.update(own)
        return f"[{', '.join([*shared, *own])}]"

    read, written = (", ".join(map(name_axes, shapes)) for shapes in (operands, results))
    sizes = ", ".join(f"{name}={length}" for name, length in lengths.items())
    rule = f"#sdy.op_sharding_rule<({read})->({written}) {{{sizes}}}, custom>"
    count: dict[str, ir.Attribute] = {"num_batch_dims": ir.StringAttr.get(str(len(mapped)))}
    return {
        "sdy.sharding_rule": ir.Attribute.parse(rule),
        "mhlo.frontend_attributes": ir.DictAttr.get(count),
    }


def _lower(context: Any, *operands: Any, target: _Target, mapped: Shape) -> Any:
    for platform in context.platforms or context.module_context.platforms:
        target.prepare(platform)
    rule = None
    if mapped and _is_partitioned(context):
        operands = tuple(_repeated(operand, mapped) for operand in operands)
        read, written = ([x.shape for x in side] for side in (context.avals_in, context.avals_out))
        rule = _splitting_rule(read, written, mapped)
    lower = jax.ffi.ffi_lowering(target.name, extra_attributes=rule)
    return lower(context, *operands, **target.attributes)


_call_p = Primitive("glocal_call")
_call_p.multiple_results = True
_call_p.def_impl(_run_at_once)
_call_p.def_abstract_eval(_result_types)
mlir.register_lowering(_call_p, _lower)
batching.primitive_batchers[_call_p] = _batch


def _cpu_only(platform: str) -> None:
    if platform != "cpu":  # XLA's own error would not name the cause
        raise RuntimeError(f"the native back end cannot run: {wrong_platform('cpu', platform)}")


def call(name: str, results: Sequence[Result], *operands: Array, **attributes: Any) -> Any:
    """Call one of the CPU kernels."""
    attributes["instruction_set"] = np.int32(INSTRUCTION_SETS.index(instruction_set()))
    return call_target(f"glocal_{name}", _cpu_only, results, operands, attributes)

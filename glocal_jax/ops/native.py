"""The CPU back end: the fused C++ kernels in `kernel/`, called through `jax.ffi`."""

import dataclasses
import functools
import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxtyping import Array, Float

from glocal_jax.ops.operands import SLOPE, Attention, Edges, Recurrence

INSTRUCTION_SETS = ("portable", "avx2", "avx512")
_GROUP = 8  # kGroup in kernel/graph.h


@functools.cache
def _load() -> Any:
    """Give the extension module with its handlers registered, or the reason that there is none."""
    try:
        kernel = importlib.import_module("glocal_jax.ops._kernel")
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


def _call(name: str, shapes: Sequence[tuple[int, ...]], *operands: Array, **attributes: Any) -> Any:
    like = jax.typeof(operands[0])  # under shard_map, the results vary as the operands do
    whole = like.sharding.update(spec=jax.P())
    results = [like.update(shape=shape, sharding=whole, weak_type=False) for shape in shapes]
    call = jax.ffi.ffi_call(f"glocal_{name}", results, vmap_method="sequential")
    level = np.int32(INSTRUCTION_SETS.index(instruction_set()))
    return call(_cpu_only_p.bind(operands[0]), *operands[1:], instruction_set=level, **attributes)


def _round_up(n: int) -> int:
    return n + -n % _GROUP


def _widen(x: Array) -> Array:
    """Pad the last axis with zeros to whole vectors."""
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % _GROUP)])


def _attention_call(
    name: str, a: Attention, shapes: Sequence[tuple[int, ...]], *more: Array
) -> Any:
    vectors = map(_widen, (a.values, a.sender_attention, a.receiver_attention))
    return _call(
        name,
        shapes,
        *(*vectors, a.beta, a.edges.senders, a.edges.receivers, a.seed, *more),
        self_loops=a.edges.skip_loops,
        slope=np.float32(SLOPE),
        rate=np.float32(a.rate),
    )


def attend(a: Attention) -> tuple[Float[Array, "node head width"], Any]:
    n_node, heads, width = a.values.shape
    shapes = [(n_node, heads, _round_up(width)), (n_node, 4, _round_up(heads))]
    out, saved = _attention_call("attend", a, shapes)
    return out[..., :width], saved


def attend_backward(a: Attention, out: Array, saved: Any, d_out: Array) -> Attention:
    n_node, heads, width = a.values.shape
    row = (heads, _round_up(width))
    scratch = [(n_node, 3, _round_up(heads)), (len(a.edges.senders), _round_up(heads))]
    shapes = [(n_node, *row), row, row, (n_node,), *scratch]
    # Flat, as the layer's bias gradient takes it, so that XLA does not compute `d_out` twice.
    flat = _widen(d_out).reshape(n_node, -1)
    d = _attention_call("attend_backward", a, shapes, _widen(out), saved, flat)
    return dataclasses.replace(
        a,
        values=d[0][..., :width],
        sender_attention=d[1][:, :width],
        receiver_attention=d[2][:, :width],
        beta=d[3],
    )


def propagate(
    values: Float[Array, "node width"], weights: Float[Array, " edge"], edges: Edges
) -> Float[Array, "node width"]:
    wide = _widen(values)
    operands = wide, weights, edges.senders, edges.receivers
    [out] = _call("propagate", [wide.shape], *operands, skip_loops=edges.skip_loops)
    return out[:, : values.shape[1]]


def edge_products(
    at_sender: Float[Array, "node width"], at_receiver: Float[Array, "node width"], edges: Edges
) -> Float[Array, " edge"]:
    operands = _widen(at_sender), _widen(at_receiver), edges.senders, edges.receivers
    return _call("edge_products", [edges.senders.shape], *operands, skip_loops=edges.skip_loops)[0]


def recur(r: Recurrence, keep: bool) -> tuple[Float[Array, "batch time both_ways"], Any]:
    (batch, time, _), hidden = r.inputs[0].shape, len(r.kernels[0])
    shapes = [(batch, time, 2 * hidden), (time * keep, 2, batch, 5 * hidden)]
    states, saved = _call("recur", shapes, *r.kernels, r.lengths, *r.inputs)
    return states, saved if keep else None


def recur_backward(r: Recurrence, saved: Array, d_states: Array) -> tuple[Array, Array]:
    shape = *d_states.shape[:2], r.kernels[0].shape[1]
    return tuple(_call("recur_backward", [shape, shape], *r.kernels, r.lengths, saved, d_states))

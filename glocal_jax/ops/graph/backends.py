"""Choose a back end, by name or by the platform being compiled for."""

import functools
import typing
from collections.abc import Callable
from typing import Any, Literal

import jax
from jaxtyping import Array, Float

from glocal_jax.ops.ffi import extension
from glocal_jax.ops.gradients import differentiable_attend, differentiable_propagate
from glocal_jax.ops.graph import gather, native, segment
from glocal_jax.ops.graph.operands import Attention, Edges

Backend = Literal["auto", "segment", "native", "gather"]

_ATTEND: dict[str, Callable] = {
    "segment": segment.attend,
    "native": differentiable_attend(native),
    "gather": differentiable_attend(gather),
}
_PROPAGATE: dict[str, Callable] = {
    "segment": segment.propagate,
    "native": differentiable_propagate(native),
    "gather": differentiable_propagate(gather),
}


def check_backend(backend: str, names: Any = Backend) -> None:
    """Raise, with the reason, if a back end is not in the `Literal` `names` or cannot run."""
    if backend not in typing.get_args(names):
        raise ValueError(f"backend must be one of {typing.get_args(names)}, not {backend!r}")
    if backend == "native" and (reason := extension.unavailable()):
        raise RuntimeError(f"the native back end cannot run: {reason}")


def default_backend(platform: str) -> str:
    """Name the back end that "auto" takes on a platform."""
    if platform != "cpu":
        return "gather"
    return "segment" if extension.unavailable() else "native"


def _run(choices: dict[str, Callable], backend: str, *operands: Any) -> Array:
    check_backend(backend)
    if backend == "auto":
        on_cpu = choices[default_backend("cpu")]
        return jax.lax.platform_dependent(*operands, cpu=on_cpu, default=choices["gather"])
    return choices[backend](*operands)


@functools.partial(jax.jit, static_argnames="backend")
def attend(a: Attention, backend: Backend) -> Float[Array, "node head width"]:
    """Sum neighbours' values, each weighted by its attention times its β (Glocal, Eq. 13)."""
    return _run(_ATTEND, backend, a) if a.values.size else a.values


@functools.partial(jax.jit, static_argnames="backend")
def propagate(
    values: Float[Array, "node width"],
    weights: Float[Array, " edge"],
    edges: Edges,
    backend: Backend,
) -> Float[Array, "node width"]:
    """Sum neighbours' values, each times its edge's weight."""
    return _run(_PROPAGATE, backend, values, weights, edges) if values.size else values

"""A BiLSTM's recurrence: run it on a back end, and join its two passes."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.lax import PrecisionLike
from jaxtyping import Array, Float

from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.ops.gradients import vary_alike
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.lstm.operands import Recurrence
from glocal_jax.ops.table import OTHER, BackendSpec

_Residuals = tuple[Recurrence, Array, Array]  # the operands, the states and the saved gates


def _first_order_only(function: Callable) -> Callable:
    """Turn a further derivative of a pass into a clear error."""

    def refuse(*_: object) -> NoReturn:
        raise NotImplementedError(
            "The native LSTM has first derivatives in reverse mode only. "
            'For higher derivatives, use backend="scan".'
        )

    guarded = jax.custom_jvp(function)
    guarded.defjvp(refuse)
    return guarded


def _run(name: str, backend: str, r: Recurrence, *operands: Array, **options: object) -> Any:
    """Run one pass on a back end."""

    def choose(spec: BackendSpec) -> Callable:
        function = functools.partial(getattr(spec.primitives, name), **options)
        return function if spec.any_derivative else _first_order_only(function)

    if backend == "auto" and r.kernels[0].dtype != jnp.float32:
        backend = LSTM_BACKENDS.default(OTHER)
    return LSTM_BACKENDS.run(backend, choose, r, *operands)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _recur(backend: str, precision: PrecisionLike, r: Recurrence) -> Array:
    return _run("recur", backend, r, keep=False, precision=precision)[0]


def _forward(backend: str, precision: PrecisionLike, r: Recurrence) -> tuple[Array, _Residuals]:
    states, saved = _run("recur", backend, r, keep=True, precision=precision)
    return states, (r._replace(inputs=()), states, saved)


def _backward(
    backend: str, precision: PrecisionLike, residuals: _Residuals, d_states: Array
) -> tuple[Recurrence]:
    """Differentiate by hand, so that a kernel's gradient is one product, not one a step."""
    r, states, saved = residuals
    d_inputs = _run("recur_backward", backend, r, saved, d_states, precision=precision)
    forward, backward = jnp.split(states, 2, axis=-1)
    before = (
        jnp.pad(forward[:, :-1], ((0, 0), (1, 0), (0, 0))),
        jnp.pad(backward[:, 1:], ((0, 0), (0, 1), (0, 0))),
    )
    d_kernels = tuple(
        jnp.matmul(h.reshape(-1, h.shape[-1]).T, d.reshape(-1, d.shape[-1]), precision=precision)
        for h, d in zip(before, d_inputs, strict=True)
    )
    return (Recurrence(tuple(d_inputs), d_kernels, None),)  # type: ignore[arg-type]


_recur.defvjp(_forward, _backward)


@functools.partial(jax.jit, static_argnames=("backend", "precision"))
@on_any_mesh
def recur(
    r: Recurrence, backend: str, precision: PrecisionLike = None
) -> Float[Array, "batch time both_ways"]:
    """Give both directions' states side by side. They are zero in padding."""
    LSTM_BACKENDS.check(backend)
    if not r.inputs[0].size:
        return jnp.zeros((*r.inputs[0].shape[:2], 2 * len(r.kernels[0])), r.inputs[0].dtype)
    return _recur(backend, precision, vary_alike(r))

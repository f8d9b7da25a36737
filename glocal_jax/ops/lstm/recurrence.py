"""A BiLSTM's recurrence: run it on a back end, and join its two passes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.gradients import final, vary_alike
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.lstm.operands import Recurrence
from glocal_jax.ops.table import OTHER, Row

_FIRST_ONLY = (
    "The native LSTM has first derivatives in reverse mode only. "
    'For higher derivatives, use backend="scan".'
)


def _run(name: str, backend: str, r: Recurrence, *operands: Any, **options: Any) -> Any:
    def choose(row: Row) -> Callable:
        function = functools.partial(getattr(row.primitives, name), **options)
        return function if row.any_derivative else final(function, _FIRST_ONLY)

    if backend == "auto" and r.kernels[0].dtype != jnp.float32:
        backend = LSTM_BACKENDS.default(OTHER)
    return LSTM_BACKENDS.run(backend, choose, r, *operands)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(backend: str, r: Recurrence) -> Array:
    return _run("recur", backend, r, keep=False)[0]


def _forward(backend: str, r: Recurrence) -> tuple[Array, Any]:
    states, saved = _run("recur", backend, r, keep=True)
    return states, (r._replace(inputs=None), states, saved)


def _backward(backend: str, residuals: Any, d_states: Array) -> tuple[Recurrence]:
    """Differentiate by hand, so that a kernel's gradient is one product, not one a step."""
    r, states, saved = residuals
    d_inputs = _run("recur_backward", backend, r, saved, d_states)
    forward, backward = jnp.split(states, 2, axis=-1)
    before = (
        jnp.pad(forward[:, :-1], ((0, 0), (1, 0), (0, 0))),
        jnp.pad(backward[:, 1:], ((0, 0), (0, 1), (0, 0))),
    )
    d_kernels = tuple(
        h.reshape(-1, h.shape[-1]).T @ d.reshape(-1, d.shape[-1])
        for h, d in zip(before, d_inputs, strict=True)
    )
    return (Recurrence(tuple(d_inputs), d_kernels, None),)


_recur.defvjp(_forward, _backward)


@functools.partial(jax.jit, static_argnames="backend")
def recur(r: Recurrence, backend: str) -> Float[Array, "batch time both_ways"]:
    """Give both directions' states side by side. They are zero past each row's length."""
    LSTM_BACKENDS.check(backend)
    if not r.inputs[0].size:
        return jnp.zeros((*r.inputs[0].shape[:2], 2 * len(r.kernels[0])), r.inputs[0].dtype)
    run = functools.partial(_recur, backend)
    if any(spec := jax.typeof(r.inputs[0]).sharding.spec):  # the passes know no explicit axes
        run = jax.sharding.auto_axes(run, out_sharding=jax.P(spec[0]))
    return run(vary_alike(r))

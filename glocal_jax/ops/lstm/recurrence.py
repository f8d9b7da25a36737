"""A BiLSTM's recurrence: choose a back end, and join its two passes."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.ffi import extension
from glocal_jax.ops.gradients import final, vary_alike
from glocal_jax.ops.graph.backends import check_backend
from glocal_jax.ops.lstm import native, scan
from glocal_jax.ops.lstm.operands import Recurrence

LstmBackend = Literal["auto", "scan", "native"]

_FIRST_ONLY = (
    "The native LSTM has first derivatives in reverse mode only. "
    'For higher derivatives, use backend="scan".'
)


def _run(name: str, backend: str, r: Recurrence, *operands: Any, **options: Any) -> Any:
    scanned, fused = (functools.partial(getattr(m, name), **options) for m in (scan, native))
    single = r.kernels[0].dtype == jnp.float32
    if backend == "scan" or (backend == "auto" and (extension.unavailable() or not single)):
        return scanned(r, *operands)
    if not single:
        raise TypeError(f"the native LSTM takes float32, not {r.kernels[0].dtype}")
    guarded = final(fused, _FIRST_ONLY)
    if backend == "native":
        return guarded(r, *operands)
    return jax.lax.platform_dependent(r, *operands, cpu=guarded, default=scanned)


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
def recur(r: Recurrence, backend: LstmBackend) -> Float[Array, "batch time both_ways"]:
    """Give both directions' states side by side. They are zero past each row's length."""
    check_backend(backend, LstmBackend)
    if not r.inputs[0].size:
        return jnp.zeros((*r.inputs[0].shape[:2], 2 * len(r.kernels[0])), r.inputs[0].dtype)
    run = functools.partial(_recur, backend)
    if any(spec := jax.typeof(r.inputs[0]).sharding.spec):  # the passes know no explicit axes
        run = jax.sharding.auto_axes(run, out_sharding=jax.P(spec[0]))
    return run(vary_alike(r))

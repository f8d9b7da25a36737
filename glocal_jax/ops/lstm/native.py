"""A BiLSTM's recurrence on CPU: the C++ kernel in `ffi/cpu/lstm.inc`."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.ffi.extension import call
from glocal_jax.ops.lstm.operands import Recurrence


def recur(r: Recurrence, keep: bool) -> tuple[Float[Array, "batch time both_ways"], Any]:
    if r.kernels[0].dtype != jnp.float32:
        raise TypeError(f"the native LSTM takes float32, not {r.kernels[0].dtype}")
    (batch, time, _), hidden = r.inputs[0].shape, len(r.kernels[0])
    shapes = [(batch, time, 2 * hidden), (time * keep, 2, batch, 5 * hidden)]
    states, saved = call("recur", shapes, *r.kernels, r.lengths, *r.inputs)
    return states, saved if keep else None


def recur_backward(r: Recurrence, saved: Array, d_states: Array) -> tuple[Array, Array]:
    shape = *d_states.shape[:2], r.kernels[0].shape[1]
    return tuple(call("recur_backward", [shape, shape], *r.kernels, r.lengths, saved, d_states))

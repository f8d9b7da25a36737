"""A BiLSTM's recurrence on CPU: the C++ kernel in `kernels/lstm.inc`.

Its products are in float32, whatever `precision` asks for.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.ops.extension import call
from glocal_jax.ops.lstm.operands import Recurrence


def recur(
    r: Recurrence, keep: bool, precision: object
) -> tuple[Float[Array, "batch time both_ways"], Array | None]:
    if r.kernels[0].dtype != jnp.float32:
        raise TypeError(f"the native LSTM takes float32, not {r.kernels[0].dtype}")
    batch, time, _ = r.inputs[0].shape
    hidden = len(r.kernels[0])
    # What is saved has the scan's shape, as "auto" requires, but the kernel's own order.
    shapes = [(batch, time, 2 * hidden), (time if keep else 0, 2, batch, 5 * hidden)]
    states, saved = call("recur", shapes, *r.kernels, r.real, *r.inputs)
    return states, saved if keep else None


def recur_backward(
    r: Recurrence, saved: Array, d_states: Array, precision: object
) -> tuple[Array, Array]:
    batch, time, _ = d_states.shape
    shapes = [(batch, time, r.kernels[0].shape[1])] * 2
    d_forward, d_backward = call("recur_backward", shapes, *r.kernels, r.real, saved, d_states)
    return d_forward, d_backward

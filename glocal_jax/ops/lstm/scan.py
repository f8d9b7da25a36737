"""A BiLSTM's recurrence as one `lax.scan` over both directions, for any device.

The backward direction reads the padded rows flipped. Padding sets the state to zero, so each
sequence starts afresh, wherever it lies in its row.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax.lax import PrecisionLike
from jaxtyping import Array, Bool, Float

from glocal_jax.ops.lstm.operands import Recurrence

_State = tuple[Array, Array]  # the hidden state and the cell, or their gradients


def _by_step(forward: Array, backward: Array) -> Array:
    """Turn each direction's [batch, time, ...] into one [step, direction, batch, ...]."""
    return jnp.stack([forward.swapaxes(0, 1), backward.swapaxes(0, 1)[::-1]], axis=1)


def _by_token(steps: Array) -> tuple[Array, Array]:
    return steps[:, 0].swapaxes(0, 1), steps[::-1, 1].swapaxes(0, 1)


def _real(r: Recurrence) -> Bool[Array, "step direction batch 1"]:
    return _by_step(r.real, r.real)[..., None]


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # XLA's tanh is cheaper than its exp and divide


def _steps_per_turn() -> int:
    """On a GPU the host launches each turn of a loop. More than two steps would slow compiling."""
    return 2 if jax.default_backend() == "gpu" else 1


def _product(x: Array, kernel: Array, precision: PrecisionLike) -> Array:
    """Multiply. On a GPU, XLA would first copy what is added next to where the product goes."""
    product = jnp.matmul(x, kernel, precision=precision)
    return jax.lax.optimization_barrier(product) if jax.default_backend() == "gpu" else product


def _next_state(gates: Sequence[Array], cell: Array, real: Array) -> _State:
    i, f, g, o = gates
    cell = jnp.where(real, f * cell + i * g, 0)
    return jnp.where(real, o * jnp.tanh(cell), 0), cell


def recur(
    r: Recurrence, keep: bool, precision: PrecisionLike
) -> tuple[Float[Array, "batch time both_ways"], Array | None]:
    """Run the steps. On a GPU each array that a step copies or writes is a launch, so few are."""
    kernel = jnp.stack(r.kernels)
    inputs, real = _by_step(*r.inputs), _real(r)

    def step(state: _State, at: tuple[Array, Array]) -> tuple[_State, Array]:
        hidden, cell = state
        projected, real = at
        i, f, g, o = jnp.split(projected + _product(hidden, kernel, precision), 4, axis=-1)
        gates = _sigmoid(i), _sigmoid(f), jnp.tanh(g), _sigmoid(o)
        state = _next_state(gates, cell, real)
        return state, jnp.concatenate([*gates, cell], axis=-1) if keep else state[0]

    zeros = jnp.zeros_like(inputs, shape=(*inputs.shape[1:3], kernel.shape[1]))
    _, written = jax.lax.scan(step, (zeros, zeros), (inputs, real), unroll=_steps_per_turn())
    states = written
    if keep:  # the states follow from what was saved, for all steps at once
        *gates, cells = jnp.split(written, 5, axis=-1)
        states, _ = _next_state(gates, cells, real)
    return jnp.concatenate(_by_token(states), axis=-1), written if keep else None


def recur_backward(
    r: Recurrence, saved: Array, d_states: Array, precision: PrecisionLike
) -> tuple[Array, Array]:
    transposed = jnp.stack(r.kernels).swapaxes(1, 2)

    def step(state: _State, at: tuple[Array, Array, Array]) -> tuple[_State, Array]:
        d_hidden, d_cell = state
        d_out, kept, real = at
        i, f, g, o, cell = jnp.split(kept, 5, axis=-1)
        squashed = jnp.tanh(f * cell + i * g)
        d_h = jnp.where(real, d_hidden + d_out, 0)
        d_c = jnp.where(real, d_cell, 0) + d_h * o * (1 - squashed**2)
        parts = [
            d_c * g * i * (1 - i),
            d_c * cell * f * (1 - f),
            d_c * i * (1 - g**2),
            d_h * squashed * o * (1 - o),
        ]
        d_gates = jnp.concatenate(parts, axis=-1)
        return (_product(d_gates, transposed, precision), d_c * f), d_gates

    d_out = _by_step(*jnp.split(d_states, 2, axis=-1))
    zeros = jnp.zeros_like(d_out, shape=d_out.shape[1:])
    steps = d_out, saved, _real(r)
    _, d_gates = jax.lax.scan(step, (zeros, zeros), steps, reverse=True, unroll=_steps_per_turn())
    return _by_token(d_gates)

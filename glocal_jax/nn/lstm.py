"""A bidirectional LSTM on `lax.scan`, which padding cannot affect."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from glocal_jax.ops.gradients import vary_alike


def _activate(gates: Array) -> tuple[Array, Array, Array, Array]:
    i, f, g, o = jnp.split(gates, 4, axis=-1)
    return _sigmoid(i), _sigmoid(f), jnp.tanh(g), _sigmoid(o)


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # XLA's tanh is cheaper than its exp and divide


def _scan(inputs: Array, kernel: Array, real: Array, reverse: bool, keep: bool) -> Any:
    """Give the hidden states and, with `keep`, what the backward pass needs."""

    def step(state: tuple[Array, Array], at: tuple[Array, Array]) -> Any:
        (hidden, cell), (projected, is_real) = state, at
        gates = projected + hidden @ kernel
        i, f, g, o = _activate(gates)
        new_cell = jnp.where(is_real[:, None], f * cell + i * g, 0)
        new_hidden = jnp.where(is_real[:, None], o * jnp.tanh(new_cell), 0)
        return (new_hidden, new_cell), (new_hidden, (gates, cell) if keep else None)

    zeros = jnp.zeros_like(inputs, shape=(inputs.shape[1], len(kernel)))
    return jax.lax.scan(step, (zeros, zeros), (inputs, real), reverse=reverse)[1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _direction(
    inputs: Float[Array, "time batch gate"],
    kernel: Float[Array, "hidden gate"],
    real: Bool[Array, "time batch"],
    reverse: bool,
) -> Float[Array, "time batch hidden"]:
    """Run one direction. The state is zero on padding, so backwards starts at the last word."""
    return _scan(inputs, kernel, real, reverse, keep=False)[0]


def _forward(inputs: Array, kernel: Array, real: Array, reverse: bool) -> tuple[Array, Any]:
    hidden, (gates, cells) = _scan(inputs, kernel, real, reverse, keep=True)
    return hidden, (hidden, gates, cells, kernel, real)


def _backward(reverse: bool, residuals: Any, d_hidden: Array) -> tuple[Array, Array, None]:
    """Differentiate by hand, so that the kernel's gradient is one product, not one a step."""
    hidden, gates, cells, kernel, real = residuals
    transposed = kernel.T

    def step(state: tuple[Array, Array], at: Any) -> Any:
        (d_state, d_cell), (d_out, gate, cell, is_real) = state, at
        i, f, g, o = _activate(gate)
        squashed = jnp.tanh(f * cell + i * g)
        d_h = jnp.where(is_real[:, None], d_state + d_out, 0)
        d_c = jnp.where(is_real[:, None], d_cell, 0) + d_h * o * (1 - squashed**2)
        parts = [
            d_c * g * i * (1 - i),
            d_c * cell * f * (1 - f),
            d_c * i * (1 - g**2),
            d_h * squashed * o * (1 - o),
        ]
        d_gate = jnp.concatenate(parts, axis=-1)
        return (d_gate @ transposed, d_c * f), d_gate

    zeros = jnp.zeros_like(d_hidden, shape=d_hidden.shape[1:])
    _, d_gates = jax.lax.scan(
        step, (zeros, zeros), (d_hidden, gates, cells, real), reverse=not reverse
    )
    before, after = (hidden[1:], d_gates[:-1]) if reverse else (hidden[:-1], d_gates[1:])
    return d_gates, before.reshape(-1, len(kernel)).T @ after.reshape(-1, kernel.shape[1]), None


_direction.defvjp(_forward, _backward)


class _Weights(nnx.Module):
    def __init__(self, in_features: int, hidden: int, rngs: nnx.Rngs) -> None:
        def uniform(*shape: int) -> nnx.Param:
            bound = hidden**-0.5
            return nnx.Param(jax.random.uniform(rngs.params(), shape, jnp.float32, -bound, bound))

        self.kernel = uniform(in_features, 4 * hidden)
        self.recurrent_kernel = uniform(hidden, 4 * hidden)
        self.bias = nnx.Param(jnp.zeros(4 * hidden, jnp.float32))


class BiLSTM(nnx.Module):
    """An LSTM each way, with the gates in PyTorch's order: input, forget, cell, output.

    `forward` and `backward` each hold `kernel` [in, 4 x hidden], `recurrent_kernel`
    [hidden, 4 x hidden] and `bias`. Derivatives are in reverse mode.
    """

    def __init__(self, in_features: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.forward = _Weights(in_features, hidden, rngs)
        self.backward = _Weights(in_features, hidden, rngs)

    def __call__(
        self, x: Float[Array, "batch time feature"], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch time both_ways"]:
        """Give both directions' states side by side. They are zero past each row's length."""
        x = jnp.asarray(x, self.forward.kernel.dtype)
        if x.ndim != 3 or jnp.shape(jnp.asarray(lengths)) != x.shape[:1]:
            raise ValueError("expected x of shape [batch, time, feature], and one length a row")
        real = jnp.arange(x.shape[1])[None] < jnp.asarray(lengths)[:, None]
        return self.recur(self.project(jnp.where(real[..., None], x, 0).swapaxes(0, 1)), lengths)

    def project(self, x: Float[Array, "*shape feature"]) -> list[Float[Array, "*shape gate"]]:
        """Give each direction's input product. A tagger can do this once for each word type."""
        flat = x.reshape(-1, x.shape[-1])
        products = (flat @ w.kernel[...] + w.bias[...][None] for w in (self.forward, self.backward))
        return [p.reshape(*x.shape[:-1], p.shape[-1]) for p in products]

    def recur(
        self, projected: list[Float[Array, "time batch gate"]], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch time both_ways"]:
        """Run the recurrence on the result of `project`, with time as its first axis."""
        real = jnp.arange(len(projected[0]))[:, None] < jnp.asarray(lengths)[None]
        states = [
            _direction(
                *vary_alike((inputs, weights.recurrent_kernel[...], real)), weights is self.backward
            )
            for inputs, weights in zip(projected, (self.forward, self.backward), strict=True)
        ]
        return jnp.concatenate(states, axis=-1).swapaxes(0, 1)

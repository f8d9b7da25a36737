"""Arithmetic by head on flat rows, [n, heads x width].

A TPU pads the last axis to 128, so an [edge, 8, 16] array would take eight times its size. There
these are products with a matrix of ones and zeros, at full precision. Elsewhere they are a repeat
and a sum, which XLA fuses with their neighbours.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float


def flatten(rows: Float[Array, "n ..."]) -> Float[Array, "n row"]:
    return rows.reshape(rows.shape[0], math.prod(rows.shape[1:]))


def widen(x: Array, unit: int) -> Array:
    """Pad the last axis with zeros to a multiple of `unit`."""
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % unit)])


def widen_heads(rows: Float[Array, "n row"], heads: int, unit: int) -> Float[Array, "n wider"]:
    """Pad each head with zeros to a multiple of `unit`."""
    n, row = rows.shape
    return flatten(widen(rows.reshape(n, heads, row // heads), unit))


def _times(x: Array, matrix: np.ndarray) -> Array:
    return jnp.matmul(x, matrix, precision=jax.lax.Precision.HIGHEST)


def _membership(heads: int, width: int) -> Float[np.ndarray, "head row"]:
    return np.repeat(np.eye(heads, dtype=np.float32), width, axis=1)


def _repeat_heads(factors: Float[Array, "n head"], row: int) -> Float[Array, "n _"]:
    n, heads = factors.shape
    width = row // heads
    if heads == 1:
        return factors
    return jax.lax.platform_dependent(
        factors,
        tpu=lambda x: _times(x, _membership(heads, width)),
        default=lambda x: jnp.repeat(x.ravel(), width).reshape(n, heads * width),
    )


def scale_heads(rows: Float[Array, "n row"], factors: Float[Array, "n head"]) -> Array:
    """Multiply each head of each row by its factor."""
    return _repeat_heads(factors, rows.shape[1]) * rows


def clear_heads(rows: Float[Array, "n row"], chosen: Bool[Array, "n head"] | None) -> Array:
    """Put zeros in the chosen heads, whatever they hold."""
    if chosen is None:
        return rows
    return jnp.where(_repeat_heads(chosen.astype(jnp.float32), rows.shape[1]) > 0, 0, rows)


def sum_heads(rows: Float[Array, "n row"], heads: int) -> Float[Array, "n head"]:
    """Sum each head of each row."""
    n, row = rows.shape
    width = row // heads
    if heads == 1:
        return rows.sum(axis=1, keepdims=True)
    return jax.lax.platform_dependent(
        rows,
        tpu=lambda x: _times(x, _membership(heads, width).T),
        default=lambda x: x.reshape(n * heads, width).sum(axis=1).reshape(n, heads),
    )

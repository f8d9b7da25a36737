"""Arithmetic by head on flat rows, [n, heads x width].

A TPU pads the last axis to 128, so an [edge, 8, 16] array would take eight times its size. There
these are products with a matrix of ones and zeros, at full precision. Elsewhere they are a repeat
and a sum, which XLA fuses with their neighbours.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def _times(x: Array, matrix: np.ndarray) -> Array:
    return jnp.matmul(x, matrix, precision=jax.lax.Precision.HIGHEST)


def _membership(heads: int, width: int) -> Float[np.ndarray, "head row"]:
    return np.repeat(np.eye(heads, dtype=np.float32), width, axis=1)


def spread(per_head: Float[Array, "n head"], width: int) -> Float[Array, "n row"]:
    """Repeat each head's number across its width."""
    n, heads = per_head.shape
    return jax.lax.platform_dependent(
        per_head,
        tpu=lambda x: _times(x, _membership(heads, width)),
        default=lambda x: jnp.repeat(x.ravel(), width).reshape(n, heads * width),
    )


def fold(rows: Float[Array, "n row"], heads: int) -> Float[Array, "n head"]:
    """Sum each head."""
    n, width = len(rows), rows.shape[1] // heads
    return jax.lax.platform_dependent(
        rows,
        tpu=lambda x: _times(x, _membership(heads, width).T),
        default=lambda x: x.reshape(n * heads, width).sum(axis=1).reshape(n, heads),
    )

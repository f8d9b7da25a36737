"""Arithmetic by head on flat rows, [n, heads x width].

A TPU pads the last axis to 128, so an [edge, 8, 16] array would take eight times its size. The
products here have one term for each result, or sum one head, and run at full precision.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_EXACT = jax.lax.Precision.HIGHEST


def _membership(heads: int, width: int) -> Float[np.ndarray, "head row"]:
    return np.repeat(np.eye(heads, dtype=np.float32), width, axis=1)


def spread(per_head: Float[Array, "n head"], width: int) -> Float[Array, "n row"]:
    """Repeat each head's number across its width."""
    heads = per_head.shape[1]
    if heads == 1 or width == 1:
        return jnp.broadcast_to(per_head, (len(per_head), heads * width))
    return jnp.matmul(per_head, _membership(heads, width), precision=_EXACT)


def fold(rows: Float[Array, "n row"], heads: int) -> Float[Array, "n head"]:
    """Sum each head."""
    if heads == 1:
        return rows.sum(axis=1, keepdims=True)
    return jnp.matmul(rows, _membership(heads, rows.shape[1] // heads).T, precision=_EXACT)

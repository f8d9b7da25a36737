"""Dropout from a hash of each element's position.

A Threefry mask can cost more than the matrix product it feeds. This one is a few integer
operations, which XLA fuses with their neighbours and our kernels repeat bit for bit, so no
mask is ever stored and all back ends drop the same edges.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt32

from glocal_jax.graphs.sharding import on_any_mesh


def check_rate(rate: float) -> None:
    if not 0 <= np.float32(rate) < 1:
        raise ValueError(f"a dropout rate must be at least 0 and below 1, not {rate}")


def seed_from(key: PRNGKeyArray) -> UInt32[Array, " 2"]:
    return jax.random.bits(key, (2,), jnp.uint32)


def threshold_and_scale(rate: float) -> tuple[int, np.float32]:
    """Give the least 24-bit hash that is kept, and the factor on what is."""
    return int(np.float32(rate) * (1 << 24)), np.float32(1 / (1 - rate))


def keep_scale(
    counter: UInt32[Array, "*shape"], seed: UInt32[Array, " 2"], rate: float
) -> Float[Array, "*shape"]:
    """Give 0 with probability `rate`, else 1 / (1 - rate). The kernels repeat it."""
    x = counter ^ seed[0]
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D) + seed[1]
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    x = (x ^ (x >> 16)) * np.uint32(0x9E3779B1)
    threshold, scale = threshold_and_scale(rate)
    return jnp.where((x >> 8) >= threshold, scale, np.float32(0))


@on_any_mesh
def dropout(x: Float[ArrayLike, "*shape"], rate: float, key: PRNGKeyArray | None) -> Array:
    """Zero each element with probability `rate`, and scale the rest by 1 / (1 - rate).

    The mask is a hash of each element's position, so it is cheap and is never stored.

    Args:
        x: an array of any shape. Integers become float32 when dropout applies.
        rate: the probability of zeroing, at least 0 and below 1.
        key: a random key, or None for no dropout, as in evaluation.

    Returns:
        An array of the same shape.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax.nn import dropout
        >>> sorted(set(dropout(jnp.ones(100), 0.5, jax.random.key(0)).tolist()))
        [0.0, 2.0]
    """
    check_rate(rate)
    x = jnp.asarray(x)
    if key is None or not rate:
        return x
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        x = x.astype(jnp.float32)

    def apply(x: Array, seed: Array) -> Array:
        counter = jax.lax.iota(jnp.uint32, math.prod(x.shape)).reshape(x.shape)
        return x * keep_scale(counter, seed, rate).astype(x.dtype)

    # The backward pass hashes again instead of keeping the mask.
    return jax.checkpoint(apply, prevent_cse=False)(x, seed_from(key))

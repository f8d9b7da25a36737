"""Dropout from a hash of each element's position.

A Threefry mask can cost more than the matrix product it feeds. This one is a few integer
operations, which XLA fuses with their neighbours and the C++ kernel repeats bit for bit, so no
mask is ever stored and all back ends drop the same edges.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


def check_rate(rate: float) -> None:
    if not 0 <= np.float32(rate) < 1:
        raise ValueError(f"a dropout rate must be at least 0 and below 1, not {rate}")


def seed_from(key: PRNGKeyArray) -> UInt32[Array, " 2"]:
    return jax.random.bits(key, (2,), jnp.uint32)


def keep_scale(
    counter: UInt32[Array, "*shape"], seed: UInt32[Array, " 2"], rate: float
) -> Float[Array, "*shape"]:
    """Give 0 with probability `rate`, else 1 / (1 - rate). Mirrors `Dropout` in attention.inc."""
    x = counter ^ seed[0]
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D) + seed[1]
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    x = (x ^ (x >> 16)) * np.uint32(0x9E3779B1)
    keep = (x >> 8) >= int(np.float32(rate) * (1 << 24))
    return jnp.where(keep, np.float32(1 / (1 - rate)), np.float32(0))


def dropout(x: Float[Array, "*shape"], rate: float, key: PRNGKeyArray | None) -> Array:
    """Zero each element with probability `rate` and scale up the rest. No key, no dropout."""
    check_rate(rate)
    if key is None or not rate:
        return jnp.asarray(x)

    def apply(x: Array, seed: Array) -> Array:
        counter = jax.lax.iota(jnp.uint32, math.prod(x.shape)).reshape(x.shape)
        return x * keep_scale(counter, seed, rate).astype(x.dtype)

    # The backward pass hashes again instead of keeping the mask.
    return jax.checkpoint(apply, prevent_cse=False)(x, seed_from(key))

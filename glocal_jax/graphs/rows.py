"""Gather and count the rows of arrays quickly, on the host and on the device."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from glocal_jax.graphs.dtypes import device_type

_ALIGNMENT = 64  # bytes: XLA's CPU client takes such an array without copying it


def host_rows(
    array: np.ndarray, indices: Int[np.ndarray, " row"] | range, length: int
) -> np.ndarray:
    """Gather rows in the device's type, and add rows of zeros up to `length`."""
    rows = _aligned((length, *array.shape[1:]), device_type(array.dtype))
    gathered = rows[: len(indices)]
    if isinstance(indices, range):
        gathered[:] = array[indices.start : indices.stop : indices.step]
    elif not array.flags.c_contiguous:  # `take` would first copy all of it
        gathered[:] = array[indices]
    elif array.dtype == rows.dtype:
        array.take(indices, axis=0, out=gathered, mode="clip")  # "raise" would copy twice
    else:
        gathered[:] = array.take(indices, axis=0)
    rows[len(indices) :] = 0
    return rows


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    raw = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.ctypes.data % _ALIGNMENT)


def device_rows(array: Array | np.ndarray, indices: Int[Array, " row"], fill: int = 0) -> Array:
    """Gather rows, and give `fill` for an index past the end, even of an empty array."""
    if not array.size:
        return jnp.full((len(indices), *array.shape[1:]), fill, array.dtype)
    rows = jnp.asarray(array).at[indices]
    return rows.get(mode="fill", fill_value=fill, wrap_negative_indices=False)


def running_sum(counts: Int[Array, " n"]) -> Int[Array, " n"]:
    """Give the cumulative sum. On CPU, a plain loop runs and compiles faster than `cumsum`."""
    if not len(counts):
        return counts

    def add(total: Array, count: Array) -> tuple[Array, Array]:
        total += count
        return total, total

    def loop(counts: Array) -> Array:
        zero = counts[0] * 0  # under `shard_map` it must vary among devices as the counts do
        _, totals = jax.lax.scan(add, zero, counts, unroll=4)
        return totals

    return jax.lax.platform_dependent(counts, cpu=loop, default=jnp.cumsum)


def computed_once(numbers: Int[Array, " n"]) -> Int[Array, " n"]:
    """Give `numbers` unchanged, but keep XLA from computing them anew inside each of their uses.

    On CPU, XLA drops barriers before it fuses, but it does not fuse a scatter into its users.
    """

    def scatter_nothing(numbers: Array) -> Array:
        return numbers.at[np.array([0, len(numbers) - 1])].add(0)

    barrier = jax.lax.optimization_barrier
    return jax.lax.platform_dependent(numbers, cpu=scatter_nothing, default=barrier)

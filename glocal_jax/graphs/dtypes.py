"""Check the types of arrays, and change them only in ways that keep integers exact."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike


def as_numbers(leaf: ArrayLike, name: str) -> np.ndarray:
    """Give a feature as a plain array of numbers, without a copy."""
    array = np.asarray(leaf)
    if not is_numeric(array.dtype):
        raise ValueError(f"{name} must hold numbers, not {array.dtype}")
    if array is not leaf and np.ma.is_masked(leaf):
        raise ValueError(f"{name} has masked values; give them a value with its filled method")
    return array


def is_numeric(dtype: np.dtype) -> bool:
    is_extended = dtype.kind == "V" and jnp.issubdtype(dtype, jnp.number)  # such as bfloat16
    return dtype.kind in "biufc" or is_extended


def device_type(dtype: np.dtype) -> np.dtype:
    """Give the type that JAX makes of `dtype`: unless it is told otherwise, one of 32 bits."""
    return jax.dtypes.canonicalize_dtype(dtype if dtype.isnative else dtype.newbyteorder())


def first_overflow(array: np.ndarray) -> int | None:
    """Give the first row with an integer that is too large for the device's type."""
    dtype = device_type(array.dtype)
    if dtype == array.dtype or dtype.kind not in "iu" or not array.size:
        return None
    limits = np.iinfo(dtype)
    if limits.min <= array.min() and array.max() <= limits.max:
        return None
    overflows = (array < limits.min) | (array > limits.max)
    return int(np.argwhere(overflows)[0, 0])


def common_type(dtypes: Iterable[np.dtype]) -> np.dtype:
    """Give the type in which arrays of these types are joined. Integers stay integers."""
    distinct = set(dtypes)
    common = np.result_type(*distinct)
    if common.kind == "f" and all(dtype.kind in "biu" for dtype in distinct):
        names = " and ".join(sorted(dtype.name for dtype in distinct))
        raise ValueError(f"mixes {names}; give it one type in every graph")
    return common


def check_exact(array: np.ndarray, dtype: np.dtype) -> None:
    """Raise if `dtype` is a float that might round the array's integers, here or on the device."""
    if array.dtype.kind not in "iu" or dtype.kind in "iu" or not array.size:
        return
    largest_exact = 2 ** (jnp.finfo(device_type(dtype)).nmant + 1)
    extreme = max(int(array.min()), int(array.max()), key=abs)
    if abs(extreme) > largest_exact:
        raise ValueError(
            f"mixes floats with integers as large as {extreme}, which would be rounded; "
            "give it one type in every graph"
        )


def is_integer_mask(numbers: np.ndarray, count: int) -> bool:
    """Say whether numbers that should choose among `count` things are a 0 or 1 for each of them."""
    if numbers.shape != (count,) or numbers.dtype.kind not in "iu" or count <= 2:
        return False
    return bool(numbers.min() >= 0 and numbers.max() <= 1)

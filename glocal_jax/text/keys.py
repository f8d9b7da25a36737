"""Find hashed words and phrases in a sorted table."""

import numpy as np
from jaxtyping import Int, UInt64

from glocal_jax.text.compiled import compiled


def plain_find(
    keys: UInt64[np.ndarray, " entry"], wanted: UInt64[np.ndarray, "*shape"]
) -> Int[np.ndarray, "*shape"]:
    """Give the place of each wanted key among the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(wanted.shape, -1)
    at = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)


def find(
    keys: UInt64[np.ndarray, " entry"], wanted: UInt64[np.ndarray, "*shape"]
) -> Int[np.ndarray, "*shape"]:
    """Do as `plain_find`, by its C++ twin if that was built."""
    if not (twin := compiled("find")):
        return plain_find(keys, wanted)
    places = twin(np.ascontiguousarray(keys, np.uint64), np.ascontiguousarray(wanted, np.uint64))
    return np.frombuffer(places, np.int64).reshape(wanted.shape)

"""A quick checksum of data, by which a checkpoint tells that it was trained on other data."""

import hashlib

import jax
import numpy as np
from jaxtyping import Array, PyTree

_MOST_BYTES = 16 << 20  # that are read of one array
_STRETCHES = 256  # in which a larger array is read


def digest_of(arrays: PyTree[np.ndarray | Array]) -> str:
    """Hash the arrays' types, shapes and values. Of a large one, evenly spread rows are read.

    Checkpoints store the result, so it must stay the same from release to release.
    """
    digest = hashlib.sha256()
    for array in jax.tree.leaves(arrays):
        digest.update(f"{array.dtype.name}{array.shape}".encode())
        digest.update(np.asarray(_some_rows(array)).tobytes())
    return digest.hexdigest()[:16]


def _some_rows(array: np.ndarray | Array) -> np.ndarray | Array:
    if array.nbytes <= _MOST_BYTES:
        return array
    n_row = max(len(array) * _MOST_BYTES // array.nbytes, 1)
    n_stretch = min(n_row, _STRETCHES)
    length = n_row // n_stretch
    starts = np.linspace(0, len(array) - length, n_stretch, dtype=np.int64)
    rows = starts[:, None] + np.arange(length)
    return array[rows.ravel()]

"""Checksums of data, which tell whether it is still the data that it was.

Checkpoints store digests, so a digest of given data must stay the same from release to release.
"""

import hashlib
import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PyTree
from zlib_ng.zlib_ng import crc32  # zlib's checksum, several times as fast

from glocal_jax.graphs.data.columns import byte_blocks, is_frozen
from glocal_jax.storage.trees import is_key

SAMPLED_LENGTH = 16  # characters in a `sampled_digest`; a `digest_of` has twice as many
_SAMPLED_BYTES = 16 << 20  # that `sampled_digest` reads of one array
_STRETCHES = 256  # in which it reads a larger array


def checksum(array: np.ndarray, earlier: int = 0) -> int:
    """Give the CRC-32 of an array's bytes in C order, continuing from an `earlier` one."""
    for block in byte_blocks(array):
        earlier = crc32(block, earlier)
    return earlier


def digest_of(tree: PyTree, checksums: Sequence[int] | None = None) -> str:
    """Give a short text that stands for all of a pytree: its fields' names, types and values.

    Args:
        tree: its leaves are arrays of any library, random keys, numbers, text, or objects that
            have a `digest` method, as a `Dataset` has.
        checksums: each leaf's `checksum`, if they are known. No array is then read.

    Raises:
        TypeError: a leaf is none of these.
    """
    digest = hashlib.sha256()
    for number, (path, leaf) in enumerate(jax.tree.leaves_with_path(tree)):
        # By names alone, since a saved data set may come back in other classes.
        names = [_name(step) for step in path]
        known = None if checksums is None else checksums[number]
        digest.update(ascii((names, _summary(leaf, known))).encode())
    return digest.hexdigest()[: 2 * SAMPLED_LENGTH]


def _name(step: object) -> str:
    return str(getattr(step, "name", getattr(step, "key", getattr(step, "idx", None))))


def _summary(leaf: object, known_checksum: int | None = None) -> object:
    if isinstance(leaf, jax.Array) and is_key(leaf):
        leaf = jax.random.key_data(leaf)
    if hasattr(leaf, "__array__"):
        array = np.asarray(leaf)
        if array.dtype.hasobject:  # its bytes are addresses
            return array.shape, digest_of(array.tolist())
        values = checksum(array) if known_checksum is None else known_checksum
        return array.dtype.name, array.shape, values
    if isinstance(leaf, numbers.Number | str | bytes):
        return leaf
    if hasattr(leaf, "digest") and (digest := leaf.digest()):
        return digest
    raise TypeError(f"a {type(leaf).__name__} has no digest; it is no array, number or text")


def digest_by_field(examples: Iterable[PyTree]) -> list[str]:
    """Give the number of examples, and then a checksum of each field over all of them."""
    count = 0
    fields: dict[int, int] = {}
    for example in examples:
        count += 1
        for place, leaf in enumerate(jax.tree.leaves(example)):
            fields[place] = crc32(ascii(_summary(leaf)).encode(), fields.get(place, 0))
    return [str(count), *(f"{value:08x}" for value in fields.values())]


def sampled_digest(arrays: PyTree[np.ndarray | Array]) -> str:
    """Give the digest that checkpoints of format 3 hold. It reads only some rows of an array."""
    digest = hashlib.sha256()
    for array in jax.tree.leaves(arrays):
        digest.update(f"{array.dtype.name}{array.shape}".encode())
        digest.update(np.asarray(_some_rows(array)).tobytes())
    return digest.hexdigest()[:SAMPLED_LENGTH]


def _some_rows(array: np.ndarray | Array) -> np.ndarray | Array:
    if array.nbytes <= _SAMPLED_BYTES:
        return array
    n_row = max(len(array) * _SAMPLED_BYTES // array.nbytes, 1)
    n_stretch = min(n_row, _STRETCHES)
    length = n_row // n_stretch
    starts = np.linspace(0, len(array) - length, n_stretch, dtype=np.int64)
    rows = starts[:, None] + np.arange(length)
    return array[rows.ravel()]


class Watch:
    """Notices a change to a user's graphs, of which a loader has made a copy.

    Args:
        tree: the graphs. Any item or array in them that is added, removed or replaced is a change.
        copied: those of its arrays in which a new value is a change too; by default all.
    """

    def __init__(self, tree: PyTree, copied: PyTree = None) -> None:
        self._leaves, self._structure = jax.tree.flatten(tree)
        leaves = self._leaves if copied is None else jax.tree.leaves(copied)
        self._arrays = [np.asarray(leaf) for leaf in leaves if _can_change(leaf)]
        self._checksums = _checksums(self._arrays)

    def has_changed(self, tree: PyTree) -> bool:
        """Say whether the graphs have changed. It reads each copied array that can be written."""
        leaves, structure = jax.tree.flatten(tree)
        is_alike = structure == self._structure  # type: ignore[operator]
        is_same = is_alike and all(map(operator.is_, leaves, self._leaves))
        return not is_same or _checksums(self._arrays) != self._checksums


def _checksums(arrays: Sequence[Any]) -> list[int]:
    """`crc32` takes most arrays as they are, which is far quicker when they are many and small."""
    checksums = []
    for array in arrays:
        try:
            checksums.append(crc32(array))
        except (BufferError, ValueError):  # it is not contiguous, or of a type such as bfloat16
            checksums.append(checksum(array))
    return checksums


def _can_change(leaf: object) -> bool:
    if isinstance(leaf, np.ndarray):
        return not is_frozen(leaf)
    return hasattr(leaf, "__array__") and not isinstance(leaf, jax.Array | np.generic)

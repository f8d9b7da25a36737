"""Arrays that may be larger than memory: built by appending, and mapped from files."""

import mmap
import tempfile
from collections.abc import Iterator
from typing import IO, Self

import jax
import numpy as np
from jaxtyping import ArrayLike, PyTree
from zlib_ng.zlib_ng import crc32

from glocal_jax.graphs.dtypes import check_exact, common_type

MOST_RESIDENT = 200 << 20  # bytes of mapped arrays that may stay in the process's memory
_IN_MEMORY = 32 << 20  # bytes of one array; a larger one goes to a temporary file
_BLOCK = 16 << 20  # bytes that are read at a time


class Column:
    """An array that is built by appending rows, in memory and then in a temporary file.

    The file has no name, so even a killed process leaves nothing behind.

    Attributes:
        checksum: the CRC-32 of the array's bytes, taken while they are still in the CPU's cache.
    """

    def __init__(self, like: np.ndarray) -> None:
        self._dtype = like.dtype
        self._row_shape = like.shape[1:]
        self._length = 0
        self._start_file()

    def _start_file(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.checksum = 0

    def _write(self, rows: np.ndarray) -> None:
        data = np.ascontiguousarray(rows, self._dtype).reshape(-1).view(np.uint8).data
        self.checksum = crc32(data, self.checksum)
        self._file.write(data)

    def append(self, rows: np.ndarray) -> None:
        """Add rows. Their type may widen the array's, but not so that an integer changes."""
        if not len(rows):
            return
        dtype = common_type([self._dtype, rows.dtype]) if self._length else rows.dtype
        check_exact(rows, dtype)
        if dtype != self._dtype:
            self._convert(dtype)
        self._write(rows)
        self._length += len(rows)

    def _convert(self, dtype: np.dtype) -> None:
        earlier = self.finish()
        check_exact(earlier, dtype)
        self._dtype = dtype
        self._start_file()
        for block in byte_blocks(earlier):
            self._write(np.frombuffer(block, earlier.dtype))

    def finish(self) -> np.ndarray:
        """Give the array, which is read-only."""
        shape = (self._length, *self._row_shape)
        with self._file as file:
            if file.tell() > _IN_MEMORY:
                file.flush()
                return mapped(file, self._dtype, shape)
            file.seek(0)
            return np.frombuffer(file.read(), self._dtype).reshape(shape)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def mapped(file: IO[bytes], dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    if 0 in shape:  # an empty file cannot be mapped
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _owner(array: np.ndarray) -> object:
    """Give what holds an array's memory: the array that it is a view of, a map, or a buffer."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if array.base is None else array.base


def _map_of(array: np.ndarray) -> mmap.mmap | None:
    owner = _owner(array)
    return owner if isinstance(owner, mmap.mmap) else None


def is_frozen(array: np.ndarray) -> bool:
    """Say whether an array's memory is read-only, so that no other view can change it either."""
    if array.flags.writeable:
        return False
    owner = _owner(array)
    if isinstance(owner, np.ndarray):
        return not owner.flags.writeable
    return isinstance(owner, bytes | mmap.mmap | memoryview) and memoryview(owner).readonly


def large_maps(arrays: PyTree[ArrayLike]) -> list[np.ndarray]:
    """Give the memory-mapped arrays among these, if together they exceed `MOST_RESIDENT`."""
    on_host = [leaf for leaf in jax.tree.leaves(arrays) if isinstance(leaf, np.ndarray)]
    maps = [array for array in on_host if _map_of(array) is not None]
    return maps if sum(array.nbytes for array in maps) > MOST_RESIDENT else []


def release_pages(array: np.ndarray) -> None:
    """Take a mapped array's pages out of this process. The system's file cache keeps them."""
    memory = _map_of(array)
    if memory is None or not hasattr(mmap, "MADV_DONTNEED"):
        return
    if memoryview(memory).readonly:  # a copy-on-write map would lose its changes
        memory.madvise(mmap.MADV_DONTNEED)


def byte_blocks(array: np.ndarray) -> Iterator[memoryview]:
    """Give an array's bytes in C order, a block at a time, so that little of it is in memory."""
    rows = array.reshape(-1) if array.flags.c_contiguous else array
    n_row = max(_BLOCK * len(rows) // max(rows.nbytes, 1), 1)
    for start in range(0, len(rows), n_row):
        yield np.ascontiguousarray(rows[start : start + n_row]).reshape(-1).view(np.uint8).data
        release_pages(array)

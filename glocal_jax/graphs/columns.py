"""Arrays that may be larger than memory: built by appending, and mapped from files."""

import mmap
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

_IN_MEMORY = 32 << 20  # bytes of one array; a larger one goes to a temporary file
_BLOCK = 16 << 20


class Column:
    """Rows appended to one array. Its file has no name, so even a killed process leaves none."""

    def __init__(self, like: np.ndarray) -> None:
        self._dtype, self._row, self._length = like.dtype, like.shape[1:], 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    def append(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        dtype = np.result_type(self._dtype, rows.dtype) if self._length else rows.dtype
        if dtype != self._dtype:
            earlier = self.finish()
            self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
            for block in blocks(earlier):
                self._file.write(np.frombuffer(block, self._dtype).astype(dtype).tobytes())
            self._dtype = dtype
        self._file.write(np.ascontiguousarray(rows, dtype).reshape(-1).view(np.uint8).data)
        self._length += len(rows)

    def finish(self) -> np.ndarray:
        """Give the array, which is read-only."""
        shape = (self._length, *self._row)
        with self._file as file:
            if file.tell() > _IN_MEMORY:
                file.flush()
                return mapped(file, self._dtype, shape)
            file.seek(0)
            return np.frombuffer(file.read(), self._dtype).reshape(shape)

    def close(self) -> None:
        self._file.close()


def mapped(file: IO[bytes], dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    if 0 in shape:  # an empty file cannot be mapped
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _map_of(array: np.ndarray) -> mmap.mmap | None:
    owner = array.base
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, mmap.mmap) else None


def is_mapped(array: np.ndarray) -> bool:
    return _map_of(array) is not None


def forget(array: np.ndarray) -> None:
    """Take a mapped array's pages out of this process. The system's file cache keeps them."""
    memory = _map_of(array)
    if memory is None or not hasattr(mmap, "MADV_DONTNEED"):
        return
    if memoryview(memory).readonly:  # a copy-on-write map would lose its changes
        memory.madvise(mmap.MADV_DONTNEED)


def blocks(array: np.ndarray) -> Iterator[memoryview]:
    """Go through an array's bytes with little of it resident."""
    data = array.reshape(-1).view(np.uint8)
    for at in range(0, len(data), _BLOCK):
        yield data[at : at + _BLOCK].data
        forget(array)

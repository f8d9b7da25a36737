"""The stored format of models and checkpoints: a JSON header beside Orbax arrays. No pickle.

folder/glocal.json   {"format": 4, "kind": ..., "metadata": {...}, "arrays": {name: checksum},
                      "empty": {...}, "joined": [...], "crc32": ...}
folder/arrays/       a flat Orbax checkpoint

Orbax refuses arrays of no size, so the header lists those as "empty": {name: [shape, type]}.
Orbax takes milliseconds for each array, so a checkpoint's small ones are stored end to end as one
array of bytes, and listed as "joined": [[name, shape, type], ...].

Formats 1 to 3 lack "joined" and "crc32", which is the checksum of the header itself.
"""

import logging
import math
import shutil
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx

from glocal_jax.errors import InputError
from glocal_jax.storage import folders
from glocal_jax.storage.trees import Arrays, flatten, unflatten

FORMAT = 4
ARRAYS = "arrays"  # the folder
_JOINED = "joined"  # the array that holds the small ones
_SMALL = 4 << 20  # bytes; joining copies an array

M = TypeVar("M", bound=nnx.Module)
T = TypeVar("T")


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(_bytes_of(array).data)


def parameters_of(module: nnx.Module) -> Arrays:
    return flatten(nnx.to_pure_dict(nnx.state(module, nnx.Param)), "network")


def restore_module(make: Callable[[], M], arrays: Arrays) -> M:
    """Make a module with the arrays of `parameters_of`, without computing its initial weights.

    The caller sets any other state that the module has.
    """
    module = nnx.eval_shape(make)
    shapes = nnx.to_pure_dict(nnx.state(module, nnx.Param))
    nnx.update(module, jax.device_put(unflatten(shapes, arrays, "network")))
    return module


def save(
    folder: str | Path, kind: str, metadata: Mapping[str, Any], arrays: Arrays, join: bool = False
) -> None:
    """Write a new folder, all at once or not at all. An existing one is never replaced.

    With `join`, small arrays are stored as one, which is much quicker if there are many.
    """
    filled = {name: array for name, array in arrays.items() if array.size}
    empty = {name: array for name, array in arrays.items() if not array.size}
    small = {name: array for name, array in filled.items() if join and array.nbytes <= _SMALL}
    if small:
        filled = {name: array for name, array in filled.items() if name not in small}
        filled[_JOINED] = np.concatenate([_bytes_of(array) for array in small.values()])
    header = {
        "format": FORMAT,
        "kind": kind,
        "metadata": metadata,
        "arrays": {name: _checksum(array) for name, array in filled.items()},
        "empty": {name: [array.shape, array.dtype.name] for name, array in empty.items()},
        "joined": [[name, array.shape, array.dtype.name] for name, array in small.items()],
    }

    def write() -> None:
        from glocal_jax.storage import array_files

        with folders.new_folder(folder) as draft:
            array_files.write(draft / ARRAYS, filled)
            folders.write_header(draft, header)

    _with_orbax(write)


def _with_orbax(work: Callable[[], T]) -> T:
    """Run `work`, which imports and calls Orbax, and keep the program out of Orbax's way.

    Ctrl-C inside Orbax would break many tasks. Python raises it in the main thread only, so `work`
    runs on another, and leaving the `with` waits for it.

    Orbax logs through absl, which sets up the root logger unless that has a handler. It also logs
    a traceback for each array that fails, whereas the caller reports the one error.
    """
    from absl.logging import get_absl_logger

    def drop(_: logging.LogRecord) -> bool:
        return False

    root, absl, placeholder = logging.getLogger(), get_absl_logger(), logging.NullHandler()
    root.addHandler(placeholder)
    absl.addFilter(drop)
    try:
        with ThreadPoolExecutor(1, thread_name_prefix="glocal-storage") as worker:
            return worker.submit(work).result()
    finally:
        absl.removeFilter(drop)
        root.removeHandler(placeholder)


def read_header(folder: str | Path) -> dict[str, Any]:
    fields = {"kind", "metadata", "arrays"}
    return folders.read_header(folder, "model", FORMAT, fields, checked_from=4)


def load(folder: str | Path, kind: str) -> tuple[dict[str, Any], Arrays]:
    """Give a folder's metadata and arrays, after checking its version and checksums."""
    header = read_header(folder)
    if header["kind"] != kind:
        raise InputError(f"{folder}: holds a {header['kind']!r}, not a {kind!r}")

    def read() -> Arrays:
        from glocal_jax.storage import array_files

        try:
            arrays = array_files.read(Path(folder, ARRAYS).resolve(), header["arrays"])
            return arrays | {name: np.zeros(*spec) for name, spec in header["empty"].items()}
        except Exception as error:  # Orbax and TensorStore raise many kinds
            cause = str(error).strip().partition("\n")[0][:200]
            raise InputError(f"{folder}: damaged: its arrays cannot be read ({cause})") from error

    arrays = _with_orbax(read)
    for name, checksum in header["arrays"].items():
        if name not in arrays or _checksum(arrays[name]) != checksum:
            raise InputError(f"{folder}: damaged: the checksum of {name} differs")
    if listed := header.get("joined"):
        with folders.as_damage(folder):
            arrays |= _split(arrays.pop(_JOINED), listed)
    return header["metadata"], arrays


def _split(joined: np.ndarray, listed: list[tuple[str, list[int], str]]) -> Arrays:
    arrays, start = {}, 0
    for name, shape, dtype in listed:
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        arrays[name] = joined[start:end].copy().view(dtype).reshape(shape)  # a copy is aligned
        start = end
    return arrays


def remove(folder: Path) -> None:
    """Remove what `save` wrote, and then the folder, unless someone has put more into it.

    A link is left alone. The header goes last: it shows that the rest is ours, even after a kill.
    """
    if folder.is_symlink() or not (folder / folders.HEADER).is_file():
        return
    shutil.rmtree(folder / ARRAYS, ignore_errors=True)
    (folder / folders.HEADER).unlink()
    if not any(folder.iterdir()):
        folder.rmdir()

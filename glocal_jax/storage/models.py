"""The stored format of models and checkpoints: a JSON header beside Orbax arrays. No pickle.

folder/glocal.json   {"format": 3, "kind": ..., "metadata": {...}, "arrays": {name: checksum}}
folder/arrays/       a flat Orbax checkpoint

Orbax refuses arrays of no size, so the header lists those as "empty": {name: [shape, type]}.
"""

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

FORMAT = 3

M = TypeVar("M", bound=nnx.Module)
T = TypeVar("T")


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).tobytes())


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


def save(folder: str | Path, kind: str, metadata: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a new folder, all at once or not at all. An existing one is never replaced."""
    from glocal_jax.storage import array_files

    filled = {name: array for name, array in arrays.items() if array.size}
    empty = {name: array for name, array in arrays.items() if not array.size}
    header = {
        "format": FORMAT,
        "kind": kind,
        "metadata": metadata,
        "arrays": {name: _checksum(array) for name, array in filled.items()},
        "empty": {name: [array.shape, array.dtype.name] for name, array in empty.items()},
    }

    def write() -> None:
        with folders.new_folder(folder) as draft:
            array_files.write(draft / "arrays", filled)
            folders.write_header(draft, header)

    _uninterrupted(write)


def _uninterrupted(work: Callable[[], T]) -> T:
    """Let Ctrl-C take effect only when `work` has ended: inside Orbax it would break many tasks.

    Python raises it in the main thread, and leaving the `with` waits for the worker.
    """
    with ThreadPoolExecutor(1, thread_name_prefix="glocal-storage") as worker:
        return worker.submit(work).result()


def read_header(folder: str | Path) -> dict[str, Any]:
    return folders.read_header(folder, "model", FORMAT, {"kind", "metadata", "arrays"})


def load(folder: str | Path, kind: str) -> tuple[dict[str, Any], Arrays]:
    """Give a folder's metadata and arrays, after checking its version and checksums."""
    header = read_header(folder)
    if header["kind"] != kind:
        raise InputError(f"{folder}: holds a {header['kind']!r}, not a {kind!r}")
    from glocal_jax.storage import array_files

    path = Path(folder, "arrays").resolve()
    try:
        arrays = _uninterrupted(lambda: array_files.read(path, header["arrays"]))
        arrays |= {name: np.zeros(*spec) for name, spec in header["empty"].items()}
    except Exception as error:  # Orbax and TensorStore raise many kinds
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{folder}: damaged: its arrays cannot be read ({cause})") from error
    for name, checksum in header["arrays"].items():
        if name not in arrays or _checksum(arrays[name]) != checksum:
            raise InputError(f"{folder}: damaged: the checksum of {name} differs")
    return header["metadata"], arrays

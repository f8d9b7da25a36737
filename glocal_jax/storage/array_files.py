"""Named NumPy arrays to and from an Orbax checkpoint. Importing this loads Orbax, which is slow."""

import asyncio
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # Orbax trails the newest JAX
    import orbax.checkpoint as ocp

# Orbax takes these for a pattern or a separator, or cannot encode them.
_AWKWARD = r"[\[*?\\\ud800-\udfff]"


def _all_ended(results: Sequence[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return list(results)


class _Handler(ocp.type_handlers.TypeHandler):
    """Hand arrays to Orbax's NumPy handler one by one, and raise a failure once all have ended.

    Orbax closes its event loop at the first failure. Each array still pending would then print a
    traceback of its own, at any later time.
    """

    def __init__(self) -> None:
        self._numpy = ocp.type_handlers.NumpyHandler()

    def typestr(self) -> str:
        return self._numpy.typestr()

    async def metadata(self, infos: Any) -> Any:
        return await self._numpy.metadata(infos)

    async def serialize(self, values: Any, infos: Any, args: Any = None) -> list[Any]:
        rows = zip(values, infos, args, strict=True)
        writes = [await self._numpy.serialize([value], [info], [arg]) for value, info, arg in rows]
        waits = (asyncio.to_thread(future.result) for futures in writes for future in futures)
        _all_ended(await asyncio.gather(*waits, return_exceptions=True))
        return []

    async def deserialize(self, infos: Any, args: Any = None) -> list[np.ndarray]:
        reads = (self._numpy.deserialize([i], [arg]) for i, arg in zip(infos, args, strict=True))
        return [
            array for (array,) in _all_ended(await asyncio.gather(*reads, return_exceptions=True))
        ]


def _checkpointer() -> ocp.Checkpointer:
    """Give a checkpointer that involves no other process: arrays here are whole, on the host."""
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
    options: dict[str, Any] = {"multiprocessing_options": alone} if jax.process_count() > 1 else {}
    registry = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, _Handler()),
        (jax.Array, ocp.type_handlers.get_type_handler(jax.Array)),  # unused; Orbax warns without
    )
    trees = ocp.PyTreeCheckpointHandler(type_handler_registry=registry, **options)
    return ocp.Checkpointer(trees, **options)


def write(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write to an absolute path. A failure of the file system is an `OSError`."""
    if not re.search(_AWKWARD, folder.as_posix()):
        _write(folder, arrays)
        return
    with tempfile.TemporaryDirectory() as scratch:
        _write(Path(scratch, "arrays"), arrays)
        shutil.move(Path(scratch, "arrays"), folder)


def read(folder: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    if not re.search(_AWKWARD, folder.as_posix()):
        return _read(folder, names)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(folder, Path(scratch, "arrays"))
        return _read(Path(scratch, "arrays"), names)


def _write(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    try:
        _checkpointer().save(folder, {name: np.asarray(array) for name, array in arrays.items()})
    except ValueError as error:  # TensorStore's, even for a full disk
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise
    for marker in folder.rglob("commit_success.txt"):
        marker.write_text("ok\n")  # Orbax puts the local path there, and models get shared


def _read(folder: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    wanted = {name: ocp.RestoreArgs(restore_type=np.ndarray) for name in names}
    return _checkpointer().restore(folder, args=ocp.args.PyTreeRestore(restore_args=wanted))

"""Named NumPy arrays to and from an Orbax checkpoint. Importing this loads Orbax, which is slow."""

import asyncio
import os
import re
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # Orbax trails the newest JAX
    import orbax.checkpoint as ocp


async def _singly(call: Callable[..., Awaitable[Any]], *columns: Sequence[Any]) -> list[Any]:
    """Make a batched call for each row, all at once. Raise a failure only when all have ended."""
    calls = (call(*([cell] for cell in row)) for row in zip(*columns, strict=True))
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


class _Handler(ocp.type_handlers.NumpyHandler):
    """Leave no read or write under way when one fails.

    Orbax closes its event loop at the first failure. Each array still pending would then print a
    traceback of its own, at any later time.
    """

    async def deserialize(self, infos: Any, args: Any = None) -> list[np.ndarray]:
        return [array for (array,) in await _singly(super().deserialize, infos, args)]

    async def _background_serialize(self, values: Any, infos: Any, args: Any = None) -> None:
        await _singly(super()._background_serialize, values, infos, args)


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
    try:
        _checkpointer().save(folder, {name: np.asarray(array) for name, array in arrays.items()})
    except ValueError as error:  # TensorStore's, even for a full disk
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise
    for marker in folder.rglob("commit_success.txt"):
        marker.write_text("ok\n")  # Orbax puts the local path there, and models get shared


def read(folder: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    wanted = {name: ocp.RestoreArgs(restore_type=np.ndarray) for name in names}
    restore = ocp.args.PyTreeRestore(restore_args=wanted)
    return _checkpointer().restore(folder, args=restore)

"""What a call of `fit` must share with the run whose checkpoint it resumes."""

import dataclasses
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import PyTree

from glocal_jax.graphs.batching.epochs import Loader, n_shard
from glocal_jax.storage import trees
from glocal_jax.training.config import TrainConfig

Identity = Mapping[str, object]  # what makes a run that run, as values that JSON keeps as they are

_MAY_CHANGE = ("epochs", "patience")  # a run may be given longer
_DIFFERENCES = {
    "optimizer": "it was trained with another kind of optimizer",
    "validates": "only one of the two has validation",
    "data": "it was trained on other data",
    "batches": "it was trained on other data, or other batches of it",
}


@dataclasses.dataclass(frozen=True)
class FitIdentity:
    settings: Identity
    arguments: Identity  # what can be seen of the others, by the names in `_DIFFERENCES`
    batching: Identity  # a loader's settings, which may change, but not without a word

    @classmethod
    def of(
        cls,
        batches: object,
        validates: bool,
        config: TrainConfig,
        optimiser_state: optax.OptState,
        mesh: Mesh | None,
    ) -> Self:
        settings = dataclasses.asdict(config)
        for name in _MAY_CHANGE:
            del settings[name]
        arguments = {"optimizer": _kinds_of_state(optimiser_state), "validates": validates}
        loader = getattr(batches, "__self__", batches)  # `batcher.epoch` stands for its Batcher
        if isinstance(loader, Loader) and (digest := loader.digest()):
            arguments["data"] = digest
        elif isinstance(batches, list | tuple) and mesh is None:  # a mesh's depend on its size
            arguments["batches"] = _digest(batches)
        batching = loader.settings() if isinstance(loader, Loader) else {}
        return cls(settings, arguments, batching | {"devices": n_shard(mesh)})

    def check_same_as(self, metadata: Mapping[str, Any]) -> None:
        """Raise a `ValueError` that says how a checkpoint's run differs from this one."""
        settings = {name: value or 0 for name, value in metadata["config"].items()}  # None is 0
        if name := difference(settings, self.settings):
            raise ValueError(f"it was trained with another {name}")
        arguments = metadata.get("identity", {"validates": True})  # before format 3, all did
        if name := difference(arguments, self.arguments):
            raise ValueError(_DIFFERENCES[name])

    def other_batching(self, metadata: Mapping[str, Any]) -> str | None:
        """Say how a checkpoint's batches were made, if not as this run's are."""
        earlier = dict(metadata.get("batching", {}))
        if earlier.pop("devices", None) != self.batching["devices"]:
            earlier.pop("batch_size", None)  # it is for each device
        name = difference(earlier, self.batching)
        return name and f"{name}={earlier[name]}, not {self.batching[name]}"


def _kinds_of_state(state: optax.OptState) -> list[str]:
    """Name an optimiser's stages, which tells apart even those that hold the same arrays."""
    if type(state) is tuple:  # a chain
        return [kind for stage in state for kind in _kinds_of_state(stage)]
    return [type(state).__name__]


def _digest(batches: Sequence[PyTree]) -> str:
    """Digest a list of batches, whatever their order."""
    distinct = {id(batch): batch for batch in batches}
    checksums = {number: _checksum(batch) for number, batch in distinct.items()}
    ordered = sorted(checksums[id(batch)] for batch in batches)
    return hashlib.sha256(repr(ordered).encode()).hexdigest()[:16]


def _checksum(batch: PyTree) -> int:
    checksum = 0
    for array in trees.flatten(batch, "batch").values():
        as_computed = np.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))
        checksum = zlib.crc32(as_computed.tobytes(), checksum)
    return checksum


def difference(earlier: Identity, now: Identity) -> str | None:
    """Name the first thing in which two runs differ. What either leaves out is not compared."""
    return next((name for name in earlier if name in now and earlier[name] != now[name]), None)

"""Plan an epoch of a data set as arrays of graph numbers, and gather its batches."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Int

from glocal_jax.graphs.columns import forget
from glocal_jax.graphs.dataset import Dataset
from glocal_jax.graphs.digests import digest_of
from glocal_jax.graphs.epochs import (
    STEPS_PER_CALL,
    Batches,
    Steps,
    Tally,
    build,
    n_shard,
    replicate,
    send,
)
from glocal_jax.graphs.gathering import DeviceGather, gather_on_host
from glocal_jax.graphs.packing import Packed, check_range
from glocal_jax.graphs.prefetch import prefetched
from glocal_jax.graphs.shapes import Buckets, Shape, SizeArray, Sizes

_SHARE_OF_FREE = 0.25  # of a device's memory, that a set may take; the model needs the rest
_RESIDENT = 200 << 20  # bytes of a set that may stay in the host's memory, copied or mapped
_FEW = 1024  # examples: on CPU, compiling a gather for fewer takes longer than it saves
_BUNDLE_BYTES = 4 << 20  # of small batches that the host's thread hands over together
_MOST_ROWS = 2**31 - 1  # that a device's 32-bit offsets reach

Numbers = Int[np.ndarray, " example"]


class Step(NamedTuple):
    shards: list[Numbers]  # one for each device; the last step's may be empty
    shapes: Sizes


def plan(sizes: SizeArray, order: Numbers, buckets: Buckets, n_shard: int) -> list[Step]:
    bounds, used = buckets.cut(sizes[order])
    groups = [order[start:end] for start, end in itertools.pairwise(bounds)] + [order[:0]] * n_shard
    totals = [[Shape(*part) for part in group] for group in used.tolist()]
    return [
        Step(groups[at : at + n_shard], buckets.smallest(totals[at : at + n_shard]))
        for at in range(0, len(totals), n_shard)
    ]


def fits_on_device(dataset: Dataset, mesh: Mesh | None) -> bool:
    """With several hosts it never does: all must choose alike, and each needs only its share."""
    if (mesh is not None and mesh.is_multi_process) or dataset.packed.offsets.max() > _MOST_ROWS:
        return False

    def room(device: Any) -> float:
        stats = device.memory_stats() or {}
        if "bytes_limit" not in stats:  # a CPU
            return _RESIDENT if len(dataset) >= _FEW else 0
        return _SHARE_OF_FREE * (stats["bytes_limit"] - stats["bytes_in_use"])

    devices = jax.local_devices()[:1] if mesh is None else mesh.local_devices
    return dataset.nbytes <= min(map(room, devices))


class Feed:
    """The batches of a `Dataset`. `order` gives the numbers of an epoch's examples."""

    def __init__(
        self,
        dataset: Dataset,
        buckets: Buckets,
        order: Callable[[int], Numbers],
        mesh: Mesh | None = None,
        on_device: bool | None = None,
        prefetch: int = 2,
    ) -> None:
        self._packed, self._sizes = dataset.packed, dataset.packed.sizes
        self._buckets, self._order, self._mesh, self._prefetch = buckets, order, mesh, prefetch
        self._planned: dict[int, list[Step]] = {}
        self._large = jax.tree.leaves(self._packed) if dataset.nbytes > _RESIDENT else []
        self._bytes_each = dataset.nbytes // len(dataset)
        check_range(self._packed)
        self._forget()
        self.on_device = fits_on_device(dataset, mesh) if on_device is None else on_device
        if self.on_device and self._packed.offsets.max() > _MOST_ROWS:
            raise ValueError("a set of 2**31 or more nodes or edges needs on_device=False")

    def digest(self) -> str:
        return digest_of(self._packed)

    def plan(self, epoch: int) -> list[Step]:
        steps = self._planned.get(epoch)
        if steps is None:
            steps = plan(self._sizes, self._order(epoch), self._buckets, n_shard(self._mesh))
            self._planned = {epoch: steps}
        return steps

    def epoch(self, number: int) -> Batches:
        steps = self.plan(number)
        numbers = np.concatenate([shard for step in steps for shard in step.shards])
        padded = n_shard(self._mesh) * sum(shape.n_node for s in steps for shape in s.shapes)
        tally = Tally(len(numbers), int(self._sizes[numbers, :, 0].sum()), padded)
        if self.on_device:
            return Batches(map(self._on_device, steps), tally, self._mesh, self._fused(steps))
        bundle = min(
            _BUNDLE_BYTES * len(steps) // max(self._bytes_each * len(numbers), 1), STEPS_PER_CALL
        )
        batches = prefetched(map(self._on_host, steps), self._prefetch, max(bundle, 1))
        return Batches(batches, tally, self._mesh)

    def _on_host(self, step: Step) -> Any:
        batch = send(
            lambda n: gather_on_host(self._packed, step.shards[n], step.shapes), self._mesh
        )
        self._forget()
        return batch

    def _forget(self) -> None:
        for array in self._large:
            forget(array)

    @functools.cached_property
    def _resident(self) -> Packed:
        return replicate(self._packed, self._mesh)

    def _numbers(self, steps: list[Step], length: int, shard: int) -> Int[np.ndarray, "step slot"]:
        numbers = np.full((length, self._buckets.full[0].n_graph), -1, np.int32)
        for row, step in zip(numbers, steps, strict=False):
            row[: len(step.shards[shard])] = step.shards[shard]
        return numbers

    def _sent(self, numbers: Callable[[int], np.ndarray]) -> Any:
        """A jitted call takes a NumPy array more quickly than `device_put` does."""
        return numbers(0) if self._mesh is None else send(numbers, self._mesh)

    def _on_device(self, step: Step) -> Any:
        numbers = self._sent(lambda n: self._numbers([step], 1, n)[0])
        return build(DeviceGather(step.shapes), self._resident, numbers, self._mesh)

    @functools.cached_property
    def _usual(self) -> tuple[tuple[Sizes, ...], int]:
        """Give the first epoch's shapes, which share one program, and the length of its scan."""
        steps = self.plan(0)
        return tuple(dict.fromkeys(step.shapes for step in steps)), min(len(steps), STEPS_PER_CALL)

    def _fused(self, steps: list[Step]) -> Iterator[Steps]:
        """Group steps in order. Another shape gets a program of its own, so none compiles twice."""
        usual, scanned = self._usual
        for shapes, run in itertools.groupby(
            steps, lambda step: usual if step.shapes in usual else (step.shapes,)
        ):
            length = scanned if shapes == usual else 1
            while chunk := list(itertools.islice(run, length)):
                choices = np.full(length, len(shapes), np.int32)
                choices[: len(chunk)] = [shapes.index(step.shapes) for step in chunk]
                numbers = self._sent(functools.partial(self._numbers, chunk, length))
                yield Steps(self._resident, numbers, choices, tuple(map(DeviceGather, shapes)))

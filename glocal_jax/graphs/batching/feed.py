"""Plan an epoch of a data set as arrays of graph numbers, and gather its batches."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Int, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.batching.epochs import (
    STEPS_PER_CALL,
    Batches,
    Steps,
    Tally,
    build,
    n_shard,
    replicate,
    send,
)
from glocal_jax.graphs.batching.padded_shapes import Buckets
from glocal_jax.graphs.batching.padding import DeviceGather, gather_on_host
from glocal_jax.graphs.batching.prefetch import prefetched
from glocal_jax.graphs.data.columns import MOST_RESIDENT, release_pages
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.graphs.data.packing import NODE, Packed, check_range
from glocal_jax.graphs.shapes import MOST_ROWS, Shape, SizeArray, Sizes

_SHARE_OF_FREE = 0.25  # of a device's memory, that a set may take; the model needs the rest
_FEW = 1024  # examples: on CPU, compiling a gather for fewer takes longer than it saves
_BUNDLE_BYTES = 4 << 20  # of small batches that the host's thread hands over together

Numbers = Int[np.ndarray, " example"]


class PlannedBatch(NamedTuple):
    shards: list[Numbers]  # one for each device; at an epoch's end some may be empty
    shapes: Sizes


def plan(sizes: SizeArray, order: Numbers, buckets: Buckets, n_shard: int) -> list[PlannedBatch]:
    """Cut examples, in this order, into batches, and choose each one's padded shape."""
    bounds, totals = buckets.cut(sizes[order])
    shards = [order[start:end] for start, end in itertools.pairwise(bounds)]
    shard_sizes = [[Shape(*part) for part in total] for total in totals.tolist()]
    empty_shards = [order[:0]] * (-len(shards) % n_shard)
    shards += empty_shards
    batches = []
    for first in range(0, len(shards), n_shard):
        together = slice(first, first + n_shard)
        batches.append(PlannedBatch(shards[together], buckets.smallest(shard_sizes[together])))
    return batches


def fits_on_device(dataset: Dataset, mesh: Mesh | None) -> bool:
    """Say whether a set should be kept on the device, when the user has not said."""
    if mesh is not None and mesh.is_multi_process:
        return False  # all hosts must choose alike, and each needs only its share
    if dataset.packed.offsets.max() > MOST_ROWS:
        return False

    def room(device: jax.Device) -> float:
        stats = device.memory_stats() or {}
        if "bytes_limit" not in stats:  # a CPU
            return MOST_RESIDENT if len(dataset) >= _FEW else 0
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
        self.dataset = dataset
        self._packed = dataset.packed
        self._sizes = dataset.packed.sizes
        self._buckets = buckets
        self._order = order
        self._mesh = mesh
        self._prefetch = prefetch
        self._last_plan: dict[int, list[PlannedBatch]] = {}
        self._is_large = dataset.nbytes > MOST_RESIDENT
        self._bytes_per_example = dataset.nbytes // len(dataset)
        check_range(self._packed, range(len(dataset)))
        self._release_pages()
        self.on_device = fits_on_device(dataset, mesh) if on_device is None else on_device
        if self.on_device and self._packed.offsets.max() > MOST_ROWS:
            raise ValueError("a set of 2**31 or more nodes or edges needs on_device=False")

    def digest(self) -> str:
        return self.dataset.digest()

    def plan(self, epoch: int) -> list[PlannedBatch]:
        planned = self._last_plan.get(epoch)
        if planned is None:
            planned = plan(self._sizes, self._order(epoch), self._buckets, n_shard(self._mesh))
            self._last_plan = {epoch: planned}
        return planned

    def epoch(self, number: int) -> Batches:
        planned = self.plan(number)
        tally = self._tally(planned)
        if self.on_device:
            batches = (self._gather_on_device(batch) for batch in planned)
            return Batches(batches, tally, self._mesh, self._fused(planned))
        epoch_bytes = max(self._bytes_per_example * tally.examples, 1)
        bundle = _BUNDLE_BYTES * len(planned) // epoch_bytes
        bundle = min(max(bundle, 1), STEPS_PER_CALL)
        batches = (self._gather_on_host(batch) for batch in planned)
        return Batches(prefetched(batches, self._prefetch, bundle), tally, self._mesh)

    def _tally(self, planned: list[PlannedBatch]) -> Tally:
        numbers = np.concatenate([shard for batch in planned for shard in batch.shards])
        real_nodes = int(self._sizes[numbers, :, NODE].sum())
        nodes_per_shard = sum(shape.n_node for batch in planned for shape in batch.shapes)
        return Tally(len(numbers), real_nodes, n_shard(self._mesh) * nodes_per_shard)

    def _gather_on_host(self, batch: PlannedBatch) -> PyTree[GraphsTuple]:
        def gather(shard: int) -> PyTree[GraphsTuple]:
            return gather_on_host(self._packed, batch.shards[shard], batch.shapes)

        sent = send(gather, self._mesh)
        self._release_pages()
        return sent

    def _release_pages(self) -> None:
        if self._is_large:
            for array in jax.tree.leaves(self._packed):
                release_pages(array)

    @functools.cached_property
    def _on_device(self) -> Packed:
        return replicate(self._packed, self._mesh)

    def _numbers(
        self, batches: list[PlannedBatch], n_step: int, shard: int
    ) -> Int[np.ndarray, "step example"]:
        """Give one device's examples for `n_step` steps, filled up with -1."""
        numbers = np.full((n_step, self._buckets.most_examples), -1, np.int32)
        for step, batch in enumerate(batches):
            own = batch.shards[shard]
            numbers[step, : len(own)] = own
        return numbers

    def _sent(self, numbers: Callable[[int], np.ndarray]) -> np.ndarray | Array:
        """Send numbers to a mesh. For one device, leave it to `jit`, which is quicker at it."""
        return numbers(0) if self._mesh is None else send(numbers, self._mesh)

    def _gather_on_device(self, batch: PlannedBatch) -> PyTree[GraphsTuple]:
        numbers = self._sent(lambda shard: self._numbers([batch], 1, shard)[0])
        return build(DeviceGather(batch.shapes), self._on_device, numbers, self._mesh)

    @functools.cached_property
    def _usual_program(self) -> tuple[tuple[Sizes, ...], int]:
        """Give the first epoch's shapes, which share one program, and its number of steps."""
        planned = self.plan(0)
        shapes = dict.fromkeys(batch.shapes for batch in planned)
        return tuple(shapes), min(len(planned), STEPS_PER_CALL)

    def _program(self, batch: PlannedBatch) -> tuple[tuple[Sizes, ...], int]:
        """Give the shapes and the number of steps of the program that runs a batch.

        A shape that the first epoch lacked gets a program of its own, so that none compiles twice.
        """
        usual_shapes, _ = self._usual_program
        return self._usual_program if batch.shapes in usual_shapes else ((batch.shapes,), 1)

    def _fused(self, planned: list[PlannedBatch]) -> Iterator[Steps]:
        for (shapes, n_step), run in itertools.groupby(planned, self._program):
            builders = tuple(map(DeviceGather, shapes))
            while batches := list(itertools.islice(run, n_step)):
                choices = np.full(n_step, len(shapes), np.int32)
                choices[: len(batches)] = [shapes.index(batch.shapes) for batch in batches]
                numbers = self._sent(functools.partial(self._numbers, batches, n_step))
                yield Steps(self._on_device, numbers, choices, builders)

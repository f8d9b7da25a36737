"""Turn an epoch's seeds into samples, with the features on the device or on the host."""

import functools
import math
from collections.abc import Iterator

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from glocal_jax.graphs.batching.epochs import (
    STEPS_PER_CALL,
    Batches,
    Steps,
    Tally,
    build,
    replicate,
    send,
)
from glocal_jax.graphs.batching.prefetch import prefetched
from glocal_jax.graphs.data.columns import large_maps
from glocal_jax.graphs.dtypes import device_type
from glocal_jax.graphs.rows import host_rows
from glocal_jax.graphs.sampling.csr import CSR
from glocal_jax.graphs.sampling.hop_shapes import Hop
from glocal_jax.graphs.sampling.samples import (
    Sample,
    SampleBuilder,
    SampledGraph,
    SeedBatch,
    draw_sample,
)

_SHARE_OF_DEVICE = 0.5  # of its memory, that the graph may take; the model needs the rest
_MOST_COPIED_ON_CPU = 4 << 30  # bytes of arrays that are in memory already

_draw_sample = jax.jit(draw_sample, static_argnames="hops")


def fits_on_device(arrays: PyTree[np.ndarray], mesh: Mesh | None) -> bool:
    leaves = jax.tree.leaves(arrays)
    on_host = [leaf for leaf in leaves if not isinstance(leaf, jax.Array)]
    stats = _local_device(mesh).memory_stats() or {}
    if "bytes_limit" not in stats:  # a CPU
        return not large_maps(on_host) and _nbytes(on_host) <= _MOST_COPIED_ON_CPU
    if mesh is not None and mesh.is_multi_process:  # hosts must agree, and free memory varies
        return _nbytes(leaves) <= _SHARE_OF_DEVICE * stats["bytes_limit"]
    free = stats["bytes_limit"] - stats["bytes_in_use"]
    return _nbytes(on_host if mesh is None else leaves) <= _SHARE_OF_DEVICE * free


def _local_device(mesh: Mesh | None) -> jax.Device:
    return jax.local_devices()[0] if mesh is None else mesh.local_devices[0]


def _nbytes(arrays: list[np.ndarray]) -> int:
    return sum(array.nbytes for array in arrays)


def _select(seeds: SeedBatch, steps: int | np.ndarray, shard: int) -> SeedBatch:
    """Take one device's seeds from an epoch's, whose leading axes are [step, shard]."""
    return jax.tree.map(lambda array: array[steps, shard], seeds)


class DeviceSamples:
    """The whole graph is on each device, and only seeds and keys cross to it."""

    def __init__(self, graph: SampledGraph, hops: tuple[Hop, ...], mesh: Mesh | None) -> None:
        narrowed = jax.tree.map(lambda a: a.astype(device_type(a.dtype), copy=False), graph)
        self._graph = replicate(narrowed, mesh)
        self._builder = SampleBuilder(hops)
        self._mesh = mesh

    def epoch(self, seeds: SeedBatch, tally: Tally) -> Batches[Sample]:
        return Batches(self._one_by_one(seeds), tally, self._mesh, self._fused(seeds))

    def _one_by_one(self, seeds: SeedBatch) -> Iterator[Sample]:
        for step in range(len(seeds.ids)):
            inputs = send(functools.partial(_select, seeds, step), self._mesh)
            yield build(self._builder, self._graph, inputs, self._mesh)

    def _fused(self, seeds: SeedBatch) -> Iterator[Steps]:
        """Split the epoch into calls of one length, with as few steps to skip as can be."""
        n_step = len(seeds.ids)
        n_call = math.ceil(n_step / STEPS_PER_CALL)
        length = math.ceil(n_step / n_call)
        for first in range(0, n_step, length):
            steps = np.arange(first, first + length)
            skipped = (steps >= n_step).astype(np.int32)
            steps = np.minimum(steps, n_step - 1)
            inputs = send(functools.partial(_select, seeds, steps), self._mesh)
            yield Steps(self._graph, inputs, skipped, (self._builder,), branchless=True)


class HostSamples:
    """Features stay on the host, where a thread fetches their rows ahead.

    The draws are those of `DeviceSamples`. They are made on the device if the edges fit there.
    A map's pages are left for the system to reclaim: a sample touches most of them, so releasing
    them after each one would cost several times the step.
    """

    def __init__(
        self, graph: SampledGraph, hops: tuple[Hop, ...], mesh: Mesh | None, prefetch: int
    ) -> None:
        edges_fit = fits_on_device(graph.csr, mesh)
        device = _local_device(mesh) if edges_fit else jax.local_devices(backend="cpu")[0]
        self._csr: CSR = jax.device_put(graph.csr, device)
        self._nodes = jax.tree.map(np.asarray, graph.nodes)
        self._edges = jax.tree.map(np.asarray, graph.edges)
        self._hops = hops
        self._mesh = mesh
        self._prefetch = prefetch

    def epoch(self, seeds: SeedBatch, tally: Tally) -> Batches[Sample]:
        return Batches(prefetched(self._one_by_one(seeds), self._prefetch), tally, self._mesh)

    def _one_by_one(self, seeds: SeedBatch) -> Iterator[Sample]:
        for step in range(len(seeds.ids)):
            yield send(functools.partial(self._sample, seeds, step), self._mesh)

    def _sample(self, seeds: SeedBatch, step: int, shard: int) -> Sample:
        drawn = _draw_sample(self._csr, _select(seeds, step, shard), hops=self._hops)
        sample = jax.device_get(drawn)
        nodes = _node_rows(self._nodes, sample.ids)
        edges = tuple(_edge_rows(self._edges, ids) for ids in sample.edges)
        return sample._replace(nodes=nodes, edges=edges)


def _node_rows(features: PyTree[np.ndarray], ids: np.ndarray) -> PyTree[np.ndarray]:
    return jax.tree.map(lambda array: host_rows(array, ids, len(ids)), features)


def _edge_rows(features: PyTree[np.ndarray], ids: np.ndarray) -> PyTree[np.ndarray]:
    """An absent edge's id is out of range, and its row is zeros."""

    def gather(array: np.ndarray) -> np.ndarray:
        present = ids < len(array)
        rows = np.zeros((len(ids), *array.shape[1:]), device_type(array.dtype))
        rows[present] = array[ids[present]]
        return rows

    return jax.tree.map(gather, features)

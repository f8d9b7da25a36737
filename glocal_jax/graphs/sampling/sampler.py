"""Epochs of sampled neighbourhoods, for a graph that is too large for one step."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Int, PyTree, UInt32
from jraph import GraphsTuple
from numpy.typing import ArrayLike

from glocal_jax.graphs.batching.epochs import (
    STEPS_PER_CALL,
    Batches,
    Steps,
    Tally,
    build,
    check_mesh,
    n_shard,
    replicate,
    send,
)
from glocal_jax.graphs.batching.prefetch import checked_depth, prefetched
from glocal_jax.graphs.data.columns import large_maps
from glocal_jax.graphs.data.digests import SAMPLED_LENGTH, Watch, digest_of, sampled_digest
from glocal_jax.graphs.dtypes import device_type, is_integer_mask
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.fields import edge_ends
from glocal_jax.graphs.rows import computed_once, device_rows, host_rows
from glocal_jax.graphs.sampling.neighbours import (
    CSR,
    Hop,
    Rows,
    by_receiver,
    checked_features,
    expand,
    plan_hops,
)
from glocal_jax.settings import whole_number

_SHARE_OF_DEVICE = 0.5  # of its memory, that the graph may take; the model needs the rest
_MOST_COPIED_ON_CPU = 4 << 30  # bytes of arrays that are in memory already


class Sample(NamedTuple):
    """What a `Sampler` gives for one batch of seeds. It is a pytree, of the same shapes each time.

    Each block's receivers are the first of its senders, and are the next block's senders. The
    last block's receivers are the seeds. A node may have several rows, and some rows are padding,
    which sends nothing to a real one.

    Args:
        nodes: the graph's `nodes`, gathered at `ids`.
        edges: for each block, the graph's `edges`, with a row for each of the block's edges. An
            absent edge has zeros.
        blocks: the `Edges` of each layer, the input layer's first.
        ids: each row's node in the graph, [row]. The first `batch_size` are the seeds.
        mask: which of the seeds are real, [batch_size]. Only an epoch's end has others.

    Example:
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> graph = graphs.from_scipy(csr_array(np.ones((6, 6))), np.eye(6))
        >>> sample = next(iter(graphs.Sampler(graph, (2,), seeds=[4, 5], batch_size=3)))
        >>> sample.mask.tolist()
        [True, True, False]
        >>> sample.ids[:3][sample.mask].tolist()
        [4, 5]
    """

    nodes: PyTree[Array]
    edges: tuple[PyTree[Array], ...]
    blocks: tuple[Edges, ...]
    ids: Int[Array, " row"]
    mask: Bool[Array, " seed"]


class SampledGraph(NamedTuple):
    """The arrays that samples are drawn from."""

    csr: CSR
    nodes: PyTree[Array]
    edges: PyTree[Array]


class SeedBatch(NamedTuple):
    """A sample's seeds and random keys. With leading axes, those of several samples."""

    ids: Int[np.ndarray, "*batch seed"]
    mask: Bool[np.ndarray, "*batch seed"]
    keys: UInt32[np.ndarray, "*batch hop 2"]


def draw_sample(csr: CSR, seeds: SeedBatch, hops: tuple[Hop, ...]) -> Sample:
    """Give a sample without features. Its `edges` are the edges' ids, if the CSR has them."""
    seed_rows = Rows(jnp.asarray(seeds.ids), jnp.asarray(seeds.mask))
    rows = seed_rows
    blocks: list[Edges] = []
    edge_ids: list[Array | None] = []
    for hop, key in zip(hops, jnp.asarray(seeds.keys), strict=True):
        rows, block, places = expand(csr, rows, key, hop, n_seed=len(seeds.ids))
        ids = None if csr.edge_ids is None else device_rows(csr.edge_ids, places, fill=csr.n_edge)
        blocks.insert(0, block)
        edge_ids.insert(0, ids)
    return Sample(None, tuple(edge_ids), tuple(blocks), computed_once(rows.ids), seed_rows.mask)


_draw_sample = jax.jit(draw_sample, static_argnames="hops")


@dataclasses.dataclass(frozen=True)
class SampleBuilder:
    """Draws a sample and gathers its features. It is a dataclass so that `jit` can compare it."""

    hops: tuple[Hop, ...]

    def __call__(self, graph: SampledGraph, seeds: SeedBatch) -> Sample:
        with jax.named_scope("sample_neighbours"):
            sample = draw_sample(graph.csr, seeds, self.hops)

        def node_rows(array: Array) -> Array:
            return jnp.take(array, sample.ids, axis=0, mode="clip")

        def edge_rows(ids: Array) -> PyTree[Array]:
            return jax.tree.map(lambda array: device_rows(array, ids), graph.edges)

        with jax.named_scope("gather_features"):
            nodes = jax.tree.map(node_rows, graph.nodes)
            edges = tuple(edge_rows(ids) for ids in sample.edges)
        return sample._replace(nodes=nodes, edges=edges)


class Sampler:
    """Batches of seed nodes, each with a random sample of its neighbourhood, as in GraphSAGE.

    At each hop, every node reached so far draws up to that hop's fan-out of its incoming edges,
    uniformly and without replacement. Every `Sample` has the same shapes, so a step compiles once.
    Each pass over the sampler is the next epoch, and has each seed once. `training.fit` takes a
    sampler as its batches, and then samples inside the compiled step.

    Args:
        graph: one graph, whose `nodes` and `edges` may be any pytrees of arrays, memory-mapped
            ones included. A change to it is seen from the next epoch on. To notice one, each epoch
            first reads the arrays that were copied, except JAX's and those that are read-only.
        fanouts: the most neighbours that a node draws, for each layer. The first is for the
            seeds' own neighbours.
        seeds: the nodes to give outputs for, as node numbers or as a boolean mask; by default all.
        batch_size: the number of seeds in a sample, for each device of `mesh`. An epoch's last
            sample is filled up with seeds that its `mask` marks as false.
        shuffle: whether each epoch has its own order of seeds. Neighbours are drawn anew anyway.
        seed: the random seed of the order and of the draws.
        prefetch: how many samples are fetched ahead when the features stay on the host.
        mesh: for data parallelism. Each array gains a leading axis, with one sample for each
            device. With several processes, each must be given the same arguments.
        on_device: whether the features are copied to the device, or stay on the host. The samples
            are the same either way. By default they are copied if there is ample memory.

    Example:
        >>> import numpy as np
        >>> from flax import nnx
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs, nn
        >>> graph = graphs.from_scipy(csr_array(np.ones((50, 50))), np.ones((50, 5)))
        >>> sampler = graphs.Sampler(graph, fanouts=(3, 2), seeds=range(10), batch_size=4)
        >>> len(sampler)
        3
        >>> rngs = nnx.Rngs(0)
        >>> layers = [nn.SAGEConv(5, 8, rngs=rngs), nn.SAGEConv(8, 2, rngs=rngs)]
        >>> sample = next(iter(sampler))
        >>> x = sample.nodes["features"]
        >>> for layer, block in zip(layers, sample.blocks):
        ...     x = layer((x, x[: block.n_receiver]), block)
        >>> x.shape
        (4, 2)
    """

    def __init__(
        self,
        graph: GraphsTuple,
        fanouts: Sequence[int],
        seeds: ArrayLike | None = None,
        batch_size: int = 1024,
        *,
        shuffle: bool = False,
        seed: int = 0,
        prefetch: int = 2,
        mesh: Mesh | None = None,
        on_device: bool | None = None,
    ) -> None:
        self._fanouts = _checked_fanouts(fanouts)
        self._prefetch = checked_depth(prefetch)
        check_mesh(mesh)
        self._batch_size = whole_number("batch_size", batch_size, least=1)
        self._random_seed = whole_number("seed", seed)
        self._graph = graph
        self._shuffle = shuffle
        self._mesh = mesh
        self._passes = 0

        arrays = _checked_graph(graph)
        self._seeds = _checked_seeds(seeds, arrays.csr.n_node)
        self._on_device = fits_on_device(arrays, mesh) if on_device is None else on_device
        self._prepare(arrays)

    def _prepare(self, arrays: SampledGraph) -> None:
        """Copy what samples are drawn from, and watch the arrays that it was copied from."""
        graph, degrees = self._graph, np.diff(arrays.csr.offsets)
        if self._seeds.max() >= len(degrees):
            raise ValueError(f"the graph has been changed, and has no node {self._seeds.max()}")
        hops = plan_hops(degrees, self._seeds, self._fanouts, self._batch_size)
        self._samples = (
            DeviceSamples(arrays, hops, self._mesh)
            if self._on_device
            else HostSamples(arrays, hops, self._mesh, self._prefetch)
        )
        # Features that stay on the host are read where they are, so new values are seen anyway.
        copied = graph if self._on_device else graph._replace(nodes=None, edges=None)
        self._watch = Watch(graph, copied)

    def __iter__(self) -> Batches[Sample]:
        self._passes += 1
        return self.epoch(self._passes - 1)

    def __len__(self) -> int:
        """Give the number of steps in an epoch."""
        return math.ceil(len(self._seeds) / (self._batch_size * n_shard(self._mesh)))

    def epoch(self, number: int) -> Batches[Sample]:
        """Give one epoch's samples, which depend only on the sampler's arguments and `number`.

        Args:
            number: the epoch, from 0.

        Returns:
            An iterator of `Sample`s.
        """
        seeds = self._seed_batches(whole_number("an epoch's number", number))
        if self._watch.has_changed(self._graph):
            self._prepare(_checked_graph(self._graph))
        tally = Tally(examples=len(self._seeds), real=len(self._seeds), padded=seeds.ids.size)
        batches = self._samples.epoch(seeds, tally)
        batches.loader = self
        return batches

    def digest(self) -> str:
        """Give a checksum of the whole graph and the seeds, by which `fit` notices other data."""
        graph = self._graph
        ends = [np.asarray(side) for side in edge_ends(graph)]
        return digest_of((graph.nodes, graph.edges, ends, np.asarray(graph.n_node), self._seeds))

    def matches(self, digest: str) -> bool:
        """Say whether a checkpoint's digest is of this graph and these seeds.

        Args:
            digest: what `digest` gave, in this release or an earlier one.
        """
        if len(digest) == SAMPLED_LENGTH:
            return digest == sampled_digest((_checked_graph(self._graph), self._seeds))
        return digest == self.digest()

    def settings(self) -> dict[str, object]:
        """Give the arguments that decide the samples, by which `fit` notices other ones.

        Returns:
            `fanouts`, `batch_size`, `shuffle` and `seed`.
        """
        return {
            "fanouts": list(self._fanouts),
            "batch_size": self._batch_size,
            "shuffle": bool(self._shuffle),
            "seed": self._random_seed,
        }

    def _seed_batches(self, epoch: int) -> SeedBatch:
        """Deal the seeds out to steps and devices. A batch's draws do not depend on the mesh."""
        random = np.random.default_rng([self._random_seed, epoch])
        order = random.permutation(self._seeds) if self._shuffle else self._seeds
        batches = (len(self), n_shard(self._mesh))
        shape = (*batches, self._batch_size)
        n_padding = math.prod(shape) - len(order)
        ids = np.pad(order, (0, n_padding), mode="edge")
        mask = np.arange(len(ids)) < len(order)
        keys = random.integers(2**32, size=(*batches, len(self._fanouts), 2), dtype=np.uint32)
        return SeedBatch(ids.reshape(shape), mask.reshape(shape), keys)


def _checked_graph(graph: GraphsTuple) -> SampledGraph:
    has_edge_features = bool(jax.tree.leaves(getattr(graph, "edges", None)))
    csr = by_receiver(graph, keep_edge_ids=has_edge_features)
    nodes = checked_features("the graph's nodes", graph.nodes, csr.n_node)
    edges = checked_features("the graph's edges", graph.edges, csr.n_edge)
    return SampledGraph(csr, nodes, edges)


def _checked_fanouts(fanouts: Sequence[int]) -> list[int]:
    given = np.asarray(fanouts, dtype=object)
    with contextlib.suppress(ValueError):
        if given.ndim == 1 and len(given):
            return [whole_number("a fan-out", count, least=1) for count in given]
    raise ValueError(
        f"fanouts must be a positive integer for each layer, as in (15, 10), not {fanouts!r}; "
        "to take all neighbours, give a fan-out above every degree"
    )


def _checked_seeds(seeds: ArrayLike | None, n_node: int) -> Int[np.ndarray, " seed"]:
    ids = np.arange(n_node) if seeds is None else np.asarray(seeds)
    if ids.ndim != 1:
        raise ValueError(f"seeds must be a vector of nodes or a mask, not of shape {ids.shape}")
    if ids.dtype == bool:
        if len(ids) != n_node:
            raise ValueError(f"a mask of seeds needs {n_node} entries, one a node, not {len(ids)}")
        ids = np.flatnonzero(ids)
    elif is_integer_mask(ids, n_node):
        raise ValueError(
            "seeds has a 0 or 1 for each node, so it seems to be a mask; give it as booleans: "
            "seeds=mask == 1"
        )
    if not len(ids):
        raise ValueError("there are no seeds to sample from")
    if ids.dtype.kind not in "iu":
        raise ValueError(f"seeds must be integers or booleans, not {ids.dtype}")
    outside = np.flatnonzero((ids < 0) | (ids >= n_node))
    if len(outside):
        place = outside[0]
        raise ValueError(f"seeds[{place}] is {ids[place]}, out of range for {n_node} nodes")
    return ids.astype(np.int32)


def fits_on_device(arrays: PyTree[np.ndarray], mesh: Mesh | None) -> bool:
    """Say whether arrays should be copied to the device, when the user has not said."""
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
    """Makes samples from a copy of the graph on each device. Only seeds and keys are sent."""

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
    """Makes samples whose features stay on the host, where a thread fetches their rows ahead.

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
    """Gather edges' features. An absent edge, whose id is out of range, gets zeros."""

    def gather(array: np.ndarray) -> np.ndarray:
        present = ids < len(array)
        rows = np.zeros((len(ids), *array.shape[1:]), device_type(array.dtype))
        rows[present] = array[ids[present]]
        return rows

    return jax.tree.map(gather, features)

"""Epochs of sampled neighbourhoods, for a graph that is too large for one step."""

import math
from collections.abc import Sequence

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Int
from jraph import GraphsTuple
from numpy.typing import ArrayLike

from glocal_jax.graphs.arguments import check_mesh, integer
from glocal_jax.graphs.batching.epochs import Batches, Tally, n_shard
from glocal_jax.graphs.data.digests import digest_of
from glocal_jax.graphs.sampling.csr import by_receiver, checked_features
from glocal_jax.graphs.sampling.hop_shapes import plan_hops
from glocal_jax.graphs.sampling.sample_feeds import DeviceSamples, HostSamples, fits_on_device
from glocal_jax.graphs.sampling.samples import Sample, SampledGraph, SeedBatch


class Sampler:
    """Batches of seed nodes, each with a random sample of its neighbourhood, as in GraphSAGE.

    At each hop, every node reached so far draws up to that hop's fan-out of its incoming edges,
    uniformly and without replacement. Every `Sample` has the same shapes, so a step compiles once.
    Each pass over the sampler is the next epoch, and has each seed once. `training.fit` takes a
    sampler as its batches, and then samples inside the compiled step.

    Args:
        graph: one graph, whose `nodes` and `edges` may be any pytrees of arrays, memory-mapped
            ones included. Do not change them while the sampler is in use.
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
        fanouts = _checked_fanouts(fanouts)
        prefetch = integer("prefetch", prefetch, least=0)
        check_mesh(mesh)
        self._batch_size = integer("batch_size", batch_size, least=1)
        self._random_seed = integer("seed", seed, least=0)
        self._fanouts = fanouts
        self._shuffle = shuffle
        self._mesh = mesh
        self._passes = 0

        arrays = _checked_graph(graph)
        self._seeds = _checked_seeds(seeds, arrays.csr.n_node)
        self._digest = digest_of((arrays, self._seeds))
        hops = plan_hops(np.diff(arrays.csr.offsets), self._seeds, fanouts, self._batch_size)
        if on_device is None:
            on_device = fits_on_device(arrays, mesh)
        self._samples = (
            DeviceSamples(arrays, hops, mesh)
            if on_device
            else HostSamples(arrays, hops, mesh, prefetch)
        )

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
        seeds = self._seed_batches(integer("an epoch's number", number, least=0))
        tally = Tally(examples=len(self._seeds), real=len(self._seeds), padded=seeds.ids.size)
        return self._samples.epoch(seeds, tally)

    def digest(self) -> str:
        """Give a checksum of the graph and the seeds, by which `fit` notices other data."""
        return self._digest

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
    counts = given.tolist() if given.ndim == 1 else []
    if not counts or not all(map(_is_positive_integer, counts)):
        raise ValueError(
            f"fanouts must be a positive integer for each layer, as in (15, 10), not {fanouts!r}; "
            "to take all neighbours, give a fan-out above every degree"
        )
    return [int(count) for count in counts]


def _is_positive_integer(value: int) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and value > 0


def _checked_seeds(seeds: ArrayLike | None, n_node: int) -> Int[np.ndarray, " seed"]:
    ids = np.arange(n_node) if seeds is None else np.asarray(seeds)
    if ids.ndim != 1:
        raise ValueError(f"seeds must be a vector of nodes or a mask, not of shape {ids.shape}")
    if ids.dtype == bool:
        if len(ids) != n_node:
            raise ValueError(f"a mask of seeds needs {n_node} entries, one a node, not {len(ids)}")
        ids = np.flatnonzero(ids)
    if not len(ids):
        raise ValueError("there are no seeds to sample from")
    if ids.dtype.kind not in "iu":
        raise ValueError(f"seeds must be integers or booleans, not {ids.dtype}")
    outside = np.flatnonzero((ids < 0) | (ids >= n_node))
    if len(outside):
        place = outside[0]
        raise ValueError(f"seeds[{place}] is {ids[place]}, out of range for {n_node} nodes")
    return ids.astype(np.int32)

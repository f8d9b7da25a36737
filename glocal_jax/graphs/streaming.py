"""Stream graphs to the device as padded batches of a few shapes."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.padding import pad
from glocal_jax.graphs.prefetch import prefetched
from glocal_jax.graphs.shapes import Buckets, Shape, size_of, totals

_WINDOW = 1024  # examples that a stream is sized on and shuffled within


def _is_graph(tree: Any) -> bool:
    return isinstance(tree, GraphsTuple)


def _graphs_of(example: Any) -> list[GraphsTuple]:
    graphs = jax.tree.leaves(example, is_leaf=_is_graph)
    if not graphs or not all(map(_is_graph, graphs)):
        raise TypeError(f"expected a GraphsTuple or a tuple of them, not {type(example).__name__}")
    return graphs


def _sizes(example: Any) -> list[Shape]:
    return list(map(size_of, _graphs_of(example)))


def pack(examples: Iterable[Any], buckets: Buckets) -> Iterator[list[Any]]:
    return buckets.pack(examples, _sizes)


def collate(groups: Sequence[Sequence[Any]], buckets: Buckets) -> list[Any]:
    """Pad groups of examples to one bucket. Groups after the first may be empty."""
    like = groups[0][0]
    shapes = buckets.smallest([totals(map(_sizes, group)) for group in groups if group])
    structure: Any = jax.tree.structure(like, is_leaf=_is_graph)

    def padded(group: Sequence[Any]) -> Any:
        members = list(map(_graphs_of, group))
        return structure.unflatten(
            pad([graphs[part] for graphs in members], shape, like=first)
            for part, (shape, first) in enumerate(zip(shapes, _graphs_of(like), strict=True))
        )

    return list(map(padded, groups))


def fit_buckets(sample: Iterable[Any], batch_size: int) -> Buckets:
    return Buckets.fit(list(map(_sizes, sample)), batch_size)


def stream(examples: Iterable[Any], buckets: Buckets, mesh: jax.sharding.Mesh | None) -> Iterator:
    """Pack, pad and send examples to the device, or to each device of a mesh."""
    n_shard = 1 if mesh is None else mesh.size
    groups = pack(examples, buckets)
    while shards := list(itertools.islice(groups, n_shard)):
        yield send(collate(shards + [[]] * (n_shard - len(shards)), buckets), mesh)


class Batcher:
    """Padded batches of a few shapes, made on a thread and sent ahead to the device.

    Batches are filled by size, so they hold `batch_size` graphs on average and little padding.
    Each pass over the batcher is the next epoch.

    Args:
        graphs: a sequence, or any iterable, which is then sized on its first 1,024 graphs and
            shuffled within a window of as many. An item may also be a tuple of graphs that
            belong together; the batch is then such a tuple.
        batch_size: the mean number of graphs in a batch, for each device of `mesh`.
        shuffle: whether each epoch has its own order, which follows from `seed`.
        prefetch: how many batches are made ahead; 0 makes them on the caller's thread.
        mesh: for data parallelism. Each array gains a leading axis, with one batch for each
            device. With several processes, each must be given the same graphs and seed.
    """

    def __init__(
        self,
        graphs: Iterable[Any],
        batch_size: int = 16,
        *,
        shuffle: bool = False,
        seed: int = 0,
        prefetch: int = 2,
        mesh: jax.sharding.Mesh | None = None,
    ) -> None:
        if _is_graph(graphs):
            raise TypeError("Batcher takes a list of graphs: write Batcher([graph])")
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        self._graphs, self._batch_size = graphs, batch_size
        self._shuffle, self._seed, self._prefetch, self._mesh = shuffle, seed, prefetch, mesh
        self._buckets: Buckets | None = None
        self._epochs = itertools.count()
        self._spent = False

    def __iter__(self) -> Iterator[Any]:
        return self.epoch(next(self._epochs))

    def epoch(self, number: int) -> Iterator[Any]:
        """Give one epoch's batches. Their order depends on the seed and `number` alone."""
        if self._spent:
            raise ValueError("an iterator gives one epoch only; pass a list or other collection")
        self._spent = isinstance(self._graphs, Iterator)
        return prefetched(self._batches(number), self._prefetch)

    def _batches(self, epoch: int) -> Iterator[Any]:
        random = np.random.default_rng([self._seed, epoch])
        graphs = self._graphs
        examples: Iterable[Any]
        if isinstance(graphs, Sequence):
            sample, indices = graphs, np.arange(len(graphs))
            order = random.permutation(indices) if self._shuffle else indices
            examples = map(graphs.__getitem__, order.tolist())
        else:
            rest = iter(graphs)
            sample = list(itertools.islice(rest, _WINDOW))
            examples = itertools.chain(sample, rest)
            examples = _shuffled(examples, random) if self._shuffle else examples
        if not sample:
            return
        self._buckets = self._buckets or fit_buckets(sample, self._batch_size)
        del sample

        yield from stream(examples, self._buckets, self._mesh)


def _shuffled(examples: Iterable[Any], random: np.random.Generator) -> Iterator[Any]:
    window: list[Any] = []
    for example in examples:
        window.append(example)
        if len(window) > _WINDOW:
            yield window.pop(random.integers(len(window)))
    yield from (window[i] for i in random.permutation(len(window)))


def send(shards: list[Any], mesh: jax.sharding.Mesh | None) -> Any:
    """Put one batch on the device, or one for each device of a mesh along a new leading axis."""
    if mesh is None:
        return jax.device_put(shards[0])
    sharding = jax.NamedSharding(mesh, jax.P(mesh.axis_names))

    def spread(*leaves: np.ndarray) -> jax.Array:
        def shard(index: Any) -> np.ndarray:
            return leaves[index[0].start or 0][None]

        return jax.make_array_from_callback((len(leaves), *leaves[0].shape), sharding, shard)

    return jax.tree.map(spread, *shards)

"""Epochs of padded batches, from a data set, a list or a stream."""

import functools
import itertools
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh

from glocal_jax.graphs.dataset import Dataset
from glocal_jax.graphs.epochs import Batches, Tally, n_shard
from glocal_jax.graphs.feed import Feed, Numbers, plan
from glocal_jax.graphs.packing import is_graph, sizes_of
from glocal_jax.graphs.prefetch import prefetched
from glocal_jax.graphs.shapes import Buckets, SizeArray
from glocal_jax.graphs.streaming import WINDOW, shuffled, stream


class Batcher:
    """Padded batches of a few shapes, on the device.

    Batches are filled by size, so they hold `batch_size` graphs on average and little padding.
    Each pass over the batcher is the next epoch.

    Args:
        graphs: a `Dataset`, or a list, which is packed into one. Any other iterable is read anew
            for each epoch; unless it is a sequence, it is sized on its first 1,024 graphs and
            shuffled within a window of as many. An item may also be a tuple of graphs that belong
            together; the batch is then such a tuple.
        batch_size: the mean number of graphs in a batch, for each device of `mesh`.
        shuffle: whether each epoch has its own order, which follows from `seed`.
        prefetch: how many batches the host makes ahead; 0 makes them on the caller's thread.
        mesh: for data parallelism. Each array gains a leading axis, with one batch for each
            device. With several processes, each must be given the same graphs and seed, and
            builds only its own devices' batches.
        on_device: whether the whole set is kept on the device and batches are gathered there. The
            batches are the same either way. By default it is, if there is ample free memory.
    """

    def __init__(
        self,
        graphs: Iterable[Any],
        batch_size: int = 16,
        *,
        shuffle: bool = False,
        seed: int = 0,
        prefetch: int = 2,
        mesh: Mesh | None = None,
        on_device: bool | None = None,
    ) -> None:
        if is_graph(graphs):
            raise TypeError("Batcher takes a list of graphs: write Batcher([graph])")
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        if on_device and not isinstance(graphs, Dataset | list | tuple):
            raise ValueError("on_device=True needs a list or a Dataset: write Dataset(graphs)")
        self._graphs, self._batch_size, self._on_device = graphs, batch_size, on_device
        self._shuffle, self._seed, self._prefetch, self._mesh = shuffle, seed, prefetch, mesh
        self._buckets: Buckets | None = None
        self._feed: Feed | None = None
        self._listed: list[Any] = []  # what a list held when it was packed
        self._passes, self._spent = 0, False
        self._last_pass: Callable[[], Batches | None] = lambda: None

    def __iter__(self) -> Batches:
        batches = self.epoch(self._passes)
        self._passes, self._last_pass = self._passes + 1, weakref.ref(batches)
        return batches

    def __len__(self) -> int:
        """Give the number of batches in the pass that is under way, or else in the next.

        Batches are filled by size, so with `shuffle` it can differ a little between epochs.
        """
        if not isinstance(self._graphs, Sequence):
            raise TypeError("a Batcher of a stream has no length; give it Dataset(graphs)")
        last = self._last_pass()
        number = self._passes - (last is not None and not last.ended)
        if feed := self._packed():
            return len(feed.plan(number))
        if not self._graphs:
            return 0
        order = _order(len(self._sizes), self._shuffle, self._seed, number)
        return len(plan(self._sizes, order, self._fitted(self._sizes), n_shard(self._mesh)))

    def __bool__(self) -> bool:
        return True

    def epoch(self, number: int) -> Batches:
        """Give one epoch's batches. Their order depends on the seed and `number` alone."""
        if feed := self._packed():
            return feed.epoch(number)
        if self._spent:
            raise ValueError("an iterator gives one epoch only; pass a list or other collection")
        self._spent, tally = isinstance(self._graphs, Iterator), Tally()
        return Batches(prefetched(self._streamed(number, tally), self._prefetch), tally, self._mesh)

    def digest(self) -> str | None:
        """Give a checksum of a list's or a `Dataset`'s graphs, and None for any other source."""
        feed = self._packed()
        return None if feed is None else feed.digest()

    def _fitted(self, sizes: SizeArray) -> Buckets:
        self._buckets = self._buckets or Buckets.fit(sizes, self._batch_size)
        return self._buckets

    def _packed(self) -> Feed | None:
        """Give the feed of a data set or a list. A list that has changed is packed again."""
        graphs = self._graphs
        if not isinstance(graphs, Dataset | list | tuple) or not graphs:
            return None
        if not isinstance(graphs, Dataset) and not _same(graphs, self._listed):
            self._feed, self._listed = None, list(graphs)
        if self._feed is None:
            dataset = Dataset(graphs)
            order = functools.partial(_order, len(dataset), self._shuffle, self._seed)
            buckets = self._fitted(dataset.packed.sizes)
            self._feed = Feed(dataset, buckets, order, self._mesh, self._on_device, self._prefetch)
        return self._feed

    @functools.cached_property
    def _sizes(self) -> SizeArray:
        return np.array(list(map(sizes_of, self._graphs)))

    def _streamed(self, epoch: int, tally: Tally) -> Iterator[Any]:
        graphs = self._graphs
        examples: Iterable[Any]
        if isinstance(graphs, Sequence):
            sizes, order = self._sizes, _order(len(graphs), self._shuffle, self._seed, epoch)
            examples = map(graphs.__getitem__, order.tolist())
        else:
            rest = iter(graphs)
            sample = list(itertools.islice(rest, WINDOW))
            sizes, examples = np.array(list(map(sizes_of, sample))), itertools.chain(sample, rest)
            if self._shuffle:
                examples = shuffled(examples, np.random.default_rng([self._seed, epoch]))
            del sample
        if len(sizes):
            yield from stream(examples, self._fitted(sizes), self._mesh, tally)


def _order(count: int, shuffle: bool, seed: int, epoch: int) -> Numbers:
    return np.random.default_rng([seed, epoch]).permutation(count) if shuffle else np.arange(count)


def _same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))

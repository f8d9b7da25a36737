"""Epochs of padded batches, from a data set, a list or a stream."""

import functools
import itertools
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic

import numpy as np
from jax.sharding import Mesh

from glocal_jax.graphs.batching import streaming
from glocal_jax.graphs.batching.epochs import Batches, Tally, check_mesh, n_shard
from glocal_jax.graphs.batching.feed import Feed, Numbers, plan
from glocal_jax.graphs.batching.padded_shapes import Buckets
from glocal_jax.graphs.batching.prefetch import checked_depth, prefetched
from glocal_jax.graphs.data.dataset import Dataset
from glocal_jax.graphs.data.digests import SAMPLED_LENGTH, Watch, digest_by_field, sampled_digest
from glocal_jax.graphs.data.examples import Example, check_collection, read_all, read_at
from glocal_jax.graphs.shapes import SizeArray
from glocal_jax.settings import whole_number

_ONE_EPOCH_ONLY = "an iterator gives one epoch only; pass a list or other collection"


class Batcher(Generic[Example]):
    """Padded batches of graphs on the device, laid out as `batch` lays them out.

    Batches are filled by size, so they hold `batch_size` graphs on average and little padding.
    They take at most four shapes, so a step compiles at most four times. Each pass over the
    batcher is the next epoch.

    Args:
        graphs: a `Dataset`, a list, or any other iterable of graphs. A `Dataset` is the fastest.
            The others are read anew for each epoch, so changes to them are seen. An iterable that
            is no sequence is shuffled within a window of 1,024 graphs. An item may also be a
            tuple of graphs that belong together; the batch is then such a tuple.
        batch_size: the mean number of graphs in a batch, for each device of `mesh`.
        shuffle: whether each epoch has its own order.
        seed: the random seed of that order.
        prefetch: how many batches the host makes ahead; 0 makes them on the caller's thread.
        mesh: for data parallelism. Each array gains a leading axis, with one batch for each
            device. With several processes, each must be given the same graphs and seed, and
            builds only its own devices' batches.
        on_device: whether the whole set is kept on the device and batches are gathered there. The
            batches are the same either way. By default it is, if there is ample free memory.

    Example:
        >>> import jraph
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> cliques = [graphs.from_scipy(csr_array(1 - np.eye(n))) for n in range(10, 30)]
        >>> batcher = graphs.Batcher(cliques, batch_size=8, shuffle=True)
        >>> sum(int(jraph.get_graph_padding_mask(batch).sum()) for batch in batcher)
        20
    """

    def __init__(
        self,
        graphs: Iterable[Example],
        batch_size: int = 16,
        *,
        shuffle: bool = False,
        seed: int = 0,
        prefetch: int = 2,
        mesh: Mesh | None = None,
        on_device: bool | None = None,
    ) -> None:
        check_collection(graphs, "Batcher")
        check_mesh(mesh)
        if on_device and not isinstance(graphs, Dataset | list | tuple):
            raise ValueError("on_device=True needs a list or a Dataset: write Dataset(graphs)")
        self._graphs = graphs
        self._batch_size = whole_number("batch_size", batch_size, least=1)
        self._shuffle_seed = whole_number("seed", seed) if shuffle else None
        self._prefetch = checked_depth(prefetch)
        self._mesh = mesh
        self._on_device = on_device

        self._buckets: Buckets | None = None  # fitted once, so that no later epoch compiles anew
        self._feed: Feed | None = None
        self._watch: Watch | None = None  # over a list, since it was packed
        self._sizes: SizeArray = np.zeros((0, 1, 3), int)  # of a sequence that is not packed
        self._is_spent = False
        self._gave_graphs = False
        self._passes = 0
        self._last_pass: weakref.ref[Batches[Example]] | None = None

    def __iter__(self) -> Batches[Example]:
        batches = self.epoch(self._passes)
        self._passes += 1
        self._last_pass = weakref.ref(batches)
        return batches

    def __len__(self) -> int:
        """Give the number of batches in the pass that is under way, or else in the next.

        Batches are filled by size, so with `shuffle` it can differ a little between epochs.
        """
        if not isinstance(self._graphs, Sequence):
            raise TypeError("a Batcher of a stream has no length; give it Dataset(graphs)")
        if not self._graphs:
            return 0
        last_pass = None if self._last_pass is None else self._last_pass()
        is_under_way = last_pass is not None and not last_pass.ended
        number = self._passes - 1 if is_under_way else self._passes
        if feed := (is_under_way and self._feed) or self._packed_feed():
            return len(feed.plan(number))
        sizes = self._sequence_sizes(self._graphs)
        order = _order(len(sizes), self._shuffle_seed, number)
        return len(plan(sizes, order, self._fitted(sizes), n_shard(self._mesh)))

    def __bool__(self) -> bool:
        return True

    def epoch(self, number: int) -> Batches[Example]:
        """Give one epoch's batches, whose order depends on the seed and `number` alone.

        Args:
            number: the epoch, from 0.

        Returns:
            An iterator of batches.
        """
        number = whole_number("an epoch's number", number)
        feed = self._packed_feed()
        batches = self._streamed_epoch(number) if feed is None else feed.epoch(number)
        batches.loader = self
        return batches

    def _streamed_epoch(self, number: int) -> Batches[Example]:
        if self._is_spent:
            raise ValueError(_ONE_EPOCH_ONLY)
        self._is_spent = isinstance(self._graphs, Iterator)
        tally = Tally()
        return Batches(prefetched(self._streamed(number, tally), self._prefetch), tally, self._mesh)

    def digest(self) -> str | None:
        """Give a checksum of all the graphs, by which `fit` notices other data.

        It reads them once through, unless they are a `Dataset`.

        Returns:
            A short text, or None for an iterator, which can be read only once.
        """
        if feed := self._packed_feed():
            return feed.digest()
        if isinstance(self._graphs, Iterator):
            return None
        sizes = []

        def examples() -> Iterator[Example]:
            for item in streaming.measured(read_all(self._graphs), itertools.count()):
                self._gave_graphs = True
                if isinstance(self._graphs, Sequence):
                    sizes.append(item.sizes)
                yield item.example

        fields = digest_by_field(examples())
        if len(sizes) != len(self._sizes):  # this spares the first epoch a reading of its own
            self._sizes = np.array(sizes)
        return "-".join(fields)

    def matches(self, digest: str) -> bool:
        """Say whether a checkpoint's digest is of these graphs.

        A source may augment its graphs at random. Fields that differ between two readings of it
        are therefore not compared.

        Args:
            digest: what `digest` gave, in this release or an earlier one.
        """
        if feed := self._packed_feed():
            is_sampled = len(digest) == SAMPLED_LENGTH
            return digest == (sampled_digest(feed.dataset.packed) if is_sampled else feed.digest())
        first = self.digest()
        if first is None or first == digest:
            return first == digest
        readings = [str(text).split("-") for text in (digest, first, self.digest())]
        if len({len(fields) for fields in readings}) > 1:
            return False
        return all(stored == one or one != two for stored, one, two in zip(*readings, strict=True))

    def settings(self) -> dict[str, object]:
        """Give the arguments that decide the batches, by which `fit` notices other ones.

        Returns:
            `batch_size`, `shuffle`, and `seed` if it is used.
        """
        shuffle = self._shuffle_seed is not None
        settings: dict[str, object] = {"batch_size": self._batch_size, "shuffle": shuffle}
        return settings | {"seed": self._shuffle_seed} if shuffle else settings

    def _fitted(self, sizes: SizeArray) -> Buckets:
        if self._buckets is None:
            self._buckets = Buckets.fit(sizes, self._batch_size)
        return self._buckets

    def _packed_feed(self) -> Feed | None:
        """Give the feed of a data set or a list. A list that has changed is packed again."""
        graphs = self._graphs
        if not isinstance(graphs, Dataset | list | tuple) or not graphs:
            return None
        if self._watch is not None and self._watch.has_changed(graphs):
            self._feed = None
        if self._feed is None:
            dataset = Dataset(graphs)
            self._watch = None if isinstance(graphs, Dataset) else Watch(graphs)
            order = functools.partial(_order, len(dataset), self._shuffle_seed)
            buckets = self._fitted(dataset.packed.sizes)
            self._feed = Feed(dataset, buckets, order, self._mesh, self._on_device, self._prefetch)
        return self._feed

    def _sequence_sizes(self, graphs: Sequence[Example]) -> SizeArray:
        if len(self._sizes) != len(graphs):
            numbers = range(len(graphs))
            items = streaming.measured(read_at(graphs, numbers), numbers)
            self._sizes = streaming.size_array(items)
        return self._sizes

    def _streamed(self, epoch: int, tally: Tally) -> Iterator[Example]:
        graphs = self._graphs
        if isinstance(graphs, Sequence):
            sizes = self._sequence_sizes(graphs)
            order = _order(len(sizes), self._shuffle_seed, epoch).tolist()
            items = streaming.measured(read_at(graphs, order), order)
        else:
            unread = streaming.measured(read_all(graphs), itertools.count())
            window = list(itertools.islice(unread, streaming.WINDOW))
            sizes = streaming.size_array(window)
            items = itertools.chain(iter(window), unread)
            del window  # so that it is freed once it has been batched
            if not len(sizes) and self._gave_graphs:  # it wraps an iterator, as tqdm may
                raise ValueError(_ONE_EPOCH_ONLY)
            self._gave_graphs = bool(len(sizes))
            if self._shuffle_seed is not None:
                random = np.random.default_rng([self._shuffle_seed, epoch])
                items = streaming.shuffled(items, random)
        if len(sizes):
            yield from streaming.device_batches(items, self._fitted(sizes), self._mesh, tally)


def _order(count: int, shuffle_seed: int | None, epoch: int) -> Numbers:
    if shuffle_seed is None:
        return np.arange(count)
    return np.random.default_rng([shuffle_seed, epoch]).permutation(count)

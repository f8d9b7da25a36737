"""Deal the training posts into batches, of as few shapes as the LSTM back end allows."""

import abc
import functools
import math

import jax
import numpy as np
from jax.sharding import Mesh

from glocal_jax.graphs.batching.epochs import Batches, Tally, n_shard, send
from glocal_jax.graphs.batching.prefetch import prefetched
from glocal_jax.posts.batches import WORD_BYTES, Batch, Numbers, PostArrays, Shape
from glocal_jax.training import TrainConfig

_SPARE_TYPES = 1.1  # room for types, over the most that a batch of the first epoch has
# The share of the scans' steps that a further padded length must save. A GPU's steps are
# quick and its compilations slow, so there it must save more.
_WORTH_COMPILING, _WORTH_COMPILING_ON_GPU = 0.1, 0.3


class _Epochs(abc.ABC):
    """Each epoch shows each post `repeats` times, `config.batch_size` of them to a device."""

    def __init__(
        self, posts: PostArrays, repeats: int, config: TrainConfig, mesh: Mesh | None
    ) -> None:
        self._posts, self._repeats, self._seed, self._mesh = posts, repeats, config.seed, mesh
        self._n_row = config.batch_size
        self._n_post = config.batch_size * n_shard(mesh)

    @abc.abstractmethod
    def _groups(self, shuffled: Numbers) -> list[Numbers]:
        """Give the posts of each step."""

    @abc.abstractmethod
    def _shape(self, group: Numbers) -> Shape:
        """Give the shape of each device's share of a step."""

    def _shares(self, group: Numbers) -> list[Numbers]:
        return [group[n :: n_shard(self._mesh)] for n in range(n_shard(self._mesh))]

    def _plan(self, epoch: int) -> list[Numbers]:
        random, n_post = np.random.default_rng([self._seed, epoch]), len(self._posts.lengths)
        groups = self._groups(random.permutation(n_post * self._repeats) % n_post)
        return [groups[at] for at in random.permutation(len(groups))]

    def _batch(self, group: Numbers, shape: Shape) -> Batch:
        shares = self._shares(group)
        return send(lambda n: self._posts.batch(shares[n], shape), self._mesh)

    def epoch(self, number: int) -> Batches:
        groups = self._plan(number)
        shapes = list(map(self._shape, groups))
        lengths = self._posts.lengths[np.concatenate(groups)]
        padded = n_shard(self._mesh) * sum(shape.n_row * shape.time for shape in shapes)
        batches = prefetched(map(self._batch, groups, shapes), 2)
        return Batches(batches, Tally(len(lengths), int(lengths.sum()), padded), self._mesh)


class PackedEpochs(_Epochs):
    """Every batch mixes long and short posts to nearly the same total, so one shape holds all."""

    def _groups(self, shuffled: Numbers) -> list[Numbers]:
        """Deal in rounds, longest posts first. In a round the emptiest batch gets the longest."""
        lengths = self._posts.lengths
        ranked = shuffled[np.argsort(-lengths[shuffled], kind="stable")]
        n_batch = math.ceil(len(ranked) / self._n_post)
        dealt = np.full((self._n_post, n_batch), -1)
        totals = np.zeros(n_batch, int)
        for number, first in enumerate(range(0, len(ranked), n_batch)):
            posts = ranked[first : first + n_batch]
            takers = totals.argsort(kind="stable")[: len(posts)]
            dealt[number, takers] = posts
            totals[takers] += lengths[posts] + 1
        return [group[group >= 0] for group in dealt.T]

    @functools.cached_property
    def _usual_shape(self) -> Shape:
        """The totals are the same in each epoch. Round sizes let similar corpora share a shape."""
        shares = [share for group in self._plan(0) for share in self._shares(group)]
        tokens = max(int((self._posts.lengths[share] + 1).sum()) for share in shares)
        unit = max(2 ** (tokens.bit_length() - 5), 16)
        time = math.ceil(tokens / unit) * unit
        types = max(len(self._posts.word_types(share)) for share in shares)
        eighths = min(math.ceil(8 * _SPARE_TYPES * types / time), 8)
        return Shape(1, time, time * eighths // 8, packed=True)

    def _shape(self, group: Numbers) -> Shape:
        shape = self._usual_shape
        types = max(len(self._posts.word_types(share)) for share in self._shares(group))
        return shape if types <= shape.n_type else shape._replace(n_type=shape.time)


class PaddedEpochs(_Epochs):
    """A batch holds posts of like length, since a scan takes as many steps as its rows are long."""

    @functools.cached_property
    def _times(self) -> list[int]:
        """Choose the lengths to pad to: the longest post's, and others while they save enough."""
        needed = -(-self._posts.lengths // 4) * 4

        def steps(times: list[int]) -> float:
            padded = np.take(times, np.searchsorted(times, needed))
            return padded.mean() + WORD_BYTES  # the characters are scanned too

        worth = _WORTH_COMPILING_ON_GPU if jax.default_backend() == "gpu" else _WORTH_COMPILING
        times = [int(needed.max())]
        while True:
            more = (sorted({*times, time}) for time in range(4, times[-1] + 1, 4))
            best = min(more, key=steps)
            if steps(best) > (1 - worth) * steps(times):
                return times
            times = best

    def _groups(self, shuffled: Numbers) -> list[Numbers]:
        kinds = np.searchsorted(self._times, self._posts.lengths[shuffled])
        ranked = shuffled[kinds.argsort(kind="stable")]
        return np.split(ranked, range(self._n_post, len(ranked), self._n_post))

    def _shape(self, group: Numbers) -> Shape:
        time = next(time for time in self._times if time >= self._posts.lengths[group].max())
        return Shape(self._n_row, time, self._n_row * time)

"""Batch examples as they come, when they cannot be packed in advance."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.batching.epochs import Tally, n_shard, send
from glocal_jax.graphs.batching.padded_shapes import Buckets
from glocal_jax.graphs.batching.padding import pad
from glocal_jax.graphs.data.examples import Example, sizes_of
from glocal_jax.graphs.shapes import Shape, SizeArray, Sizes

WINDOW = 1024  # examples that a stream is sized on and shuffled within


class Measured(NamedTuple):
    number: int  # its place in the source, by which an error names it
    example: PyTree[GraphsTuple]
    sizes: Sizes


def measured(examples: Iterable[Example], numbers: Iterable[int]) -> Iterator[Measured]:
    n_part = None
    for number, example in zip(numbers, examples, strict=False):
        sizes = sizes_of(example, f"graph {number}")
        n_part = n_part or len(sizes)
        if len(sizes) != n_part:
            raise ValueError(f"graph {number}: it is not made up of graphs as the first is")
        yield Measured(number, example, sizes)


def size_array(items: Iterable[Measured]) -> SizeArray:
    return np.array([item.sizes for item in items])


def shuffled(items: Iterable[Measured], random: np.random.Generator) -> Iterator[Measured]:
    window = []
    for item in items:
        window.append(item)
        if len(window) > WINDOW:
            yield window.pop(random.integers(len(window)))
    for place in random.permutation(len(window)):
        yield window[place]


def _groups(items: Iterable[Measured], buckets: Buckets) -> Iterator[list[Measured]]:
    """Group examples, in order, into full batches.

    Little is read ahead, so that a device works on one batch while the next is being made.
    """
    unread = iter(items)
    waiting: list[Measured] = []
    sizes = np.zeros((0, len(buckets.full), 3), int)  # of those that wait
    wanted = 2
    while True:
        arrived = list(itertools.islice(unread, max(wanted - len(waiting), 0)))
        if arrived:
            waiting += arrived
            sizes = np.concatenate([sizes, size_array(arrived)])
        if not waiting:
            return
        count = buckets.first_batch(sizes)
        if wanted <= count == len(waiting) < buckets.most_examples:  # it may have room for more
            wanted = min(2 * count, buckets.most_examples)
            continue
        yield waiting[:count]
        wanted = count + 1
        waiting = waiting[count:]
        sizes = sizes[count:]


def _total(group: Sequence[Measured]) -> Sizes:
    return [Shape(*part) for part in size_array(group).sum(axis=0).tolist()]


def _padded(
    groups: Sequence[Sequence[Measured]], shapes: Sizes, like: Example, shard: int
) -> Example:
    group = groups[shard] if shard < len(groups) else []
    examples = [item.example for item in group]
    numbers = [item.number for item in group]
    return pad(examples, numbers, shapes, like)


def host_batches(examples: Iterable[Example], buckets: Buckets) -> Iterator[tuple[Example, int]]:
    """Give padded batches of NumPy arrays, each with its number of examples."""
    for group in _groups(measured(examples, itertools.count()), buckets):
        shapes = buckets.smallest([_total(group)])
        yield _padded([group], shapes, group[0].example, shard=0), len(group)


def device_batches(
    items: Iterable[Measured], buckets: Buckets, mesh: Mesh | None, tally: Tally
) -> Iterator[PyTree[GraphsTuple]]:
    """Give padded batches on the device, or one on each device of a mesh, and count them."""
    groups = _groups(items, buckets)
    first = None
    while shards := list(itertools.islice(groups, n_shard(mesh))):
        first = first or shards[0][0]
        totals = [_total(group) for group in shards]
        shapes = buckets.smallest(totals)
        tally.examples += sum(len(group) for group in shards)
        tally.real += sum(size.n_node for total in totals for size in total)
        tally.padded += n_shard(mesh) * sum(shape.n_node for shape in shapes)
        yield send(functools.partial(_padded, shards, shapes, first.example), mesh)

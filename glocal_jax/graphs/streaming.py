"""Batch examples as they come, when they cannot be packed in advance."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh

from glocal_jax.graphs.epochs import Tally, n_shard, send
from glocal_jax.graphs.packing import sizes_of
from glocal_jax.graphs.padding import pad
from glocal_jax.graphs.shapes import Buckets, Sizes, totals

WINDOW = 1024  # examples that a stream is sized on and shuffled within

Groups = Sequence[Sequence[Any]]


def pack(examples: Iterable[Any], buckets: Buckets) -> Iterator[list[Any]]:
    return buckets.pack(examples, sizes_of)


def _used(groups: Groups) -> list[list[Any]]:
    return [totals(map(sizes_of, group)) for group in groups if group]


def _shard(groups: Groups, shapes: Sizes, number: int) -> Any:
    return pad(groups[number] if number < len(groups) else [], shapes, like=groups[0][0])


def collate(groups: Groups, buckets: Buckets) -> list[Any]:
    """Pad groups of examples to one bucket. Groups after the first may be empty."""
    shapes = buckets.smallest(_used(groups))
    return [_shard(groups, shapes, number) for number in range(len(groups))]


def stream(examples: Iterable[Any], buckets: Buckets, mesh: Mesh | None, tally: Tally) -> Iterator:
    """Pack, pad and send examples to the device, or to each device of a mesh."""
    packed = pack(examples, buckets)
    while groups := list(itertools.islice(packed, n_shard(mesh))):
        shapes = buckets.smallest(used := _used(groups))
        tally.examples += sum(map(len, groups))
        tally.real += sum(size.n_node for sizes in used for size in sizes)
        tally.padded += n_shard(mesh) * sum(shape.n_node for shape in shapes)
        yield send(functools.partial(_shard, groups, shapes), mesh)


def shuffled(examples: Iterable[Any], random: np.random.Generator) -> Iterator[Any]:
    window: list[Any] = []
    for example in examples:
        window.append(example)
        if len(window) > WINDOW:
            yield window.pop(random.integers(len(window)))
    yield from (window[i] for i in random.permutation(len(window)))

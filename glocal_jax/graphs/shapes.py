"""The sizes of graphs, and the few padded sizes that batches of them take."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Int
from jraph import GraphsTuple

_LEAST_LOOP_LIMIT = 32
_EDGES_PER_NODE = 16  # that cost about as much as the node
_MOST_SHAPES = 4
_TRIAL = 1024  # examples in the trial epochs that shapes are chosen on
_WORTH_COMPILING = 0.004  # the share of an epoch's work that a further shape must save

T = TypeVar("T")


class Shape(NamedTuple):
    """The numbers of nodes, edges and graphs in a GraphsTuple."""

    n_node: int
    n_edge: int
    n_graph: int

    def holds(self, size: "Shape") -> Any:
        """Say whether graphs of this total size can be padded to this shape; arrays work too.

        Padding takes a graph and a node, and enough further nodes to spread its edges thinly.
        """
        spare_nodes, spare_edges = self.n_node - size.n_node, self.n_edge - size.n_edge
        limit = max(_LEAST_LOOP_LIMIT, 4 * self.n_edge // max(self.n_node, 1))
        fits = (spare_nodes > 0) & (spare_edges >= 0) & (self.n_graph > size.n_graph)
        return fits & (spare_edges <= spare_nodes * limit)


def size_of(graph: GraphsTuple) -> Shape:
    n_edge = 0 if graph.senders is None else len(graph.senders)
    return Shape(int(np.sum(np.asarray(graph.n_node))), n_edge, len(graph.n_node))


def total(sizes: Iterable[Shape]) -> Shape:
    return Shape(*map(sum, zip(Shape(0, 0, 0), *sizes, strict=True)))


def round_up(n: int, steps: int = 16) -> int:
    """Round up to a multiple of 8 on a ladder with `steps` rungs between powers of two."""
    unit = max(8, (1 << max(n.bit_length() - 1, 0)) // steps)
    return max(unit, n + -n % unit)


def shape_for(size: Shape) -> Shape:
    """Give the shape that a single batch is padded to. Batches of like size share one."""
    shape = Shape(round_up(size.n_node + 1), round_up(size.n_edge), size.n_graph + 1)
    while not shape.holds(size):
        shape = shape._replace(n_node=round_up(shape.n_node + 1))
    return shape


# An example may be several graphs, its parts, which are batched side by side.
Sizes = Sequence[Shape]
SizeArray = Int[np.ndarray, "example part 3"]


def totals(examples: Iterable[Sizes]) -> list[Shape]:
    return list(map(total, zip(*examples, strict=True)))


def _holds(shapes: Sizes, sizes: SizeArray) -> Bool[np.ndarray, " example"]:
    return np.logical_and.reduce([s.holds(Shape(*sizes[:, i].T)) for i, s in enumerate(shapes)])


def _cost(sizes: Sizes) -> float:
    return sum(size.n_node + size.n_edge / _EDGES_PER_NODE for size in sizes)


def _scaled(shapes: Sizes, factor: float) -> Sizes:
    return tuple(
        Shape(math.ceil(s.n_node * factor), math.ceil(s.n_edge * factor), s.n_graph) for s in shapes
    )


def _covering(batches: SizeArray, n_graph: int) -> Sizes:
    """Give round shapes that hold each of these batches."""
    shapes = []
    for sizes in batches.transpose(1, 2, 0):
        shape = shape_for(Shape(*sizes.max(axis=1).tolist()))
        while not shape.holds(Shape(*sizes)).all():
            shape = shape._replace(n_node=round_up(shape.n_node + 1))
        shapes.append(shape._replace(n_graph=max(shape.n_graph, n_graph)))
    return tuple(shapes)


class Buckets:
    """The shape that batches are filled up to, and other shapes that they may be padded to.

    A checkpoint resumes to the same weights only if these rules give the same batches as before.
    """

    def __init__(self, full: Sizes, others: Iterable[Sizes] = ()) -> None:
        self.full = tuple(full)
        self.shapes: list[Sizes] = sorted([self.full, *map(tuple, others)], key=_cost)

    @classmethod
    def quartered(cls, full: Sizes) -> "Buckets":
        """Make buckets for data that cannot be seen in advance."""
        return cls(full, (_scaled(full, factor) for factor in (0.25, 0.5)))

    @classmethod
    def fit(cls, sizes: SizeArray, batch_size: int) -> "Buckets":
        """Size a full batch for `batch_size` examples, then add the shapes that save most padding.

        There are at most four in all, and together they hold every one of these examples.
        """
        whole = batch_size >= len(sizes)
        batch_size = min(batch_size, len(sizes))
        wanted = sizes.mean(axis=0) * batch_size
        # Nodes cost most. Edges and graphs get room to spare, so that nodes are what runs out.
        density = sizes[..., 1] - sizes[..., 0] * (wanted[:, 1] / wanted[:, 0].clip(1))[None]
        room = np.minimum(1.5 * density.std(axis=0) * batch_size**0.5, wanted[:, 1] / 2)
        wanted[:, 1] += 0 if whole else room
        wanted[:, 0] += 0 if whole else np.median(sizes[..., 0], axis=0) / 2
        wanted[:, 2] *= 1 if whole else 4
        buckets = cls([shape_for(Shape(*row)) for row in np.ceil(wanted).astype(int).tolist()])

        n_graph, random = buckets.full[0].n_graph, np.random.default_rng(0)
        # Trial epochs stop at varied points, since a real epoch's last batch can be of any size.
        epochs = [
            random.permutation(len(sizes))[:_TRIAL][(0 if whole else number * 7 % batch_size) :]
            for number in range(1 + 2 * _TRIAL // (len(sizes) + 64))
        ]
        trial = np.concatenate([buckets.cut(sizes[order])[1] for order in epochs])
        oversized = sizes[~_holds(buckets.full, sizes)]
        if len(oversized):
            buckets = cls(buckets.full, [_covering(oversized, n_graph)])
        trial = trial[np.argsort(_cost([Shape(*p) for p in trial.transpose(1, 2, 0)]), stable=True)]
        ends = {math.ceil(len(trial) * step / 24) for step in range(1, 25)}
        options = [
            _covering(trial[max(end - 1 - len(trial) // 6, 0) : end], n_graph)
            for end in sorted(ends)
        ]
        options += [_scaled(buckets.full, factor) for factor in (0.25, 0.5, 0.75)]

        def padded(buckets: Buckets) -> float:
            held = [_holds(shapes, trial) for shapes in buckets.shapes]
            return np.select(held, list(map(_cost, buckets.shapes))).sum()

        while len(buckets.shapes) < _MOST_SHAPES:
            others = [shapes for shapes in buckets.shapes if shapes != buckets.full]
            best = min((cls(buckets.full, [*others, option]) for option in options), key=padded)
            if padded(best) > (1 - _WORTH_COMPILING) * padded(buckets):
                break
            buckets = best
        return buckets

    def pack(self, examples: Iterable[T], measure: Callable[[T], Sizes]) -> Iterator[list[T]]:
        """Group examples, in order, into full batches. One too large for a batch goes alone."""
        group: list[T] = []
        used: Sizes = []
        for example in examples:
            sizes = measure(example)
            used = totals([used, sizes]) if group else sizes
            if group and not all(map(Shape.holds, self.full, used)):
                yield group
                group, used = [], sizes
            group.append(example)
        if group:
            yield group

    def cut(self, sizes: SizeArray) -> tuple[list[int], Int[np.ndarray, "batch part 3"]]:
        """Do as `pack` where all sizes are known. Give the batches' bounds and total sizes."""
        sums = np.concatenate([np.zeros((1, *sizes.shape[1:]), int), sizes.cumsum(axis=0)])
        bounds, most = [0], self.full[0].n_graph
        while (at := bounds[-1]) < len(sizes):
            held = _holds(self.full, sums[at + 2 : at + most + 1] - sums[at])
            bounds.append(at + 1 + (len(held) if held.all() else int(held.argmin())))
        return bounds, np.diff(sums[bounds], axis=0)

    def smallest(self, shards: Sequence[Sizes]) -> Sizes:
        """Give the smallest bucket that holds each of these batches, or else a doubled one."""

        def holds(shapes: Sizes) -> bool:
            return all(all(map(Shape.holds, shapes, sizes)) for sizes in shards)

        shapes = next(filter(holds, self.shapes), self.shapes[-1])
        while not holds(shapes):
            needs = [
                Shape(*map(max, zip(*part, strict=True))) for part in zip(*shards, strict=True)
            ]
            shapes = tuple(
                Shape(
                    2 * s.n_node,
                    max(2 * s.n_edge, min(need.n_edge, 1)),
                    max(s.n_graph, need.n_graph + 1),
                )
                for s, need in zip(shapes, needs, strict=True)
            )
        return shapes

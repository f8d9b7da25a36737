"""The few padded shapes that batches take, and the rule by which a batch is filled.

A checkpoint resumes to the same weights only if these rules give the same batches as before.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from glocal_jax.graphs.shapes import Shape, SizeArray, Sizes, holds_each, round_up, shape_for

_EDGES_PER_NODE = 16  # that cost about as much as the node
_MOST_SHAPES = 4
_TRIAL = 1024  # examples in the trial epochs that shapes are chosen on
_CANDIDATES = 24  # shapes that are tried, evenly spread over the trial batches' sizes


class Buckets:
    """The shape that batches are filled up to, and other shapes that they may be padded to."""

    def __init__(self, full: Sizes, others: Iterable[Sizes] = ()) -> None:
        self.full = tuple(full)
        self.shapes: list[Sizes] = sorted([self.full, *map(tuple, others)], key=_cost)

    @classmethod
    def quartered(cls, full: Sizes) -> "Buckets":
        """Make buckets for data that cannot be seen in advance."""
        return cls(full, [_scaled(full, 0.25), _scaled(full, 0.5)])

    @classmethod
    def fit(cls, sizes: SizeArray, batch_size: int, least_saving: float = 0.004) -> "Buckets":
        """Size a full batch for `batch_size` examples, then add the shapes that save most padding.

        There are at most four in all, and together they hold every one of these examples.
        Each is compiled, so a further one must save the share `least_saving` of an epoch's work.
        """
        full = _full_shape(sizes, batch_size)
        trial = _trial_batches(cls(full), sizes, batch_size)
        candidates = _candidate_shapes(full, trial)
        oversized = sizes[~holds_each(full, sizes)]
        buckets = cls(full, [_covering(oversized, full)] if len(oversized) else [])

        def padded_cost(buckets: Buckets) -> float:
            held = [holds_each(shapes, trial) for shapes in buckets.shapes]
            return np.select(held, [_cost(shapes) for shapes in buckets.shapes]).sum()

        while len(buckets.shapes) < _MOST_SHAPES:
            others = [shapes for shapes in buckets.shapes if shapes != full]
            best = min((cls(full, [*others, shapes]) for shapes in candidates), key=padded_cost)
            if padded_cost(best) > (1 - least_saving) * padded_cost(buckets):
                break
            buckets = best
        return buckets

    @property
    def most_examples(self) -> int:
        """More than any batch holds."""
        return self.full[0].n_graph

    def first_batch(self, sizes: SizeArray) -> int:
        """Count the leading examples that fill a batch. One too large for a batch goes alone."""
        totals = sizes[: self.most_examples].cumsum(axis=0)
        held = holds_each(self.full, totals[1:])
        return 1 + (len(held) if held.all() else int(held.argmin()))

    def cut(self, sizes: SizeArray) -> tuple[list[int], SizeArray]:
        """Cut examples, in order, into full batches. Give their bounds and their total sizes."""
        bounds = [0]
        while bounds[-1] < len(sizes):
            bounds.append(bounds[-1] + self.first_batch(sizes[bounds[-1] :]))
        return bounds, np.add.reduceat(sizes, bounds[:-1], axis=0)

    def smallest(self, batches: Sequence[Sizes]) -> Sizes:
        """Give the smallest bucket that holds each of these batches, or else a doubled one."""

        def holds_all(shapes: Sizes) -> bool:
            return all(all(map(Shape.holds, shapes, sizes)) for sizes in batches)

        shapes = next(filter(holds_all, self.shapes), self.shapes[-1])
        while not holds_all(shapes):
            largest = [Shape(*part) for part in np.max(batches, axis=0).tolist()]
            shapes = tuple(map(_doubled, shapes, largest))
        return shapes


def _cost(sizes: Sizes) -> float:
    return sum(size.n_node + size.n_edge / _EDGES_PER_NODE for size in sizes)


def _scaled(shapes: Sizes, factor: float) -> Sizes:
    return tuple(
        Shape(math.ceil(shape.n_node * factor), math.ceil(shape.n_edge * factor), shape.n_graph)
        for shape in shapes
    )


def _doubled(shape: Shape, needed: Shape) -> Shape:
    n_edge = max(2 * shape.n_edge, min(needed.n_edge, 1))  # doubling cannot leave 0
    return Shape(2 * shape.n_node, n_edge, max(shape.n_graph, needed.n_graph + 1))


def _full_shape(sizes: SizeArray, batch_size: int) -> Sizes:
    """Nodes cost most. Edges and graphs get room to spare, so that nodes are what runs out."""
    n_node, n_edge, n_graph = sizes.mean(axis=0).T * min(batch_size, len(sizes))
    if batch_size < len(sizes):
        node_counts, edge_counts = sizes[..., 0], sizes[..., 1]
        edges_per_node = n_edge / n_node.clip(1)
        surplus_edges = edge_counts - node_counts * edges_per_node[None]
        n_edge += np.minimum(1.5 * surplus_edges.std(axis=0) * batch_size**0.5, n_edge / 2)
        n_node += np.median(node_counts, axis=0) / 2
        n_graph *= 4
    wanted = np.ceil([n_node, n_edge, n_graph]).astype(int).T
    return tuple(shape_for(Shape(*part)) for part in wanted.tolist())


def _trial_batches(buckets: Buckets, sizes: SizeArray, batch_size: int) -> SizeArray:
    """Give the sizes of the batches of a few shuffled epochs, the cheapest first."""
    random = np.random.default_rng(0)
    epochs = []
    for number in range(1 + 2 * _TRIAL // (len(sizes) + 64)):
        # The epochs differ in length, since a real epoch's last batch can be of any size.
        skipped = number * 7 % batch_size if batch_size < len(sizes) else 0
        order = random.permutation(len(sizes))[skipped:_TRIAL]
        _, totals = buckets.cut(sizes[order])
        epochs.append(totals)
    batches = np.concatenate(epochs)
    costs = _cost([Shape(*part) for part in batches.transpose(1, 2, 0)])
    return batches[np.argsort(costs, stable=True)]


def _candidate_shapes(full: Sizes, trial: SizeArray) -> list[Sizes]:
    """Give shapes that each hold a sixth of the trial batches, and fractions of a full batch."""
    ends = {math.ceil(len(trial) * step / _CANDIDATES) for step in range(1, _CANDIDATES + 1)}
    span = len(trial) // 6 + 1
    covering = [_covering(trial[max(end - span, 0) : end], full) for end in sorted(ends)]
    return covering + [_scaled(full, factor) for factor in (0.25, 0.5, 0.75)]


def _covering(batches: SizeArray, full: Sizes) -> Sizes:
    """Give round shapes that hold each of these batches, and as many graphs as a full one."""
    shapes = []
    for sizes in np.split(batches, batches.shape[1], axis=1):
        shape = shape_for(Shape(*sizes.max(axis=(0, 1)).tolist()))
        while not holds_each([shape], sizes).all():
            shape = shape._replace(n_node=round_up(shape.n_node + 1))
        shapes.append(shape._replace(n_graph=max(shape.n_graph, full[0].n_graph)))
    return tuple(shapes)

"""The sizes of graphs, and the few padded sizes that batches of them take."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jraph import GraphsTuple

_LEAST_LOOP_LIMIT = 32


class Shape(NamedTuple):
    """The numbers of nodes, edges and graphs in a GraphsTuple."""

    n_node: int
    n_edge: int
    n_graph: int

    def holds(self, size: "Shape") -> bool:
        """Say whether graphs of this total size can be padded to this shape.

        Padding takes a graph and a node, and enough further nodes to spread its edges thinly.
        """
        spare_nodes, spare_edges = self.n_node - size.n_node, self.n_edge - size.n_edge
        limit = max(_LEAST_LOOP_LIMIT, 4 * self.n_edge // max(self.n_node, 1))
        fits = spare_nodes > 0 and spare_edges >= 0 and self.n_graph > size.n_graph
        return fits and spare_edges <= spare_nodes * limit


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


class Buckets:
    """Four shapes, the largest a full batch, and larger ones for graphs that need them.

    An example may be several graphs that are batched side by side, so sizes come in tuples.
    """

    def __init__(self, full: Sequence[Shape]) -> None:
        self.full = tuple(full)

    @classmethod
    def fit(cls, sizes: Sequence[Sequence[Shape]], batch_size: int) -> "Buckets":
        """Size a full batch for `batch_size` examples of mean size, and for the largest one."""
        array = np.array(sizes, np.int64)  # [example, part, 3]
        batch_size = min(batch_size, len(array))
        wanted = array.mean(axis=0) * batch_size
        spread = array.std(axis=0) * batch_size**0.5
        # Nodes cost most. The other two get room to spare, so that nodes are what runs out.
        density = array[..., 1] - array[..., 0] * (wanted[:, 1] / wanted[:, 0].clip(1))[None]
        wanted[:, 1] += 1.5 * density.std(axis=0) * batch_size**0.5
        wanted[:, 0] += spread[:, 0] / batch_size + density.std(axis=0) / _LEAST_LOOP_LIMIT
        wanted[:, 2] *= 4
        wanted = np.ceil(np.maximum(wanted, array.max(axis=0))).astype(int).tolist()
        return cls([shape_for(Shape(*row)) for row in wanted])

    def holds(self, sizes: Sequence[Shape]) -> bool:
        """Say whether a full batch has room for this much."""
        return all(map(Shape.holds, self.full, sizes))

    def smallest(self, shards: Sequence[Sequence[Shape]]) -> tuple[Shape, ...]:
        """Give the smallest bucket that holds each of these batches."""
        quarters = 1
        while True:
            shapes = tuple(
                Shape(
                    -(-full.n_node * quarters // 4),
                    -(-full.n_edge * quarters // 4),
                    full.n_graph * max(quarters // 4, 1),
                )
                for full in self.full
            )
            if all(all(map(Shape.holds, shapes, sizes)) for sizes in shards):
                return shapes
            quarters = quarters + 1 if quarters < 4 else 2 * quarters

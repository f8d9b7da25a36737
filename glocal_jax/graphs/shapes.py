"""The sizes of graphs, and the round sizes that batches of them are padded to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

MOST_ROWS = 2**31 - 1  # nodes or edges that 32-bit indices reach
_LEAST_LOOP_LIMIT = 32  # padding edges that one padding node may always take
_RUNGS = 16  # round sizes between one power of two and the next


class Shape(NamedTuple):
    """The numbers of nodes, edges and graphs in a GraphsTuple, as `batch` takes them.

    Args:
        n_node: the number of nodes, over all its graphs.
        n_edge: the number of edges, over all its graphs.
        n_graph: the number of graphs.

    Example:
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> triangle = graphs.from_scipy(csr_array(1 - np.eye(3)))
        >>> shape = graphs.Shape(n_node=8, n_edge=16, n_graph=3)
        >>> graphs.batch([triangle], shape).n_node.tolist()
        [3, 5, 0]
    """

    n_node: int
    n_edge: int
    n_graph: int

    def holds(self, size: "Shape") -> bool:
        """Say whether graphs can be padded to this shape.

        Padding takes a graph and a node, and enough further nodes to spread its edges thinly.

        Args:
            size: the graphs' total size.

        Example:
            >>> from glocal_jax.graphs import Shape
            >>> Shape(8, 16, 2).holds(Shape(7, 16, 1)), Shape(8, 16, 2).holds(Shape(8, 16, 1))
            (True, False)
        """
        # Written with `&`, so that `holds_each` can give it arrays.
        spare_nodes = self.n_node - size.n_node
        spare_edges = self.n_edge - size.n_edge
        loop_limit = max(_LEAST_LOOP_LIMIT, 4 * self.n_edge // max(self.n_node, 1))
        has_room = (spare_nodes > 0) & (spare_edges >= 0) & (self.n_graph > size.n_graph)
        return has_room & (spare_edges <= spare_nodes * loop_limit)


# An example may be several graphs, its parts, which are batched side by side.
Sizes = Sequence[Shape]  # one for each part
SizeArray = Int[np.ndarray, "example part 3"]


def holds_each(shapes: Sizes, sizes: SizeArray) -> Bool[np.ndarray, " example"]:
    by_part = [shape.holds(Shape(*sizes[:, part].T)) for part, shape in enumerate(shapes)]
    return np.logical_and.reduce(by_part)


def round_up(count: int) -> int:
    """Round up to a multiple of 8, on a ladder whose rungs are at most about 6% apart."""
    power_of_two = 1 << max(count.bit_length() - 1, 0)
    unit = max(8, power_of_two // _RUNGS)
    return max(unit, count + -count % unit)


def shape_for(size: Shape) -> Shape:
    """Give the shape that a single batch is padded to. Batches of like size share one."""
    shape = Shape(round_up(size.n_node + 1), round_up(size.n_edge), size.n_graph + 1)
    while not shape.holds(size):
        shape = shape._replace(n_node=round_up(shape.n_node + 1))
    return shape

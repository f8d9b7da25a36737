"""Join graphs into one padded GraphsTuple, on the host."""

from collections.abc import Iterable, Sequence

import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.arguments import integer
from glocal_jax.graphs.batching.gathering import gather_on_host
from glocal_jax.graphs.data.examples import Example, check_collection, is_graph, read_all
from glocal_jax.graphs.data.packing import check_range, pack
from glocal_jax.graphs.shapes import Shape, Sizes, shape_for


def batch(graphs: Iterable[GraphsTuple], shape: Shape | None = None) -> GraphsTuple:
    """Join graphs into one, and pad it, so that batches of like size share a compiled program.

    Real nodes and edges come first, in their order, and padding rows are zeros. jraph's padding
    masks, `unpad_with_graphs` and `unbatch` work on the result. Padding edges are loops spread over
    the padding nodes, since many updates to one row are slow on a GPU.

    Args:
        graphs: graphs with the same fields. To batch a padded batch again, unpad it first.
        shape: the padded size, which needs room for one more node and one more graph. By default
            it is a round size, at most about 6% larger than the graphs.

    Returns:
        A graph of NumPy arrays, in which 64-bit features are narrowed as JAX narrows them.

    Example:
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> cliques = [graphs.from_scipy(csr_array(1 - np.eye(n))) for n in (2, 3)]
        >>> graphs.batch(cliques).n_node.tolist()  # the last graph is padding
        [2, 3, 3]
    """
    check_collection(graphs, "batch")
    graphs = list(read_all(graphs))
    if not graphs:
        raise ValueError("batch needs at least one graph")
    if not is_graph(graphs[0]):
        raise TypeError(f"graph 0: expected a GraphsTuple, not {type(graphs[0]).__name__}")
    numbers = range(len(graphs))
    packed = pack(graphs, numbers, like=graphs[0])
    check_range(packed, numbers)

    size = Shape(*packed.offsets[0, :, -1].tolist())
    if shape is None:
        shape = shape_for(size)
    shape = Shape(*(integer("each number of shape", count, least=0) for count in shape))
    if not shape.holds(size):
        raise ValueError(f"{shape} has no room for graphs of {size} and their padding")
    return gather_on_host(packed, np.arange(len(graphs)), [shape])


def pad(
    examples: Sequence[Example], numbers: Sequence[int], shapes: Sizes, like: Example
) -> Example:
    """Join examples that `shapes` holds. `like` gives the fields, so there may be none."""
    n_example = len(examples)
    if not examples:
        examples, numbers = [like], [0]
    packed = pack(examples, numbers, like)
    check_range(packed, numbers)
    return gather_on_host(packed, np.arange(n_example), shapes)

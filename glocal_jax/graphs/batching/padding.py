"""Build a padded batch from packed examples, on the host or the device, by one gather an array.

Real rows come first, and padding rows are zero. The first padding graph owns all padding nodes and
edges, and those edges are loops, spread over the padding nodes.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.data.examples import (
    Example,
    check_collection,
    is_graph,
    parts_of,
    read_all,
    with_parts,
)
from glocal_jax.graphs.data.packing import EDGE, GRAPH, NODE, Packed, check_range, map_arrays, pack
from glocal_jax.graphs.rows import device_rows, host_rows, running_sum
from glocal_jax.graphs.shapes import MOST_ROWS, Shape, Sizes, shape_for
from glocal_jax.settings import whole_number

Indices = TypeVar("Indices", np.ndarray, Array)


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
    shape = Shape(*(whole_number("each number of shape", count) for count in shape))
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


def gather_on_host(
    packed: Packed, numbers: Int[np.ndarray, " example"], shapes: Sizes
) -> PyTree[GraphsTuple]:
    """Give the examples with these numbers, padded to `shapes`."""
    starts = packed.offsets[..., numbers]
    counts = packed.offsets[..., numbers + 1] - starts
    return _each_part(_host_part, packed, starts, counts, shapes)


@dataclasses.dataclass(frozen=True)
class DeviceGather:
    """Gathers a padded batch under `jit`. It is a dataclass so that equal ones share a program."""

    shapes: Sizes

    def __call__(self, packed: Packed, numbers: Int[Array, " example"]) -> PyTree[GraphsTuple]:
        """Give the examples with these numbers. A -1 stands for no example."""
        with jax.named_scope("gather_batch"):
            offsets = jnp.asarray(packed.offsets)
            starts = offsets[..., jnp.maximum(numbers, 0)]
            counts = offsets[..., numbers + 1] - starts
            batch = _each_part(_device_part, packed, starts, counts, self.shapes)
            # Without the barrier XLA may repeat a gather inside each operation that reads it.
            return jax.lax.optimization_barrier(batch)


def _each_part(
    gather: Callable[[GraphsTuple, Indices, Indices, Shape], GraphsTuple],
    packed: Packed,
    starts: Indices,
    counts: Indices,
    shapes: Sizes,
) -> PyTree[GraphsTuple]:
    parts = []
    for part, (graph, shape) in enumerate(zip(parts_of(packed.joined), shapes, strict=True)):
        if max(shape) > MOST_ROWS:
            raise ValueError(f"a batch of {shape} is too large for 32-bit indices")
        parts.append(gather(graph, starts[part], counts[part], shape))
    return with_parts(packed.joined, parts)


def _loop_nodes(edges: Indices, n_real: Indices, shape: Shape) -> Indices:
    """Give the node of each padding edge. No product here can overflow 32 bits."""
    spare_nodes = shape.n_node - n_real[NODE]
    spare_edges = shape.n_edge - n_real[EDGE]
    loops_per_node = (spare_edges - 1) // spare_nodes + 1
    return n_real[NODE] + (edges - n_real[EDGE]) // loops_per_node


def _host_indices(
    shifts: Int[np.ndarray, " example"], counts: Int[np.ndarray, " example"]
) -> Int[np.ndarray, " row"] | range:
    """Give a batch's rows. Those of a stream are in order already, and are copied in one piece."""
    if not shifts.any():
        return range(counts.sum())
    return np.arange(counts.sum()) + shifts.repeat(counts)


def _host_part(
    graph: GraphsTuple,
    starts: Int[np.ndarray, "3 example"],
    counts: Int[np.ndarray, "3 example"],
    shape: Shape,
) -> GraphsTuple:
    starts_in_batch = counts.cumsum(axis=1) - counts
    n_real = counts.sum(axis=1)
    shifts = starts - starts_in_batch
    rows = [_host_indices(shifts[axis], counts[axis]) for axis in range(3)]
    batch = map_arrays(lambda array, axis: host_rows(array, rows[axis], shape[axis]), graph)

    n_node, n_edge, n_graph = n_real.tolist()
    first_nodes = starts_in_batch[NODE].astype(np.int32).repeat(counts[EDGE])
    loop_nodes = _loop_nodes(np.arange(n_edge, shape.n_edge), n_real, shape)
    for ends in (batch.senders, batch.receivers):
        ends[:n_edge] += first_nodes
        ends[n_edge:] = loop_nodes
    batch.n_node[n_graph] = shape.n_node - n_node
    batch.n_edge[n_graph] = shape.n_edge - n_edge
    return batch


def _repeated(values: Int[Array, " example"], starts: Int[Array, " example"], length: int) -> Array:
    """Repeat each value from its start to the next. Only the changes are scattered."""
    changes = jnp.diff(values, prepend=0)
    return running_sum(jnp.zeros(length, values.dtype).at[starts].add(changes, mode="drop"))


def _device_part(
    graph: GraphsTuple,
    starts: Int[Array, "3 example"],
    counts: Int[Array, "3 example"],
    shape: Shape,
) -> GraphsTuple:
    starts_in_batch = [running_sum(counts[axis]) - counts[axis] for axis in range(3)]
    n_real = counts.sum(axis=1)
    positions = [jnp.arange(length) for length in shape]
    rows = []
    for axis, length in enumerate(shape):
        shifts = _repeated(starts[axis] - starts_in_batch[axis], starts_in_batch[axis], length)
        is_real = positions[axis] < n_real[axis]
        rows.append(jnp.where(is_real, positions[axis] + shifts, MOST_ROWS))
    batch = map_arrays(lambda array, axis: device_rows(array, rows[axis]), graph)

    first_nodes = _repeated(starts_in_batch[NODE], starts_in_batch[EDGE], shape.n_edge)
    loop_nodes = _loop_nodes(positions[EDGE], n_real, shape)
    end_shifts = jnp.where(positions[EDGE] < n_real[EDGE], first_nodes, loop_nodes)
    is_padding_graph = positions[GRAPH] == n_real[GRAPH]
    padding_nodes = is_padding_graph * (shape.n_node - n_real[NODE])
    padding_edges = is_padding_graph * (shape.n_edge - n_real[EDGE])
    return batch._replace(
        senders=batch.senders + end_shifts.astype(jnp.int32),
        receivers=batch.receivers + end_shifts.astype(jnp.int32),
        n_node=batch.n_node + padding_nodes.astype(jnp.int32),
        n_edge=batch.n_edge + padding_edges.astype(jnp.int32),
    )

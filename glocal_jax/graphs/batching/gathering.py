"""Build a padded batch from packed examples by one gather an array, on the host or the device.

Real rows come first, and padding rows are zero. The first padding graph owns all padding nodes and
edges, and those edges are loops, spread over the padding nodes.
"""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.data.examples import parts_of, with_parts
from glocal_jax.graphs.data.packing import EDGE, GRAPH, NODE, Packed, map_arrays
from glocal_jax.graphs.rows import device_rows, host_rows, running_sum
from glocal_jax.graphs.shapes import MOST_ROWS, Shape, Sizes

Indices = TypeVar("Indices", np.ndarray, Array)


def gather_on_host(
    packed: Packed, numbers: Int[np.ndarray, " example"], shapes: Sizes
) -> PyTree[GraphsTuple]:
    """Give the examples with these numbers, padded to `shapes`."""
    starts = packed.offsets[..., numbers]
    counts = packed.offsets[..., numbers + 1] - starts
    return _each_part(_host_part, packed, starts, counts, shapes)


@dataclasses.dataclass(frozen=True)
class DeviceGather:
    """`gather_on_host` under `jit`, as a function that `jit` can compare with another."""

    shapes: Sizes

    def __call__(self, packed: Packed, numbers: Int[Array, " example"]) -> PyTree[GraphsTuple]:
        """`numbers` has a fixed length, and is filled up with -1."""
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

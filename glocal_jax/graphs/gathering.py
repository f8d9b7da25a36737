"""Build a padded batch from packed examples by one gather an array, on the host or the device.

Real rows come first, and padding rows are zero. The first padding graph owns all padding nodes and
edges, and those edges are loops, spread over the padding nodes.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int
from jraph import GraphsTuple

from glocal_jax.graphs.packing import AXES, EDGE, GRAPH, NODE, Packed, parts_of, with_parts
from glocal_jax.graphs.shapes import Shape, Sizes

_ALIGNMENT = 64  # bytes: XLA's CPU client takes such an array without copying it


def gather_on_host(packed: Packed, numbers: Int[np.ndarray, " example"], shapes: Sizes) -> Any:
    """Give the examples with these numbers, padded to `shapes`."""
    starts = packed.offsets[..., numbers]
    return _each_part(_host_part, packed, starts, packed.offsets[..., numbers + 1] - starts, shapes)


def gather_on_device(packed: Packed, numbers: Int[Array, " slot"], shapes: Sizes) -> Any:
    """Do the same under `jit`. The last slots, which are empty, hold -1."""
    with jax.named_scope("gather_batch"):
        starts = packed.offsets[..., jnp.maximum(numbers, 0)]
        counts = packed.offsets[..., numbers + 1] - starts
        # Without the barrier XLA may repeat a gather inside each operation that reads the batch.
        return jax.lax.optimization_barrier(
            _each_part(_device_part, packed, starts, counts, shapes)
        )


@dataclasses.dataclass(frozen=True)
class DeviceGather:
    """`gather_on_device` for given shapes, as a function that `jit` can compare with another."""

    shapes: Sizes

    def __call__(self, packed: Packed, numbers: Int[Array, " slot"]) -> Any:
        return gather_on_device(packed, numbers, self.shapes)


def _each_part(gather: Callable, packed: Packed, starts: Any, counts: Any, shapes: Sizes) -> Any:
    parts = zip(parts_of(packed.joined), starts, counts, shapes, strict=True)
    return with_parts(packed.joined, [gather(*part) for part in parts])


def _each_array(take: Callable[[Any, int], Any], graph: GraphsTuple) -> GraphsTuple:
    def field(axis: int, tree: Any) -> Any:
        return jax.tree.map(lambda array: take(array, axis), tree)

    return GraphsTuple(*map(field, AXES, graph))


def _loops(edge: Any, real: Any, shape: Shape) -> Any:
    """Give the node of each padding edge. No product here can overflow 32 bits."""
    per_node = (shape.n_edge - real[EDGE] - 1) // (shape.n_node - real[NODE]) + 1
    return real[NODE] + (edge - real[EDGE]) // per_node


def _host_part(
    graph: GraphsTuple,
    starts: Int[np.ndarray, "3 example"],
    counts: Int[np.ndarray, "3 example"],
    shape: Shape,
) -> GraphsTuple:
    places, real = counts.cumsum(axis=1) - counts, counts.sum(axis=1).tolist()
    rows = [
        np.arange(n) + s.repeat(c) for n, s, c in zip(real, starts - places, counts, strict=True)
    ]

    def take(array: np.ndarray, axis: int) -> np.ndarray:
        out = _aligned((shape[axis], *array.shape[1:]), jax.dtypes.canonicalize_dtype(array.dtype))
        if out.dtype == array.dtype:
            array.take(rows[axis], 0, out[: real[axis]], mode="clip")  # "raise" would copy twice
        else:
            out[: real[axis]] = array.take(rows[axis], 0)
        out[real[axis] :] = 0
        return out

    batch = _each_array(take, graph)
    shift = places[NODE].astype(np.int32).repeat(counts[EDGE])
    loops = _loops(np.arange(real[EDGE], shape.n_edge), real, shape)
    for ends in (batch.senders, batch.receivers):
        ends[: real[EDGE]] += shift
        ends[real[EDGE] :] = loops
    batch.n_node[real[GRAPH]] = shape.n_node - real[NODE]
    batch.n_edge[real[GRAPH]] = shape.n_edge - real[EDGE]
    return batch


def host_rows(array: np.ndarray, indices: Int[np.ndarray, " row"]) -> np.ndarray:
    """Gather rows in the type that JAX gives them, with zeros for an index past the end."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype.newbyteorder("="))
    rows = _aligned((len(indices), *array.shape[1:]), dtype)
    if array.dtype == dtype and array.flags.c_contiguous and len(array):
        array.take(indices, axis=0, out=rows, mode="clip")  # "raise" would copy twice
    elif len(array):  # `take` would first copy all of an array that is not contiguous
        rows[:] = array[np.minimum(indices, len(array) - 1)]
    rows[indices >= len(array)] = 0
    return rows


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    raw = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.ctypes.data % _ALIGNMENT)


def running_sum(x: Int[Array, " n"]) -> Int[Array, " n"]:
    """On CPU a plain loop runs four times as fast as `cumsum`, and compiles faster too."""

    def loop(x: Array) -> Array:
        return jax.lax.scan(lambda total, value: (total + value,) * 2, x[0] * 0, x, unroll=4)[1]

    return jax.lax.platform_dependent(x, cpu=loop, default=jnp.cumsum) if len(x) else x


def _repeated(values: Int[Array, " slot"], places: Int[Array, " slot"], length: int) -> Array:
    """Repeat each value from its place to the next. Only the changes are scattered."""
    changes = jnp.diff(values, prepend=0)
    return running_sum(jnp.zeros(length, values.dtype).at[places].add(changes, mode="drop"))


def _device_part(
    graph: GraphsTuple, starts: Int[Array, "3 slot"], counts: Int[Array, "3 slot"], shape: Shape
) -> GraphsTuple:
    places, real = [running_sum(own) - own for own in counts], counts.sum(axis=1)
    positions = [jnp.arange(length) for length in shape]
    rows = [
        positions[axis] + _repeated(starts[axis] - places[axis], places[axis], length)
        for axis, length in enumerate(shape)
    ]

    def take(array: Array, axis: int) -> Array:
        if not array.size:
            return jnp.zeros((shape[axis], *array.shape[1:]), array.dtype)
        at = jnp.where(positions[axis] < real[axis], rows[axis], len(array))
        return array.at[at].get(mode="fill", fill_value=0, wrap_negative_indices=False)

    batch, edge = _each_array(take, graph), positions[EDGE]
    first_nodes = _repeated(places[NODE], places[EDGE], shape.n_edge)
    shift = jnp.where(edge < real[EDGE], first_nodes, _loops(edge, real, shape))
    is_spare = positions[GRAPH] == real[GRAPH]
    added = {
        "senders": shift,
        "receivers": shift,
        "n_node": is_spare * (shape.n_node - real[NODE]),
        "n_edge": is_spare * (shape.n_edge - real[EDGE]),
    }
    return batch._replace(**{k: getattr(batch, k) + v.astype(jnp.int32) for k, v in added.items()})

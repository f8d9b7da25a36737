"""Join graphs into one padded GraphsTuple, on the host."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.fields import check_edges, edge_ends
from glocal_jax.graphs.shapes import Shape, shape_for, size_of, total

_ALIGNMENT = 64  # bytes: XLA's CPU client takes such an array without copying it


def batch(graphs: Iterable[GraphsTuple], shape: Shape | None = None) -> GraphsTuple:
    """Join graphs and pad them to `shape`, by default to a round size at most about 6% larger.

    Real nodes and edges come first, in their order, and jraph's padding masks work on the result.
    Padding edges are loops spread over the padding nodes, where jraph piles them on one.
    """
    if isinstance(graphs, GraphsTuple):
        raise TypeError("batch takes a list of graphs: write batch([graph])")
    graphs = list(graphs)
    if not graphs:
        raise ValueError("batch needs at least one graph")
    return pad(graphs, shape or shape_for(total(map(size_of, graphs))), like=graphs[0])


def pad(graphs: Sequence[GraphsTuple], shape: Shape, like: GraphsTuple) -> GraphsTuple:
    """Do the work of `batch`. `like` gives the fields and types, so `graphs` may be empty."""
    sizes = list(map(size_of, graphs))
    for number, (graph, size) in enumerate(zip(graphs, sizes, strict=True)):
        check_edges(graph, size.n_node, f"graph {number}")
        if graph.n_edge is not None and np.sum(np.asarray(graph.n_edge)) != size.n_edge:
            raise ValueError(f"graph {number}: n_edge does not add up to its {size.n_edge} edges")
    real = total(sizes)
    if not shape.holds(real):
        raise ValueError(f"{shape} has no room for graphs of {real} and their padding")

    spare_nodes, spare_edges = shape.n_node - real.n_node, shape.n_edge - real.n_edge
    loops = real.n_node + np.arange(spare_edges) * spare_nodes // max(spare_edges, 1)
    offsets = np.cumsum([0] + [size.n_node for size in sizes])

    def ends(side: int) -> np.ndarray:
        own = (np.asarray(edge_ends(g)[side], np.int32) for g in graphs)
        shifted = [nodes + np.int32(at) for nodes, at in zip(own, offsets, strict=False)]
        return np.concatenate([*shifted, loops], dtype=np.int32)

    def counts(field: str, spare: int) -> np.ndarray:
        own = [np.zeros(len(g.n_node)) if (n := getattr(g, field)) is None else n for g in graphs]
        rest = np.zeros(shape.n_graph - real.n_graph - 1)
        return np.concatenate([*own, [spare], rest]).astype(np.int32)

    def joined(field: str, axis: int) -> Any:
        trees = [getattr(graph, field) for graph in graphs]
        return _join(field, trees, [s[axis] for s in sizes], shape[axis], getattr(like, field))

    return GraphsTuple(
        nodes=joined("nodes", 0),
        edges=joined("edges", 1),
        globals=joined("globals", 2),
        senders=ends(0),
        receivers=ends(1),
        n_node=counts("n_node", spare_nodes),
        n_edge=counts("n_edge", spare_edges),
    )


def _join(field: str, trees: list[Any], lengths: list[int], length: int, like: Any) -> Any:
    structure: Any = jax.tree.structure(like)
    for number, tree in enumerate(trees):
        if structure != jax.tree.structure(tree):
            raise ValueError(f"graph {number}: its {field} hold other fields than the first's")

    def join(path: Any, first: Any, *leaves: Any) -> np.ndarray:
        first, arrays = np.asarray(first), [np.asarray(leaf) for leaf in leaves]
        dtype = jax.dtypes.canonicalize_dtype(np.result_type(first, *arrays))
        out = _aligned((length, *first.shape[1:]), dtype)
        at = 0
        for number, (array, rows) in enumerate(zip(arrays, lengths, strict=True)):
            if array.shape != (rows, *first.shape[1:]):
                raise ValueError(
                    f"graph {number}: {field}{jax.tree_util.keystr(path)} has shape "
                    f"{array.shape}, not {(rows, *first.shape[1:])}"
                )
            out[at : at + rows] = array
            if (
                array.dtype.kind in "iu"
                and array.dtype != dtype
                and (out[at : at + rows] != array).any()
            ):
                raise ValueError(
                    f"graph {number}: {field}{jax.tree_util.keystr(path)} overflows {dtype}"
                )
            at += rows
        out[at:] = 0
        return out

    return jax.tree.map_with_path(join, like, *trees)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)

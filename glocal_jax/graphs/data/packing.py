"""Check many examples and lay them end to end in a few arrays, with offsets."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Int, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.data.examples import is_graph, parts_of, with_parts
from glocal_jax.graphs.dtypes import (
    as_numbers,
    check_exact,
    common_type,
    device_type,
    first_overflow,
)
from glocal_jax.graphs.fields import check_edges, checked_counts, edge_ends
from glocal_jax.graphs.shapes import SizeArray

NODE, EDGE, GRAPH = range(3)  # in the order of `Shape`
# What each field of a graph has a row for.
AXES = GraphsTuple(
    nodes=NODE, edges=EDGE, receivers=EDGE, senders=EDGE, globals=GRAPH, n_node=GRAPH, n_edge=GRAPH
)
_FEATURES = {"nodes": NODE, "edges": EDGE, "globals": GRAPH}


class Packed(NamedTuple):
    """Many examples, laid end to end.

    Attributes:
        joined: one example with the rows of all. Edges still number their own example's nodes.
        offsets: where each example's nodes, edges and graphs begin, and where the last one's end.
    """

    joined: PyTree[GraphsTuple]
    offsets: Int[np.ndarray, "part 3 example+1"]

    @property
    def sizes(self) -> SizeArray:
        return np.diff(self.offsets).transpose(2, 0, 1)

    def map(self, function: Callable[[np.ndarray, int, int], object]) -> PyTree[GraphsTuple]:
        """Give a tree like `joined`, of `function(array, part, axis)`."""

        def of_part(part: int, graph: GraphsTuple) -> GraphsTuple:
            return map_arrays(lambda array, axis: function(array, part, axis), graph)

        parts = [of_part(part, graph) for part, graph in enumerate(parts_of(self.joined))]
        return with_parts(self.joined, parts)


def map_arrays(function: Callable[..., object], graph: GraphsTuple) -> GraphsTuple:
    """Replace each array of a graph by `function(array, axis)`."""

    def of_field(axis: int, field: PyTree[ArrayLike]) -> PyTree[ArrayLike]:
        return jax.tree.map(lambda array: function(array, axis), field)

    return GraphsTuple(*map(of_field, AXES, graph))


def pack(
    examples: Sequence[PyTree[GraphsTuple]], numbers: Sequence[int], like: PyTree[GraphsTuple]
) -> Packed:
    """Check and join examples, which need the fields of `like`. Errors name them by `numbers`."""
    names = [f"graph {number}" for number in numbers]
    parts_by_example = list(map(parts_of, examples, names))
    structure = jax.tree.structure(like, is_leaf=is_graph)
    for name, example in zip(names, examples, strict=True):
        if jax.tree.structure(example, is_leaf=is_graph) != structure:  # type: ignore[operator]
            raise ValueError(f"{name}: it is not made up of graphs as the first is")

    like_parts = parts_of(like)
    joined_parts = []
    offsets = np.zeros((len(like_parts), 3, len(examples) + 1), np.int64)
    for part, like_part in enumerate(like_parts):
        graphs = [parts[part] for parts in parts_by_example]
        joined, sizes = _joined_graphs(graphs, names, like_part)
        joined_parts.append(joined)
        offsets[part, :, 1:] = sizes.cumsum(axis=1)
    return Packed(with_parts(like, joined_parts), offsets)


def _joined_graphs(
    graphs: list[GraphsTuple], names: list[str], like: GraphsTuple
) -> tuple[GraphsTuple, Int[np.ndarray, "3 example"]]:
    node_counts, edge_counts = zip(*map(checked_counts, graphs, names), strict=True)
    n_nodes = [sum(counts) for counts in node_counts]
    n_edges = [sum(counts) for counts in edge_counts]
    n_graphs = [len(counts) for counts in node_counts]
    sizes = [n_nodes, n_edges, n_graphs]

    fields = {
        "n_node": np.array(list(itertools.chain(*node_counts)), np.int32),
        "n_edge": np.array(list(itertools.chain(*edge_counts)), np.int32),
    }
    fields["senders"], fields["receivers"] = _joined_ends(graphs, names, n_nodes, n_edges)
    for field, axis in _FEATURES.items():
        trees = [getattr(graph, field) for graph in graphs]
        fields[field] = _joined_features(field, trees, names, sizes[axis], getattr(like, field))
    return GraphsTuple(**fields), np.array(sizes)


def _joined_features(
    field: str, trees: list[PyTree], names: list[str], lengths: list[int], like: PyTree
) -> PyTree[np.ndarray]:
    structure = jax.tree.structure(like)
    for name, tree in zip(names, trees, strict=True):
        if jax.tree.structure(tree) != structure:  # type: ignore[operator]
            raise ValueError(f"{name}: its {field} hold other fields than the first's")

    def join(path: jax.tree_util.KeyPath, like_leaf: ArrayLike, *leaves: ArrayLike) -> np.ndarray:
        label = field + jax.tree_util.keystr(path)
        row_shape = np.shape(like_leaf)[1:]
        arrays = []
        for name, leaf, length in zip(names, leaves, lengths, strict=True):
            array = as_numbers(leaf, f"{name}: {label}")
            expected = (length, *row_shape)
            if array.shape != expected:
                raise ValueError(f"{name}: {label} has shape {array.shape}, not {expected}")
            arrays.append(array)
        return _concatenated(arrays, names, label)

    return jax.tree.map_with_path(join, like, *trees)


def _concatenated(arrays: list[np.ndarray], names: list[str], label: str) -> np.ndarray:
    # An empty array is often a float by accident, so it has no say in the type.
    filled = [array for array in arrays if len(array)] or arrays[:1]
    dtypes = {array.dtype for array in filled}
    if len(dtypes) == 1:
        return np.concatenate(filled)
    try:
        dtype = common_type(dtypes)
        for array in filled:
            check_exact(array, dtype)
    except ValueError as error:
        named = zip(names, arrays, strict=True)
        odd_one = next(name for name, a in named if len(a) and a.dtype != filled[0].dtype)
        raise ValueError(f"{odd_one}: {label} {error}") from None
    return np.concatenate(filled, dtype=dtype)


def check_range(packed: Packed, numbers: Sequence[int]) -> None:
    """Raise if an integer would not survive JAX's narrowing of 64-bit types."""
    for graph, offsets in zip(parts_of(packed.joined), packed.offsets, strict=True):
        for field, axis in _FEATURES.items():
            for path, array in jax.tree.leaves_with_path(getattr(graph, field)):
                row = first_overflow(array)
                if row is not None:
                    number = numbers[int(np.searchsorted(offsets[axis], row, "right")) - 1]
                    label = field + jax.tree_util.keystr(path)
                    dtype = device_type(array.dtype)
                    raise ValueError(f"graph {number}: {label} overflows {dtype}")


def _joined_ends(
    graphs: Sequence[GraphsTuple], names: Sequence[str], n_nodes: list[int], n_edges: list[int]
) -> list[Int[np.ndarray, " edge"]]:
    """Give all senders and all receivers, in 32 bits. Each graph's still count from its node 0."""
    joined = []
    for given in zip(*map(edge_ends, graphs), strict=True):
        ends = _joined_if_valid(list(map(np.asarray, given)), n_nodes, n_edges)
        if ends is None:  # only now go graph by graph, which is slow, to say what is wrong
            for graph, n_node, name in zip(graphs, n_nodes, names, strict=True):
                check_edges(graph, n_node, name)
        assert ends is not None
        joined.append(ends)
    return joined


def _joined_if_valid(
    arrays: list[np.ndarray], n_nodes: list[int], n_edges: list[int]
) -> Int[np.ndarray, " edge"] | None:
    if any(array.shape != (n_edge,) for array, n_edge in zip(arrays, n_edges, strict=True)):
        return None
    filled = [array for array in arrays if len(array)]  # an empty one may be of any type
    if not filled:
        return np.zeros(0, np.int32)
    if any(array.dtype.kind not in "iu" for array in filled):
        return None
    ends = np.concatenate(filled)
    lengths = np.array(n_edges)
    has_edges = lengths > 0
    starts = lengths.cumsum() - lengths
    highest = np.maximum.reduceat(ends, starts[has_edges])
    if ends.min() < 0 or (highest >= np.array(n_nodes)[has_edges]).any():
        return None
    return ends.astype(np.int32, copy=False)

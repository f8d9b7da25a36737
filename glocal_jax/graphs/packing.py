"""Examples laid end to end in a few arrays, with offsets.

An example is a GraphsTuple, or a pytree of them, its parts, which belong together.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int
from jraph import GraphsTuple

from glocal_jax.graphs.fields import check_edges, edge_ends
from glocal_jax.graphs.shapes import Shape, SizeArray, size_of

NODE, EDGE, GRAPH = range(3)  # in the order of `Shape`
AXES = GraphsTuple(
    nodes=NODE, edges=EDGE, receivers=EDGE, senders=EDGE, globals=GRAPH, n_node=GRAPH, n_edge=GRAPH
)
_FEATURES = ("nodes", "edges", "globals")


class Packed(NamedTuple):
    """`joined` is like one example, with the rows of all. Edges count from their own node 0."""

    joined: Any
    offsets: Int[Any, "part 3 example+1"]

    @property
    def sizes(self) -> SizeArray:
        return np.diff(self.offsets).transpose(2, 0, 1)

    def map(self, function: Callable[[Any, int, int], Any]) -> Any:
        """Give a tree like `joined`, of `function(array, part, axis)`."""

        def mapped(part: int, graph: GraphsTuple) -> GraphsTuple:
            def field(axis: int, tree: Any) -> Any:
                return jax.tree.map(lambda array: function(array, part, axis), tree)

            return GraphsTuple(*map(field, AXES, graph))

        return with_parts(self.joined, [mapped(*item) for item in enumerate(parts_of(self.joined))])


def is_graph(tree: Any) -> bool:
    return isinstance(tree, GraphsTuple)


def is_numeric(dtype: np.dtype) -> bool:
    return dtype.kind in "biufc" or (dtype.kind == "V" and jnp.issubdtype(dtype, jnp.number))


def parts_of(example: Any) -> list[GraphsTuple]:
    graphs = [example] if is_graph(example) else jax.tree.leaves(example, is_leaf=is_graph)
    if not graphs or not all(map(is_graph, graphs)):
        raise TypeError(f"expected a GraphsTuple or a tuple of them, not {type(example).__name__}")
    return graphs


def with_parts(like: Any, parts: Sequence[GraphsTuple]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(like, is_leaf=is_graph), parts)


def sizes_of(example: Any) -> list[Shape]:
    return list(map(size_of, parts_of(example)))


def pack(examples: Sequence[Any], like: Any = None, first: int = 0) -> Packed:
    """Check and join examples. They need the fields of `like`, and are numbered from `first`."""
    like = examples[0] if like is None else like
    structure: Any = jax.tree.structure(like, is_leaf=is_graph)
    members = list(map(parts_of, examples))
    for number, example in enumerate(examples, first):
        if structure != jax.tree.structure(example, is_leaf=is_graph):
            raise ValueError(f"graph {number}: it is not made up of graphs as the first is")
    parts, sizes = zip(
        *(_part([m[i] for m in members], part, first) for i, part in enumerate(parts_of(like))),
        strict=True,
    )
    offsets = np.zeros((len(parts), 3, len(examples) + 1), np.int64)
    np.cumsum(sizes, axis=2, out=offsets[..., 1:])
    return Packed(with_parts(like, parts), offsets)


def _part(
    graphs: list[GraphsTuple], like: GraphsTuple, first: int
) -> tuple[GraphsTuple, Int[np.ndarray, "3 example"]]:
    counts = [
        checked_counts(graph, f"graph {number}") for number, graph in enumerate(graphs, first)
    ]
    n_node, n_edge = zip(*counts, strict=True)
    sizes = np.array([(sum(nodes), sum(edges), len(nodes)) for nodes, edges in counts]).T
    senders, receivers = zip(*map(edge_ends, graphs), strict=True)
    features = {
        field: _features(
            field,
            [getattr(graph, field) for graph in graphs],
            getattr(like, field),
            sizes[getattr(AXES, field)].tolist(),
            first,
        )
        for field in _FEATURES
    }
    indices = {"senders": senders, "receivers": receivers, "n_node": n_node, "n_edge": n_edge}
    joined = {k: np.concatenate(v, dtype=np.int32, casting="unsafe") for k, v in indices.items()}
    return GraphsTuple(**features, **joined), sizes


def checked_counts(graph: GraphsTuple, name: str) -> tuple[list[int], list[int]]:
    """Check a graph's edges, and give its `n_node` and `n_edge`."""
    n_node = np.asarray(graph.n_node)
    if n_node.ndim != 1 or not len(n_node) or min(nodes := n_node.astype(int).tolist()) < 0:
        raise ValueError(f"{name}: n_node must be a vector of counts, such as [5], not {n_node}")
    check_edges(graph, sum(nodes), name)
    n = len(edge_ends(graph)[0])
    if graph.n_edge is None:
        return nodes, [n] + [0] * (len(nodes) - 1)
    n_edge = np.asarray(graph.n_edge)
    if n_edge.shape != n_node.shape or sum(edges := n_edge.astype(int).tolist()) != n:
        raise ValueError(f"{name}: n_edge does not add up to its {n} edges, graph by graph")
    return nodes, edges


def _features(field: str, trees: list[Any], like: Any, lengths: list[int], first: int) -> Any:
    structure: Any = jax.tree.structure(like)
    for number, tree in enumerate(trees, first):
        if structure != jax.tree.structure(tree):
            raise ValueError(f"graph {number}: its {field} hold other fields than the first's")

    def join(path: Any, model: Any, *leaves: Any) -> np.ndarray:
        arrays, row = list(map(np.asarray, leaves)), np.shape(model)[1:]
        for number, (array, rows) in enumerate(zip(arrays, lengths, strict=True), first):
            if array.shape != (rows, *row) or not is_numeric(array.dtype):
                name = f"graph {number}: {field}{jax.tree_util.keystr(path)}"
                if is_numeric(array.dtype):
                    raise ValueError(f"{name} has shape {array.shape}, not {(rows, *row)}")
                raise ValueError(f"{name} must hold numbers, not {array.dtype}")
        # An empty array is often a float by accident, so it has no say in the type.
        return np.concatenate([array for array in arrays if len(array)] or arrays)

    return jax.tree.map_with_path(join, like, *trees)


def check_range(packed: Packed) -> None:
    """Raise if an integer would not survive JAX's narrowing of 64-bit types."""
    for graph, offsets in zip(parts_of(packed.joined), packed.offsets, strict=True):
        for field in _FEATURES:
            for path, array in jax.tree.leaves_with_path(getattr(graph, field)):
                dtype = jax.dtypes.canonicalize_dtype(array.dtype)
                if dtype == array.dtype or dtype.kind not in "iu" or not array.size:
                    continue
                limits = np.iinfo(dtype)
                if array.min() < limits.min or array.max() > limits.max:
                    row = np.argwhere((array < limits.min) | (array > limits.max))[0, 0]
                    number = np.searchsorted(offsets[getattr(AXES, field)], row, "right") - 1
                    name = f"{field}{jax.tree_util.keystr(path)}"
                    raise ValueError(f"graph {number}: {name} overflows {dtype}")


def first_overflow(array: np.ndarray) -> int | None:
    """Give the first row with an integer that would not survive JAX's narrowing of 64-bit types."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype == array.dtype or dtype.kind not in "iu" or not array.size:
        return None
    limits = np.iinfo(dtype)
    if limits.min <= array.min() and array.max() <= limits.max:
        return None
    return int(np.argwhere((array < limits.min) | (array > limits.max))[0, 0])

"""GraphsTuples from edge lists, networkx and SciPy."""

import collections
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.fields import edge_weights
from glocal_jax.graphs.walks import textrank


def make_graph(
    n_node: int, senders: Any, receivers: Any, nodes: Any = None, edges: Any = None
) -> GraphsTuple:
    """Make a GraphsTuple that holds one graph. A node number beyond 32 bits stays out of range."""
    senders, receivers = np.asarray(senders), np.asarray(receivers)
    if senders.dtype != np.int32 or receivers.dtype != np.int32:
        senders, receivers = (
            e.astype(np.int64).clip(-(2**31), 2**31 - 1) for e in (senders, receivers)
        )
    return GraphsTuple(
        nodes=nodes,
        edges=edges,
        globals=None,
        senders=np.asarray(senders, np.int32),
        receivers=np.asarray(receivers, np.int32),
        n_node=np.array([n_node], np.int32),
        n_edge=np.array([len(senders)], np.int32),
    )


def to_numpy(array: Any) -> np.ndarray:
    """Give a tensor, a sparse matrix or anything that NumPy reads as a dense array."""
    if hasattr(array, "detach"):
        tensor = array.detach().cpu().to_dense()
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy lacks some
        return (tensor.float() if is_narrow else tensor).numpy().copy()
    if np.ma.is_masked(array):
        raise ValueError("an array has masked values; give them a value with its filled method")
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array)


def _as_features(given: Any) -> np.ndarray:
    """Give a matrix of float32, or of integers as they are: those may be types to look up."""
    try:
        features = to_numpy(given)
        if features.dtype.hasobject:  # a table with columns of several types, or of vectors
            features = np.array(features.tolist())
        if features.dtype.kind in "cmM" or not features.ndim:
            raise ValueError(f"they are of type {features.dtype} and shape {features.shape}")
        if features.dtype.kind not in "iu":
            features = np.asarray(features, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the features must be a row of numbers for each node: {error}") from None
    return features[:, None] if features.ndim == 1 else features


def _labels(features: Any) -> list[Any] | None:
    """Give the index of a pandas DataFrame or Series."""
    return list(features.index) if hasattr(features, "iloc") else None


def _is_number(node: object) -> bool:
    """Say whether a node is named by a number, also as text, as `read_edgelist` names nodes."""
    return isinstance(node, numbers.Number) or str(node).isdecimal()


def _rows_by_label(table: Any, labels: list[Any], nodes: list[Any]) -> Any:
    """Put a table's rows in the order of the nodes."""
    is_only_numbered = labels == list(range(len(nodes)))
    if is_only_numbered and not any(map(_is_number, nodes)):
        return table  # such an index cannot mean these nodes, so the table is as good as an array
    counts = collections.Counter(labels)
    if unclear := [node for node in nodes if counts[node] != 1]:
        node = unclear[0]
        raise ValueError(
            f"the features have {counts[node] or 'no'} rows for node {node!r}; a table's index "
            "must name the nodes, or pass table.to_numpy() if its rows are in the graph's order"
        )
    places = {label: place for place, label in enumerate(labels)}
    return table.iloc[[places[node] for node in nodes]]


def default_beta(graph: GraphsTuple) -> np.ndarray:
    """Give TextRank over the sizes of the edges' weights."""
    weights = edge_weights(graph)
    sizes = None if weights is None else np.abs(weights)
    return np.asarray(textrank(graph._replace(edges=sizes)))


def _finish(graph: GraphsTuple, features: Any, weights: Any) -> GraphsTuple:
    n_node = int(graph.n_node.sum())
    features = _as_features(np.ones(n_node) if features is None else features)
    if len(features) != n_node:
        raise ValueError(f"{n_node} nodes need as many rows of features, not {len(features)}")
    if weights is not None:
        graph = graph._replace(edges={"weight": np.asarray(weights, np.float32)})
    return graph._replace(nodes={"features": features, "beta": default_beta(graph)})


def from_networkx(graph: Any, features: Any = None, weight: str | None = "weight") -> GraphsTuple:
    """Convert a networkx graph, with its nodes in its own order.

    Args:
        graph: a graph of any networkx class. An undirected edge goes both ways.
        features: a [node, feature] array in the graph's order; a dict, DataFrame or Series that is
            indexed by node; or the name of a node attribute. By default they are a column of ones.
            Integers stay integers, and others become float32.
        weight: the edge attribute that holds the weights; an edge without it weighs 1. With None
            the result has no weights.

    Returns:
        A GraphsTuple with `nodes["features"]`, TextRank as `nodes["beta"]`, and `edges["weight"]`.

    Example:
        >>> import networkx
        >>> from glocal_jax import graphs
        >>> graph = graphs.from_networkx(networkx.path_graph(3))
        >>> graph.senders, graph.receivers
        (array([0, 1, 1, 2], dtype=int32), array([1, 2, 0, 1], dtype=int32))
    """
    index = {node: i for i, node in enumerate(graph)}
    rows = [
        (index[a], index[b], attributes.get(weight, 1.0))
        for a, b, attributes in graph.edges(data=True)
    ]
    if not graph.is_directed():
        rows += [(b, a, w) for a, b, w in rows if a != b]
    senders, receivers, weights = zip(*rows, strict=True) if rows else ((), (), ())
    if isinstance(features, str):
        if missing := [node for node in graph if features not in graph.nodes[node]]:
            raise ValueError(f"node {missing[0]!r} has no attribute {features!r}")
        features = [graph.nodes[node][features] for node in graph]
    elif isinstance(features, Mapping):
        if missing := [node for node in graph if node not in features]:
            raise ValueError(f"the features have no entry for node {missing[0]!r}")
        features = [features[node] for node in graph]
    elif (labels := _labels(features)) is not None:
        features = _rows_by_label(features, labels, list(graph))
    return _finish(
        make_graph(len(index), senders, receivers), features, weights if weight else None
    )


def from_scipy(adjacency: Any, features: Any = None) -> GraphsTuple:
    """Convert a sparse adjacency matrix.

    Args:
        adjacency: a square `scipy.sparse` matrix. Entry (i, j) weighs the edge from i to j.
        features: an array, sparse matrix or table with a row for each of the matrix's rows; by
            default a column of ones. Integers stay integers, and others become float32.

    Returns:
        A GraphsTuple with `nodes["features"]`, TextRank as `nodes["beta"]`, and `edges["weight"]`.

    Example:
        >>> import scipy.sparse
        >>> from glocal_jax import graphs
        >>> graph = graphs.from_scipy(scipy.sparse.eye(3, k=1))
        >>> graph.senders, graph.receivers
        (array([0, 1], dtype=int32), array([1, 2], dtype=int32))
    """
    if not hasattr(adjacency, "tocoo"):
        kind = type(adjacency).__name__
        raise TypeError(
            f"expected a sparse matrix, not {kind}; write scipy.sparse.csr_array(matrix)"
        )
    if len(adjacency.shape) != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise ValueError(f"an adjacency matrix is square, not of shape {adjacency.shape}")
    matrix = adjacency.tocoo(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    labels = _labels(features)
    nodes = [] if labels is None else list(range(matrix.shape[0]))
    if labels and labels != nodes and set(labels) == set(nodes):
        raise ValueError(
            "the table's index numbers the nodes in another order than its rows; pass "
            "table.sort_index() if the matrix follows the index, or else table.to_numpy()"
        )
    return _finish(make_graph(matrix.shape[0], matrix.row, matrix.col), features, matrix.data)

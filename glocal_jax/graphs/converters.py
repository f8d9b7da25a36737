"""GraphsTuples from other libraries' graphs. None of those libraries is imported."""

from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.fields import check_edges
from glocal_jax.graphs.walks import textrank


def make_graph(
    n_node: int, senders: Any, receivers: Any, nodes: Any = None, edges: Any = None
) -> GraphsTuple:
    """Make a GraphsTuple that holds one graph."""
    return GraphsTuple(
        nodes=nodes,
        edges=edges,
        globals=None,
        senders=np.asarray(senders, np.int32),
        receivers=np.asarray(receivers, np.int32),
        n_node=np.array([n_node], np.int32),
        n_edge=np.array([len(senders)], np.int32),
    )


def _finish(graph: GraphsTuple, features: Any, weights: Any, beta: Any = None) -> GraphsTuple:
    """Attach features and weights, and β, which is TextRank of the weights' sizes unless given."""
    n_node = int(graph.n_node.sum())
    check_edges(graph, n_node)
    features = np.ones((n_node, 1)) if features is None else np.asarray(features)
    if len(features) != n_node:
        raise ValueError(f"{n_node} nodes need as many rows of features, not {len(features)}")
    features = (features[:, None] if features.ndim == 1 else features).astype(np.float32)
    edges = None if weights is None else {"weight": np.asarray(weights, np.float32)}
    if beta is None:
        beta = textrank(graph._replace(edges=edges and {"weight": np.abs(edges["weight"])}))
    return graph._replace(nodes={"features": features, "beta": beta}, edges=edges)


def from_pyg(data: Any) -> GraphsTuple:
    """Convert a PyG `Data` or `Batch`: `x`, `edge_index`, and `edge_weight` and `beta` if set."""

    def array(name: str) -> Any:
        tensor = getattr(data, name, None)
        if tensor is None:
            return None
        return (tensor.float() if tensor.is_floating_point() else tensor).detach().cpu().numpy()

    index = array("edge_index")
    graph = make_graph(data.num_nodes, *(([], []) if index is None else index))
    if (bounds := array("ptr")) is not None:
        owners = np.searchsorted(bounds, graph.senders, side="right") - 1
        n_edge = np.bincount(owners, minlength=len(bounds) - 1).astype(np.int32)
        graph = graph._replace(n_node=np.diff(bounds).astype(np.int32), n_edge=n_edge)
    return _finish(graph, array("x"), array("edge_weight"), array("beta"))


def from_networkx(graph: Any, features: Any = None, weight: str | None = "weight") -> GraphsTuple:
    """Convert a networkx graph, nodes in its own order. An undirected edge goes both ways.

    `features` is an array or the name of a node attribute. Edges without the attribute `weight`
    weigh 1; with `weight=None` the result has no edge weights.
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
    return _finish(
        make_graph(len(index), senders, receivers), features, weights if weight else None
    )


def from_scipy(adjacency: Any, features: Any = None) -> GraphsTuple:
    """Convert a square scipy.sparse matrix. Entry (i, j) weighs the edge from i to j."""
    if len(adjacency.shape) != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise ValueError(f"an adjacency matrix is square, not of shape {adjacency.shape}")
    matrix = adjacency.tocoo(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    features = features.toarray() if hasattr(features, "toarray") else features
    return _finish(make_graph(matrix.shape[0], matrix.row, matrix.col), features, matrix.data)

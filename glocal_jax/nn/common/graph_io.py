"""Read a layer's inputs from arrays or from a GraphsTuple, and give its result in the same form.

In each function, `x` is the layer's first input: the nodes' features, or a whole graph. An argument
that the caller gave takes the place of the graph's field.
"""

from collections.abc import Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float
from jraph import GraphsTuple
from typing_extensions import TypeVar

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.fields import check_edges, edge_ends
from glocal_jax.nn.common.arrays import (
    Features,
    Nodes,
    as_edge_features,
    as_matrix,
    as_nodes,
    check_rows,
    checked_edges,
    zero_absent,
)

# A layer gives an array for arrays, and a graph for a graph.
ArrayOrGraph = TypeVar("ArrayOrGraph", Array, GraphsTuple, default=Array)


def features_in(part: Any) -> Any:
    """Give the "features" of a graph's nodes or edges, or the part itself if it is no dict."""
    return part.get("features") if isinstance(part, Mapping) else part


def read_features(x: Features | GraphsTuple) -> Features:
    """Give the nodes' features."""
    if not isinstance(x, GraphsTuple):
        return x
    features = features_in(x.nodes)
    if getattr(features, "ndim", None) != 2:
        raise ValueError('graph.nodes or graph.nodes["features"] must be a [node, feature] array')
    return features


def read_edges(graph: GraphsTuple, n_node: int) -> Edges:
    """Give a graph's edges. Where the host can see an index out of range, that is an error."""
    check_edges(graph, n_node)
    with jax.ensure_compile_time_eval():  # so that later checks can see them too
        sizes = None if graph.n_node is None else jnp.asarray(graph.n_node, jnp.int32).ravel()
        return Edges(*edge_ends(graph), n_node, n_node=sizes)


def read_inputs(
    x: Features | GraphsTuple, edges: Edges | None, dtype: DTypeLike | None
) -> tuple[Nodes, Edges]:
    """Give the nodes' features and the edges, checked against each other."""
    features = read_features(x)
    if isinstance(x, GraphsTuple):
        if edges is not None:
            raise TypeError("a graph holds its own edges: call layer(graph), or layer(x, edges)")
        edges = read_edges(x, np.shape(features_in(x.nodes))[0])
    edges = checked_edges(edges)
    nodes = as_nodes(features, dtype)
    check_rows(nodes, edges)
    return nodes, edges


def read_one_kind(
    x: ArrayLike | GraphsTuple, edges: Edges | None, dtype: DTypeLike | None
) -> tuple[Float[Array, "node feature"], Edges]:
    """Give the features and the edges for a layer whose senders are also its receivers."""
    nodes, edges = read_inputs(x if isinstance(x, GraphsTuple) else as_matrix(x), edges, dtype)
    return nodes.senders, edges


def read_field(
    x: Features | GraphsTuple, part: Literal["nodes", "edges", "globals"], name: str, given: Any
) -> Any:
    """Give the argument that was given or else, of a graph, a field such as `nodes["beta"]`."""
    if given is not None or not isinstance(x, GraphsTuple):
        return given
    fields = getattr(x, part)
    return fields.get(name) if isinstance(fields, Mapping) else None


def read_edge_features(
    x: Features | GraphsTuple, given: ArrayLike | None, edges: Edges, width: int, dtype: DTypeLike
) -> Float[Array, "edge feature"]:
    """Give the edges' features, which must be there."""
    if given is None and isinstance(x, GraphsTuple):
        given = features_in(x.edges)
    return as_edge_features(given, edges, width, dtype)


def read_optional_edge_features(
    x: Features | GraphsTuple, given: ArrayLike | None, edges: Edges, width: int, dtype: DTypeLike
) -> Float[Array, "edge feature"] | None:
    """Give the edges' features with zeros for absent edges, or None if `width` is 0.

    A layer that takes none ignores a graph's, which other layers of the model may need.
    """
    if width:
        return zero_absent(edges, read_edge_features(x, given, edges, width, dtype))
    if given is not None:
        raise ValueError(
            "this layer was built without edge features; give their width as edge_features="
        )
    return None


def write_result(
    x: Features | GraphsTuple, features: Array, edge_features: Array | None = None
) -> Any:
    """Give a layer's new features as they are or, if `x` is a graph, in that graph."""
    if not isinstance(x, GraphsTuple):
        return features if edge_features is None else (features, edge_features)
    graph = x._replace(nodes=_with_features(x.nodes, features))
    if edge_features is None:
        return graph
    edges_like_nodes = {} if x.edges is None and isinstance(x.nodes, Mapping) else x.edges
    return graph._replace(edges=_with_features(edges_like_nodes, edge_features))


def _with_features(part: Any, features: Array) -> Any:
    return {**part, "features": features} if isinstance(part, Mapping) else features

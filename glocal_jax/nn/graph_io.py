"""How every graph layer reads its GraphsTuple and writes its result."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float
from jraph import GraphsTuple

from glocal_jax.graphs.fields import check_edges, edge_ends
from glocal_jax.nn.parameters import Params
from glocal_jax.ops import Edges


def as_floats(x: Any, dtype: Any = None) -> Array:
    array = jnp.asarray(x, dtype)
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype("float32")


def read_features(graph: GraphsTuple, dtype: Any = None) -> Float[Array, "node feature"]:
    """Give `nodes["features"]`, or `nodes` itself if it is an array, in the type to compute in."""
    features = graph.nodes.get("features") if isinstance(graph.nodes, Mapping) else graph.nodes
    if getattr(features, "ndim", None) != 2:
        raise ValueError('graph.nodes or graph.nodes["features"] must be a [node, feature] array')
    return as_floats(features, dtype)


def read_edge_features(graph: GraphsTuple, n_edge: int, size: int) -> Float[Array, "edge feature"]:
    """Give `edges["features"]`, or `edges` itself if it is an array. A vector is one feature."""
    features = graph.edges.get("features") if isinstance(graph.edges, Mapping) else graph.edges
    if not n_edge:
        return jnp.zeros((0, size), jnp.float32)
    shape = getattr(features, "shape", None)
    if shape != (n_edge, size) and not (size == 1 and shape == (n_edge,)):
        found = "there are none" if shape is None else f"they have shape {shape}"
        raise ValueError(
            f'the layer takes edge features, so graph.edges["features"] must have shape '
            f"{(n_edge, size)}, and {found}"
        )
    return jnp.asarray(features, jnp.float32).reshape(n_edge, size)


def read_beta(graph: GraphsTuple, beta: Any, n_node: int) -> Float[Array, " node"]:
    if beta is None and isinstance(graph.nodes, Mapping):
        beta = graph.nodes.get("beta")
    if beta is None:
        raise ValueError(
            'this layer needs β: set nodes["beta"] = graphs.textrank(g), or pass beta='
        )
    beta = jnp.asarray(beta, jnp.float32)
    if beta.shape not in ((n_node,), (n_node, 1)):
        raise ValueError(f"β needs one number for each of {n_node} nodes, not shape {beta.shape}")
    return beta.reshape(n_node)


def read_edges(graph: GraphsTuple, n_node: int) -> Edges:
    check_edges(graph, n_node)
    return Edges(*edge_ends(graph), n_node)


def project(features: Array, kernel: Array) -> Float[Array, "node out"]:
    """Multiply in the features' type and sum in float32."""
    if features.shape[1] != kernel.shape[0]:
        raise ValueError(f"the layer takes {kernel.shape[0]} features, not {features.shape[1]}")
    kernel = jnp.asarray(kernel, features.dtype)
    return jnp.matmul(features, kernel, preferred_element_type=jnp.float32)


def write_features(graph: GraphsTuple, out: Array, params: Params, dtype: Any) -> GraphsTuple:
    """Add the bias, if there is one, and put the result where the features were."""
    out = (out + params["bias"][None] if "bias" in params else out).astype(dtype)
    is_mapping = isinstance(graph.nodes, Mapping)
    return graph._replace(nodes={**graph.nodes, "features": out} if is_mapping else out)

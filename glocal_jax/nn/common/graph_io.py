"""The one wrapper that lets a layer on arrays take a GraphsTuple: read, call, write back."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike
from jraph import GraphsTuple

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.fields import check_edges, edge_ends
from glocal_jax.nn.call_types import LayerCall

P = ParamSpec("P")
R = TypeVar("R")


def read_field(part: Any, name: str) -> Any:
    """Give a named field of a graph's nodes, edges or globals, or None."""
    return part.get(name) if isinstance(part, Mapping) else None


def read_features(graph: GraphsTuple) -> ArrayLike:
    """Give `nodes["features"]`, or `nodes` itself if it is an array."""
    features = graph.nodes.get("features") if isinstance(graph.nodes, Mapping) else graph.nodes
    if features is None or getattr(features, "ndim", None) != 2:
        raise ValueError('graph.nodes or graph.nodes["features"] must be a [node, feature] array')
    return features


def read_edge_features(graph: GraphsTuple) -> ArrayLike | None:
    """Give `edges["features"]`, or `edges` itself if it is an array."""
    return graph.edges.get("features") if isinstance(graph.edges, Mapping) else graph.edges


def read_edges(graph: GraphsTuple, n_node: int | None = None) -> Edges:
    """Give a graph's edges. Where the host can see an index out of range, that is an error."""
    if n_node is None:
        n_node = np.shape(read_features(graph))[0]
    check_edges(graph, n_node)
    with jax.ensure_compile_time_eval():  # so that later checks can see them too
        sizes = None if graph.n_node is None else jnp.asarray(graph.n_node, jnp.int32).ravel()
        return Edges(*edge_ends(graph), n_node, n_node=sizes)


def write_features(graph: GraphsTuple, features: Array) -> GraphsTuple:
    if isinstance(graph.nodes, Mapping):
        return graph._replace(nodes={**graph.nodes, "features": features})
    return graph._replace(nodes=features)


def graph_keyword(function: Callable[P, R]) -> Callable[P, R]:
    """Let a function's first argument also be passed as `graph=`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> R:
        if "graph" in kwargs:
            args = (kwargs.pop("graph"), *args)
        return function(*args, **kwargs)

    return call


def also_on_graphs(on_arrays: Callable[Concatenate[Any, P], Any]) -> LayerCall[P]:
    """Let a layer's `__call__(x, edges, ...)` take a graph alone, and then give a graph.

    The layer's `_read_graph` supplies the other arguments, and keywords take their place.
    """
    method: Callable[..., Any] = on_arrays

    @graph_keyword
    def dispatch(x: Any, *args: Any, layer: Any, **kwargs: Any) -> Any:
        if not isinstance(x, GraphsTuple):
            return method(layer, x, *args, **kwargs)
        if any(argument is not None for argument in (*args, kwargs.get("edges"))):
            raise TypeError("a graph holds its own edges: call layer(graph), or layer(x, edges)")
        given = {name: value for name, value in kwargs.items() if value is not None}
        result = method(layer, read_features(x), **(layer._read_graph(x) | given))
        if isinstance(result, tuple):
            features, attention_weights = result
            return write_features(x, features), attention_weights
        return write_features(x, result)

    @functools.wraps(on_arrays)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        with jax.named_scope(type(self).__name__):
            return dispatch(*args, layer=self, **kwargs)

    call.__signature__ = _with_graphs(inspect.signature(on_arrays))  # type: ignore[attr-defined]
    return cast(LayerCall[P], call)


def _with_graphs(signature: inspect.Signature) -> inspect.Signature:
    """Show that `x` and the result may be graphs, and that all after `x` is then optional."""
    layer, x, *others = signature.parameters.values()
    x = x.replace(annotation=x.annotation | GraphsTuple)
    others = [p.replace(default=None) if p.default is p.empty else p for p in others]
    result = signature.return_annotation | GraphsTuple
    return inspect.Signature([layer, x, *others], return_annotation=result)

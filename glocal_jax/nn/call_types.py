"""What a layer returns: an array for arrays, a graph for a graph, and weights when asked."""

from typing import Any, Literal, NamedTuple, ParamSpec, Protocol, overload

from jaxtyping import Array, ArrayLike, Float
from jraph import GraphsTuple

from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import Features
from glocal_jax.nn.common.parameters import Params

P = ParamSpec("P")


class AttentionWeights(NamedTuple):
    """An attention layer's softmax, from before β and dropout.

    For each head, the weights of a receiver's edges and of its own loop sum to one.

    Args:
        edges: [edge, head], in the input's order. It is 0 for an absent edge, and for a loop that
            `nodes` accounts for.
        nodes: [receiver, head], each node's attention to itself; 0 if the layer adds no loops.

    Example:
        >>> from flax import nnx
        >>> import jax.numpy as jnp
        >>> from glocal_jax import graphs, nn
        >>> layer, edges = nn.GATConv(5, 8, rngs=nnx.Rngs(0)), graphs.Edges([0], [1], 2)
        >>> out, weights = layer(jnp.ones((2, 5)), edges, return_weights=True)
        >>> weights.edges.tolist(), weights.nodes.tolist()
        ([[0.5]], [[1.0], [0.5]])
    """

    edges: Float[Array, "edge head"]
    nodes: Float[Array, "receiver head"]


class LayerCall(Protocol[P]):
    """A layer's `__call__`, as a type checker sees it."""

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Array: ...
    @overload
    def __call__(self, x: GraphsTuple, /, **arguments: Any) -> GraphsTuple: ...


class AttentionCall(Protocol):
    """An attention layer's `__call__`, as a type checker sees it."""

    @overload
    def __call__(
        self,
        x: Features,
        edges: Edges,
        edge_features: ArrayLike | None = None,
        *,
        return_weights: Literal[True],
        **keywords: Any,
    ) -> tuple[Array, AttentionWeights]: ...
    @overload
    def __call__(
        self, x: Features, edges: Edges, edge_features: ArrayLike | None = None, **keywords: Any
    ) -> Array: ...
    @overload
    def __call__(
        self, x: GraphsTuple, *, return_weights: Literal[True], **keywords: Any
    ) -> tuple[GraphsTuple, AttentionWeights]: ...
    @overload
    def __call__(self, x: GraphsTuple, **keywords: Any) -> GraphsTuple: ...


class LayerFunction(Protocol):
    """A layer's pure function, as a type checker sees it."""

    @overload
    def __call__(
        self, params: Params, x: GraphsTuple, *, return_weights: Literal[True], **options: Any
    ) -> tuple[GraphsTuple, AttentionWeights]: ...
    @overload
    def __call__(
        self,
        params: Params,
        x: Features,
        edges: Edges,
        edge_data: ArrayLike | None = None,
        *,
        return_weights: Literal[True],
        **options: Any,
    ) -> tuple[Array, AttentionWeights]: ...
    @overload
    def __call__(
        self,
        params: Params,
        x: Features,
        edges: Edges,
        edge_data: ArrayLike | None = None,
        **options: Any,
    ) -> Array: ...
    @overload
    def __call__(self, params: Params, x: GraphsTuple, **options: Any) -> GraphsTuple: ...

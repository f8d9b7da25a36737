"""What the attention layers share: heads, self loops, dropout and the attention weights."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, TypedDict, Unpack, cast, overload

import jax.numpy as jnp
from flax.typing import PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import Features, Nodes, add_bias, project, sum_type
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_optional_edge_features, write_result
from glocal_jax.nn.common.parameters import Params, check_sizes
from glocal_jax.ops.randomness import check_rate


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


def head_widths(
    out_features: int, heads: int, concat: bool, edge_features: int | None
) -> tuple[int, int]:
    """Check the sizes, and give the width of all heads together and that of the result."""
    check_sizes(out_features=out_features, heads=heads)
    if edge_features:
        check_sizes(edge_features=edge_features)
    all_heads = heads * out_features
    return all_heads, all_heads if concat else out_features


def features_for_edge_kernel(
    params: Params, x: Features | GraphsTuple, given: ArrayLike | None, nodes: Nodes, edges: Edges
) -> Float[Array, "edge feature"] | None:
    """Give the edges' features if the layer has an `edge_kernel`."""
    width = params["edge_kernel"].shape[0] if "edge_kernel" in params else 0
    return read_optional_edge_features(x, given, edges, width, sum_type(nodes.dtype))


def adds_loops(self_loops: bool | None, nodes: Nodes, edges: Edges) -> bool:
    """Say whether node i attends to itself. By default it does, if sender i is receiver i."""
    if self_loops is not None:
        return self_loops
    if nodes.bipartite and not edges.is_block:
        raise ValueError(
            "a self loop would join sender i to receiver i, which may be different nodes here: "
            "give the layer self_loops=False between two kinds of node, or self_loops=True if the "
            "receivers are the first of the senders"
        )
    return True


def with_loop_features(
    features: Float[Array, "edge feature"], edges: Edges, backend: ops.Backend
) -> Float[Array, "message feature"]:
    """Append the features of each added loop: the mean of those of its node's other edges."""
    means = ops.collect(edges.without_self_loops(), features, "mean", backend)
    return jnp.concatenate([features, means[: edges.n_loop]])


def with_dropout(operands: ops.Attention, rate: float, key: PRNGKeyArray | None) -> ops.Attention:
    check_rate(rate)
    if key is None or not rate:
        return operands
    return dataclasses.replace(operands, rate=float(rate), seed=ops.seed_from(key))


def join_heads(heads: Float[Array, "node head width"], concat: bool) -> Float[Array, "node out"]:
    n_node, n_head, width = heads.shape
    return heads.reshape(n_node, n_head * width) if concat else heads.mean(axis=1)


def add_residual_and_bias(
    params: Params, out: Array, nodes: Nodes, precision: PrecisionLike
) -> Float[Array, "receiver out"]:
    if "residual_kernel" in params:
        out += project(nodes.receivers, params["residual_kernel"], precision=precision)
    return add_bias(out, params.get("bias"))


def write_with_weights(
    x: Features | GraphsTuple,
    out: Array,
    operands: ops.Attention,
    return_weights: bool,
    backend: ops.Backend,
) -> Any:
    """Give the result in the form of `x` and, if they were asked for, the attention weights."""
    if not return_weights:
        return write_result(x, out)
    return write_result(x, out), AttentionWeights(*ops.attention_weights(operands, backend))


# The rest tells type checkers that `return_weights=True` makes the result a pair.


class CallOptions(TypedDict, total=False):
    """The keywords of an attention module's call, apart from `return_weights`."""

    beta: ArrayLike | None
    key: PRNGKeyArray | None
    deterministic: bool | None


class FunctionOptions(CallOptions, total=False):
    """The further keywords that every attention function takes."""

    backend: ops.Backend
    dtype: DTypeLike | None
    concat: bool
    dropout: float
    precision: PrecisionLike


class AttentionCall(Protocol):
    """An attention module's `__call__`."""

    @overload
    def __call__(
        self,
        x: Features | ArrayOrGraph,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
        *,
        return_weights: Literal[False] = False,
        **options: Unpack[CallOptions],
    ) -> ArrayOrGraph: ...
    @overload
    def __call__(
        self,
        x: Features | ArrayOrGraph,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
        *,
        return_weights: Literal[True],
        **options: Unpack[CallOptions],
    ) -> tuple[ArrayOrGraph, AttentionWeights]: ...
    @overload
    def __call__(
        self,
        x: Features | GraphsTuple,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
        *,
        return_weights: bool,
        **options: Unpack[CallOptions],
    ) -> Any: ...


def typed_as_attention(call: Callable[..., Any]) -> AttentionCall:
    """Give the method unchanged, with the type of `AttentionCall`."""
    return cast(AttentionCall, call)

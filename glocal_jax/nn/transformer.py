"""Scaled dot-product attention over a graph's edges."""

import dataclasses
from typing import Any, Literal, Unpack, overload

import jax
import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import (
    Features,
    Nodes,
    project,
    sum_type,
)
from glocal_jax.nn.common.attention import (
    AttentionWeights,
    FunctionOptions,
    features_for_edge_kernel,
    head_widths,
    join_heads,
    typed_as_attention,
    with_dropout,
    write_with_weights,
)
from glocal_jax.nn.common.graph_io import (
    ArrayOrGraph,
    read_inputs,
)
from glocal_jax.nn.common.modules import ConstructorSignature, DropoutModule, get_params, set_params
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    initialise,
    is_pair,
    linear_layout,
    two_widths,
    unpartitioned,
)


def transformer_layout(
    in_features: InFeatures,
    out_features: int,
    heads: int,
    *,
    use_bias: bool,
    concat: bool,
    edge_features: int | None,
    root_weight: bool,
    gated: bool,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    sender_width, receiver_width = two_widths(in_features)
    all_heads, out_width = head_widths(out_features, heads, concat, edge_features)

    def linear(name: str, inputs: int, outputs: int) -> Layout:
        bias = f"{name}_bias" if use_bias else None
        return linear_layout(f"{name}_kernel", inputs, outputs, kernel_init, bias)

    layout = linear("query", receiver_width, all_heads)
    layout |= linear("key", sender_width, all_heads) | linear("value", sender_width, all_heads)
    if root_weight:
        layout |= linear("root", receiver_width, out_width)
    if root_weight and gated:
        gate_init = None if kernel_init is None else unpartitioned(kernel_init)
        layout |= linear_layout("gate_kernel", 3 * out_width, 1, gate_init)
    if edge_features:
        layout |= linear_layout("edge_kernel", edge_features, all_heads, kernel_init)
    return layout


def init_transformer(
    key: PRNGKeyArray,
    in_features: InFeatures,
    out_features: int,
    heads: int = 1,
    *,
    use_bias: bool = True,
    concat: bool = True,
    edge_features: int | None = None,
    root_weight: bool = True,
    gated: bool = False,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `transformer_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        root_weight: whether to add R x_i.
        gated: whether to mix the sum m and r = R x_i as g r + (1 - g) m instead, where g is the
            sigmoid of `gate_kernel` · [m, r, m - r]. PyG calls this `beta`.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default as PyTorch draws a `Linear`.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_transformer(jax.random.key(0), 5, 8, heads=2)
        >>> params["query_kernel"].shape
        (5, 16)
    """
    layout = transformer_layout(
        in_features,
        out_features,
        heads,
        use_bias=use_bias,
        concat=concat,
        edge_features=edge_features,
        root_weight=root_weight,
        gated=gated,
        kernel_init=kernel_init,
    )
    return initialise(layout, key, param_dtype)


@overload
def transformer_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[False] = False,
    heads: int,
    **options: Unpack[FunctionOptions],
) -> ArrayOrGraph: ...
@overload
def transformer_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[True],
    heads: int,
    **options: Unpack[FunctionOptions],
) -> tuple[ArrayOrGraph, AttentionWeights]: ...
@overload
def transformer_conv(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: bool,
    heads: int,
    **options: Unpack[FunctionOptions],
) -> Any: ...
@on_any_mesh
@jax.named_scope("TransformerConv")
def transformer_conv(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    beta: ArrayLike | None = None,
    key: PRNGKeyArray | None = None,
    deterministic: bool | None = None,
    return_weights: bool = False,
    heads: int,
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    concat: bool = True,
    dropout: float = 0.0,
    precision: PrecisionLike = None,
) -> Any:
    """Multi-head dot-product attention over a graph's edges (Shi et al. 2021).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij (V x_j + W_edge e_ij) + R x_i
        α_ij = softmax_j Q x_i · (K x_j + W_edge e_ij) / sqrt(out_features)

    No self loops are added, and the edge terms are optional. Q, K, V and R are `query_kernel`,
    `key_kernel`, `value_kernel` and `root_kernel`, each with a bias such as `query_bias`. W_edge is
    `edge_kernel`.

    Args:
        params: the parameters by name, as `init_transformer` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        edge_features: [edge, feature], for a layer that was built for them. A graph has them in
            `edges["features"]`.
        beta: refused, since only Glocal has a β. PyG's option of that name is `gated`.
        key: the key for dropout. Without one nothing is dropped.
        deterministic: whether dropout is off, even with a key.
        return_weights: whether to give the attention weights too.
        heads: the number of attention heads, which no parameter's shape tells.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        dropout: the rate of dropout on the attention weights.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        precision: that of the matrix products, as in Flax.

    Returns:
        [receiver, heads * out_features], or [receiver, out_features] without `concat`; for a graph,
        the graph with those features. With `return_weights`, a pair of that and the
        `AttentionWeights`.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_transformer(jax.random.key(0), 5, 8, heads=2)
        >>> F.transformer_conv(params, x, edges, heads=2).shape
        (3, 16)
    """
    if beta is not None:
        raise TypeError("TransformerConv takes no beta; PyG's option of that name is gated=")
    nodes, edges = read_inputs(x, edges, dtype)
    features = features_for_edge_kernel(params, x, edge_features, nodes, edges)
    queries, keys, values = _queries_keys_values(params, nodes, heads, precision)
    logits = ops.edge_dot(edges, keys, queries, backend)
    if features is not None:
        rows, kernel = _edge_rows(features, params["edge_kernel"], heads, precision)
        if kernel is not None:
            queries = jnp.einsum("nhw,fhw->nhf", queries, kernel, precision=precision)
        logits += ops.edge_dot(edges.incidence(), rows, queries, backend)

    bfloat16 = nodes.dtype == jnp.bfloat16
    operands = ops.Attention(values, edges, edge_logits=logits, bfloat16=bfloat16)
    operands = with_dropout(operands, dropout, None if deterministic else key)
    sums = ops.attend(operands, backend)
    if features is not None:
        over_edges = dataclasses.replace(operands, values=rows, edges=edges.incidence())
        from_edges = ops.attend(over_edges, backend)
        if kernel is not None:
            from_edges = jnp.einsum("nhf,fhw->nhw", from_edges, kernel, precision=precision)
        sums += from_edges

    out = _with_root(params, join_heads(sums, concat), nodes.receivers, precision)
    return write_with_weights(x, out.astype(nodes.dtype), operands, return_weights, backend)


def _queries_keys_values(
    params: Params, nodes: Nodes, heads: int, precision: PrecisionLike
) -> tuple[Array, Array, Array]:
    """Give the three projections, each [node, head, width], with the queries already scaled."""
    width = params["query_kernel"].shape[1] // heads

    def by_head(x: Array, kernel: Array, bias: Array | None) -> Array:
        return project(x, kernel, bias, precision=precision).reshape(x.shape[0], heads, width)

    # Scaling the query's weights is less work than scaling each edge's logits.
    scaled = {
        name: jnp.asarray(params[name], sum_type(nodes.dtype)) * width**-0.5
        for name in ("query_kernel", "query_bias")
        if name in params
    }
    queries = by_head(nodes.receivers, scaled["query_kernel"], scaled.get("query_bias"))
    # `key_bias` adds the same to all of a receiver's logits, so the softmax would undo it.
    keys = by_head(nodes.senders, params["key_kernel"], None)
    values = by_head(nodes.senders, params["value_kernel"], params.get("value_bias"))
    return queries, keys, values


def _edge_rows(
    features: Float[Array, "edge feature"], kernel: Array, heads: int, precision: PrecisionLike
) -> tuple[Float[Array, "edge head row"], Float[Array, "feature head width"] | None]:
    """Give each edge its narrowest rows, and the kernel if it is still to be applied.

    Features narrower than a head stay as they are, and W_edge is applied once for each node.
    """
    n_edge, n_feature = features.shape
    width = kernel.shape[1] // heads
    if n_feature >= width:
        return project(features, kernel, precision=precision).reshape(n_edge, heads, width), None
    by_head = jnp.asarray(kernel, sum_type(features.dtype)).reshape(n_feature, heads, width)
    return jnp.broadcast_to(features[:, None], (n_edge, heads, n_feature)), by_head


def _with_root(params: Params, out: Array, x_receiver: Array, precision: PrecisionLike) -> Array:
    """Add R x_i, or mix it in through the gate."""
    if "root_kernel" not in params:
        return out
    root = project(x_receiver, params["root_kernel"], params.get("root_bias"), precision=precision)
    if "gate_kernel" not in params:
        return out + root
    on_out, on_root, on_difference = jnp.split(jnp.asarray(params["gate_kernel"], out.dtype), 3)
    logit = project(out, on_out + on_difference, precision=precision)
    logit += project(root, on_root - on_difference, precision=precision)
    gate = jax.nn.sigmoid(logit)
    return gate * root + (1 - gate) * out


class TransformerConv(DropoutModule):
    """Multi-head dot-product attention over a graph's edges (Shi et al. 2021).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij (V x_j + W_edge e_ij) + R x_i
        α_ij = softmax_j Q x_i · (K x_j + W_edge e_ij) / sqrt(out_features)

    No self loops are added, and the edge terms are optional. Q, K, V and R are `query_kernel`,
    `key_kernel`, `value_kernel` and `root_kernel`, each with a bias such as `query_bias`. W_edge is
    `edge_kernel`.

    Args:
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        dropout: the rate of dropout on the attention weights.
        root_weight: whether to add R x_i.
        gated: whether to mix the sum m and r = R x_i as g r + (1 - g) m instead, where g is the
            sigmoid of `gate_kernel` · [m, r, m - r]. PyG calls this `beta`.
        rngs: the source of the initial weights, and of dropout's keys.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default as PyTorch draws a `Linear`.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.TransformerConv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 16)
    """

    __signature__ = ConstructorSignature()

    query_kernel: nnx.Param[Array]
    query_bias: nnx.Param[Array]
    key_kernel: nnx.Param[Array]
    key_bias: nnx.Param[Array]
    value_kernel: nnx.Param[Array]
    value_bias: nnx.Param[Array]
    root_kernel: nnx.Param[Array]
    root_bias: nnx.Param[Array]
    gate_kernel: nnx.Param[Array]
    edge_kernel: nnx.Param[Array]

    def __init__(
        self,
        in_features: InFeatures,
        out_features: int,
        heads: int = 1,
        *,
        param_dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        use_bias: bool = True,
        concat: bool = True,
        edge_features: int | None = None,
        dropout: float = 0.0,
        root_weight: bool = True,
        gated: bool = False,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
    ) -> None:
        ops.check_backend(backend)
        self.in_features = two_widths(in_features) if is_pair(in_features) else in_features
        self.out_features = out_features
        self.heads = heads
        self.param_dtype = param_dtype
        self.backend = backend
        self.dtype = dtype
        self.use_bias = use_bias
        self.concat = concat
        self.edge_features = edge_features
        self.root_weight = root_weight
        self.gated = gated
        self.precision = precision
        params = init_transformer(
            rngs.params(),
            in_features,
            out_features,
            heads,
            use_bias=use_bias,
            concat=concat,
            edge_features=edge_features,
            root_weight=root_weight,
            gated=gated,
            kernel_init=kernel_init,
            param_dtype=param_dtype,
        )
        set_params(self, params)
        super().__init__(dropout, rngs)

    @typed_as_attention
    def __call__(
        self,
        x: Features | GraphsTuple,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
        *,
        beta: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
        deterministic: bool | None = None,
        return_weights: bool = False,
    ) -> Any:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            edge_features: [edge, feature], for a layer that was built for them. A graph has them in
                `edges["features"]`.
            beta: refused, since only Glocal has a β. PyG's option of that name is `gated`.
            key: the key for dropout. By default the module draws one from its own stream.
            deterministic: whether dropout is off. By default it is after `eval()`.
            return_weights: whether to give the attention weights too.

        Returns:
            [receiver, heads * out_features], or [receiver, out_features] without `concat`; for a
            graph, the graph with those features. With `return_weights`, a pair of that and the
            `AttentionWeights`.
        """
        return transformer_conv(
            get_params(self),
            x,
            edges,
            edge_features,
            beta=beta,
            key=self._dropout_key(key, deterministic),
            return_weights=return_weights,
            heads=self.heads,
            backend=self.backend,
            dtype=self.dtype,
            concat=self.concat,
            dropout=self.dropout,
            precision=self.precision,
        )

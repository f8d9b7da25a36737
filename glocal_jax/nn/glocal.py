"""Glocal attention: GAT with each sender scaled by its global importance β."""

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
    as_beta,
    project,
    sum_type,
)
from glocal_jax.nn.common.attention import (
    AttentionWeights,
    FunctionOptions,
    add_residual_and_bias,
    adds_loops,
    features_for_edge_kernel,
    head_widths,
    join_heads,
    typed_as_attention,
    with_dropout,
    with_loop_features,
    write_with_weights,
)
from glocal_jax.nn.common.graph_io import (
    ArrayOrGraph,
    read_field,
    read_inputs,
)
from glocal_jax.nn.common.modules import ConstructorSignature, DropoutModule, get_params, set_params
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    bias_layout,
    glorot,
    initialise,
    is_pair,
    two_widths,
)


class GlocalOptions(FunctionOptions, total=False):
    """The keywords of `glocal_conv` and `gat_conv`, for their overloads."""

    self_loops: bool | None
    negative_slope: float
    normalise_beta: bool


def glocal_layout(
    in_features: InFeatures,
    out_features: int,
    heads: int,
    *,
    use_bias: bool,
    concat: bool,
    edge_features: int | None,
    residual: bool,
    additive: bool,
    share_weights: bool | None,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    shared = not is_pair(in_features) if share_weights is None else share_weights
    sender_width, receiver_width = two_widths(in_features, shared)
    all_heads, out_width = head_widths(out_features, heads, concat, edge_features)
    kernel_init = kernel_init or glorot
    kernel = kernel_init, (sender_width, all_heads)
    vector = glorot, (heads, out_features)
    layout: Layout = {"kernel": kernel, "sender_attention": vector, "receiver_attention": vector}
    if additive:
        layout["beta_kernel"] = kernel
    layout |= bias_layout(out_width, use_bias)
    if edge_features:
        layout["edge_kernel"] = kernel_init, (edge_features, all_heads)
        layout["edge_attention"] = vector
    if not shared:
        layout["receiver_kernel"] = kernel_init, (receiver_width, all_heads)
    if residual:
        layout["residual_kernel"] = kernel_init, (receiver_width, out_width)
    return layout


def init_glocal(
    key: PRNGKeyArray,
    in_features: InFeatures,
    out_features: int,
    heads: int = 1,
    *,
    use_bias: bool = True,
    concat: bool = True,
    edge_features: int | None = None,
    residual: bool = False,
    additive: bool = False,
    share_weights: bool | None = None,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `glocal_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        residual: whether to add the receiver's own features, through `residual_kernel`.
        additive: whether to use the paper's Eq. 12, which adds Σ_j β_j W_β x_j to plain GAT. W_β is
            `beta_kernel`.
        share_weights: whether W also projects the receivers, or `receiver_kernel` does. By default
            W does, unless `in_features` is a pair.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_glocal(jax.random.key(0), 5, 8, heads=2)
        >>> params["kernel"].shape
        (5, 16)
    """
    layout = glocal_layout(
        in_features,
        out_features,
        heads,
        use_bias=use_bias,
        concat=concat,
        edge_features=edge_features,
        residual=residual,
        additive=additive,
        share_weights=share_weights,
        kernel_init=kernel_init,
    )
    return initialise(layout, key, param_dtype)


init_attention = init_glocal
"""Another name for `init_glocal`, whose parameters serve `gat_conv` too."""


@overload
def glocal_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[False] = False,
    **options: Unpack[GlocalOptions],
) -> ArrayOrGraph: ...
@overload
def glocal_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[True],
    **options: Unpack[GlocalOptions],
) -> tuple[ArrayOrGraph, AttentionWeights]: ...
@overload
def glocal_conv(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: bool,
    **options: Unpack[GlocalOptions],
) -> Any: ...
@on_any_mesh
@jax.named_scope("GlocalConv")
def glocal_conv(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    beta: ArrayLike | None = None,
    key: PRNGKeyArray | None = None,
    deterministic: bool | None = None,
    return_weights: bool = False,
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    concat: bool = True,
    dropout: float = 0.0,
    self_loops: bool | None = None,
    negative_slope: float = 0.2,
    normalise_beta: bool = False,
    precision: PrecisionLike = None,
) -> Any:
    """Graph attention with each sender scaled by its β (Prasad and Kan 2019, Eq. 13).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij β_j W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    β is a global score of each node, such as `graphs.textrank`. It has a gradient, so it can be
    learned. The edge term is optional, and is not in the paper. W is `kernel`, of shape
    [in, heads * out]; each a is `sender_attention`, `receiver_attention` or `edge_attention`, of
    shape [heads, out]; and W_edge is `edge_kernel`.

    Args:
        params: the parameters by name, as `init_glocal` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        edge_features: [edge, feature], for a layer that was built for them. A graph has them in
            `edges["features"]`.
        beta: [sender], a factor on each sender. A graph has it in `nodes["beta"]`.
        key: the key for dropout. Without one nothing is dropped.
        deterministic: whether dropout is off, even with a key.
        return_weights: whether to give the attention weights too.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        dropout: the rate of dropout on the attention weights.
        self_loops: whether each node attends to itself, exactly once. An added loop has the mean
            features of its node's other edges. By default it does; with a pair of inputs you must
            choose, except on a `Sampler`'s blocks.
        negative_slope: that of the LeakyReLU in the logits.
        normalise_beta: whether to rescale the weights that β enters to sum to one at each node.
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
        >>> params = F.init_glocal(jax.random.key(0), 5, 8, heads=2)
        >>> F.glocal_conv(params, x, edges, beta=jnp.array([0.5, 1.0, 1.5])).shape
        (3, 16)
    """
    nodes, edges = read_inputs(x, edges, dtype)
    features = features_for_edge_kernel(params, x, edge_features, nodes, edges)
    beta = as_beta(read_field(x, "nodes", "beta", beta), edges.n_sender, nodes.dtype)
    loops = adds_loops(self_loops, nodes, edges)
    operands = gat_operands(
        params, nodes, edges, features, loops, negative_slope, backend, precision
    )
    operands = with_dropout(operands, dropout, None if deterministic else key)
    heads = attend_with_beta(params, nodes, operands, beta, normalise_beta, backend, precision)
    out = add_residual_and_bias(params, join_heads(heads, concat), nodes, precision)
    return write_with_weights(x, out.astype(nodes.dtype), operands, return_weights, backend)


def gat_operands(
    params: Params,
    nodes: Nodes,
    edges: Edges,
    edge_features: Float[Array, "edge feature"] | None,
    self_loops: bool,
    negative_slope: float,
    backend: ops.Backend,
    precision: PrecisionLike,
) -> ops.Attention:
    """Give the values W x_j and the three terms of the logits, as `ops.attend` takes them."""
    values = project(nodes.senders, params["kernel"], precision=precision)
    values = values.reshape(edges.n_sender, *params["sender_attention"].shape)

    receiver_attention = receiver_logits = edge_logits = None
    if nodes.bipartite or "receiver_kernel" in params:
        kernel = params.get("receiver_kernel", params["kernel"])
        receiver_logits = _logits(nodes.receivers, kernel, params["receiver_attention"], precision)
    else:  # the back end finds the receivers' logits from the values
        receiver_attention = jnp.asarray(params["receiver_attention"], values.dtype)
    if edge_features is not None:
        rows = with_loop_features(edge_features, edges, backend) if self_loops else edge_features
        edge_logits = _logits(rows, params["edge_kernel"], params["edge_attention"], precision)

    return ops.Attention(
        values,
        edges,
        self_loops=self_loops,
        sender_attention=jnp.asarray(params["sender_attention"], values.dtype),
        receiver_attention=receiver_attention,
        receiver_logits=receiver_logits,
        edge_logits=edge_logits,
        slope=float(negative_slope),
        bfloat16=nodes.dtype == jnp.bfloat16,
    )


def _logits(
    rows: Array, kernel: Array, attention: Array, precision: PrecisionLike
) -> Float[Array, "row head"]:
    """Give a · W row for each head. W meets a first, so that no row is projected to full width."""
    wide = sum_type(rows.dtype)
    by_head = jnp.asarray(kernel, wide).reshape(-1, *attention.shape)
    narrow_kernel = jnp.sum(by_head * jnp.asarray(attention, wide)[None], axis=-1)
    return project(rows, narrow_kernel, precision=precision)


def attend_with_beta(
    params: Params,
    nodes: Nodes,
    operands: ops.Attention,
    beta: Float[Array, " sender"] | None,
    normalise_beta: bool,
    backend: ops.Backend,
    precision: PrecisionLike,
) -> Float[Array, "receiver head width"]:
    """Give each head's sum by Eq. 13 or, if there is a `beta_kernel`, by Eq. 12. None is β = 1."""
    if "beta_kernel" not in params:
        operands = dataclasses.replace(operands, beta=beta)
        out = ops.attend(operands, backend)
        return _divide(out, _total_weight(operands, backend)) if normalise_beta else out

    out, edges = ops.attend(operands, backend), operands.messages()
    values = project(nodes.senders, params["beta_kernel"], precision=precision)
    factors = jnp.ones((edges.n_sender, 1), values.dtype) if beta is None else beta[:, None]
    sums = ops.aggregate(edges, values * factors, backend=backend)
    if normalise_beta:
        sums = _divide(sums, ops.aggregate(edges, factors, backend=backend))
    return out + sums.reshape(out.shape)


def _divide(sums: Array, totals: Array) -> Array:
    return sums / jnp.where(totals == 0, 1, totals)


def _total_weight(operands: ops.Attention, backend: ops.Backend) -> Float[Array, "receiver head 1"]:
    """Sum α times β at each node, by attending to a 1 that travels beside the sender's logit."""
    as_sender, as_receiver = operands.node_logits()
    pick_logit = jnp.tile(jnp.array([[1, 0]], as_sender.dtype), (as_sender.shape[1], 1))
    of_ones = dataclasses.replace(
        operands,
        values=jnp.stack([as_sender, jnp.ones_like(as_sender)], axis=-1),
        sender_attention=pick_logit,
        receiver_attention=None,
        receiver_logits=as_receiver,
        rate=0.0,
        bfloat16=False,
    )
    return ops.attend(of_ones, backend)[..., 1:]


class GlocalConv(DropoutModule):
    """Graph attention with each sender scaled by its β (Prasad and Kan 2019, Eq. 13).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij β_j W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    β is a global score of each node, such as `graphs.textrank`. It has a gradient, so it can be
    learned. The edge term is optional, and is not in the paper. W is `kernel`, of shape
    [in, heads * out]; each a is `sender_attention`, `receiver_attention` or `edge_attention`, of
    shape [heads, out]; and W_edge is `edge_kernel`.

    Args:
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        dropout: the rate of dropout on the attention weights.
        self_loops: whether each node attends to itself, exactly once. An added loop has the mean
            features of its node's other edges. By default it does; with a pair of inputs you must
            choose, except on a `Sampler`'s blocks.
        negative_slope: that of the LeakyReLU in the logits.
        residual: whether to add the receiver's own features, through `residual_kernel`.
        additive: whether to use the paper's Eq. 12, which adds Σ_j β_j W_β x_j to plain GAT. W_β is
            `beta_kernel`.
        normalise_beta: whether to rescale the weights that β enters to sum to one at each node.
        share_weights: whether W also projects the receivers, or `receiver_kernel` does. By default
            W does, unless `in_features` is a pair.
        rngs: the source of the initial weights, and of dropout's keys.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.GlocalConv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges, beta=jnp.array([0.5, 1.0, 1.5])).shape
        (3, 16)
    """

    __signature__ = ConstructorSignature()

    kernel: nnx.Param[Array]
    sender_attention: nnx.Param[Array]
    receiver_attention: nnx.Param[Array]
    bias: nnx.Param[Array]
    beta_kernel: nnx.Param[Array]
    edge_kernel: nnx.Param[Array]
    edge_attention: nnx.Param[Array]
    receiver_kernel: nnx.Param[Array]
    residual_kernel: nnx.Param[Array]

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
        self_loops: bool | None = None,
        negative_slope: float = 0.2,
        residual: bool = False,
        additive: bool = False,
        normalise_beta: bool = False,
        share_weights: bool | None = None,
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
        self.self_loops = self_loops
        self.negative_slope = negative_slope
        self.residual = residual
        self.additive = additive
        self.normalise_beta = normalise_beta
        self.share_weights = share_weights
        self.precision = precision
        params = init_glocal(
            rngs.params(),
            in_features,
            out_features,
            heads,
            use_bias=use_bias,
            concat=concat,
            edge_features=edge_features,
            residual=residual,
            additive=additive,
            share_weights=share_weights,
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
            beta: [sender], a factor on each sender. A graph has it in `nodes["beta"]`.
            key: the key for dropout. By default the module draws one from its own stream.
            deterministic: whether dropout is off. By default it is after `eval()`.
            return_weights: whether to give the attention weights too.

        Returns:
            [receiver, heads * out_features], or [receiver, out_features] without `concat`; for a
            graph, the graph with those features. With `return_weights`, a pair of that and the
            `AttentionWeights`.
        """
        return glocal_conv(
            get_params(self),
            x,
            edges,
            edge_features,
            beta=beta,
            key=self._dropout_key(key, deterministic),
            return_weights=return_weights,
            backend=self.backend,
            dtype=self.dtype,
            concat=self.concat,
            dropout=self.dropout,
            self_loops=self.self_loops,
            negative_slope=self.negative_slope,
            normalise_beta=self.normalise_beta,
            precision=self.precision,
        )

"""GATv2: attention whose ranking of the senders depends on the receiver."""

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
from glocal_jax.nn.common.arrays import Features, Nodes, as_beta, project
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
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_field, read_inputs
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


class _Options(FunctionOptions, total=False):
    """The keywords of `gatv2_conv`, for its overloads."""

    self_loops: bool | None
    negative_slope: float
    use_beta: bool


def gatv2_layout(
    in_features: InFeatures,
    out_features: int,
    heads: int,
    *,
    use_bias: bool,
    concat: bool,
    edge_features: int | None,
    residual: bool,
    share_weights: bool,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    sender_width, receiver_width = two_widths(in_features, share_weights)
    all_heads, out_width = head_widths(out_features, heads, concat, edge_features)
    kernel_init = kernel_init or glorot
    layout: Layout = {"attention": (glorot, (heads, out_features))}
    layout["sender_kernel"] = kernel_init, (sender_width, all_heads)
    layout |= bias_layout(all_heads, use_bias, "sender_bias")
    if not share_weights:
        layout["receiver_kernel"] = kernel_init, (receiver_width, all_heads)
        layout |= bias_layout(all_heads, use_bias, "receiver_bias")
    layout |= bias_layout(out_width, use_bias)
    if edge_features:
        layout["edge_kernel"] = kernel_init, (edge_features, all_heads)
    if residual:
        layout["residual_kernel"] = kernel_init, (receiver_width, out_width)
    return layout


def init_gatv2(
    key: PRNGKeyArray,
    in_features: InFeatures,
    out_features: int,
    heads: int = 1,
    *,
    use_bias: bool = True,
    concat: bool = True,
    edge_features: int | None = None,
    residual: bool = False,
    share_weights: bool = False,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `gatv2_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        residual: whether to add the receiver's own features, through `residual_kernel`.
        share_weights: whether the sender's kernel and bias serve the receiver too.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_gatv2(jax.random.key(0), 5, 8, heads=2)
        >>> params["attention"].shape
        (2, 8)
    """
    layout = gatv2_layout(
        in_features,
        out_features,
        heads,
        use_bias=use_bias,
        concat=concat,
        edge_features=edge_features,
        residual=residual,
        share_weights=share_weights,
        kernel_init=kernel_init,
    )
    return initialise(layout, key, param_dtype)


@overload
def gatv2_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[False] = False,
    **options: Unpack[_Options],
) -> ArrayOrGraph: ...
@overload
def gatv2_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[True],
    **options: Unpack[_Options],
) -> tuple[ArrayOrGraph, AttentionWeights]: ...
@overload
def gatv2_conv(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: bool,
    **options: Unpack[_Options],
) -> Any: ...
@on_any_mesh
@jax.named_scope("GATv2Conv")
def gatv2_conv(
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
    use_beta: bool = False,
    precision: PrecisionLike = None,
) -> Any:
    """Attention whose ranking of the senders depends on the receiver (Brody et al. 2022).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij s_j + bias
        α_ij = softmax_j a · LeakyReLU(s_j + r_i + W_edge e_ij)
        s_j = W_sender x_j + b_sender,    r_i = W_receiver x_i + b_receiver

    The biases and the optional edge term are PyG's. The parameters are `sender_kernel` and
    `receiver_kernel`, of shape [in, heads * out], `sender_bias`, `receiver_bias`, `attention`, of
    shape [heads, out], `edge_kernel` and `bias`.

    Args:
        params: the parameters by name, as `init_gatv2` gives them.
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
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call always
            does.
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
        >>> params = F.init_gatv2(jax.random.key(0), 5, 8, heads=2)
        >>> F.gatv2_conv(params, x, edges).shape
        (3, 16)
    """
    nodes, edges = read_inputs(x, edges, dtype)
    features = features_for_edge_kernel(params, x, edge_features, nodes, edges)
    factors = None
    if use_beta or beta is not None:
        factors = as_beta(read_field(x, "nodes", "beta", beta), edges.n_sender, nodes.dtype)
    loops = adds_loops(self_loops, nodes, edges)

    terms = _terms(params, nodes, edges, features, loops, negative_slope, backend, precision)
    operands = ops.Attention(
        terms.at_sender.reshape(edges.n_sender, *terms.attention.shape),
        edges,
        self_loops=loops,
        edge_logits=ops.gatv2_logits(terms, backend),
        beta=factors,
        bfloat16=nodes.dtype == jnp.bfloat16,
    )
    operands = with_dropout(operands, dropout, None if deterministic else key)
    heads = ops.attend(operands, backend)
    out = add_residual_and_bias(params, join_heads(heads, concat), nodes, precision)
    return write_with_weights(x, out.astype(nodes.dtype), operands, return_weights, backend)


def _terms(
    params: Params,
    nodes: Nodes,
    edges: Edges,
    edge_features: Float[Array, "edge feature"] | None,
    self_loops: bool,
    negative_slope: float,
    backend: ops.Backend,
    precision: PrecisionLike,
) -> ops.GATv2:
    """Give s, r, a and the edge term, as `ops.gatv2_logits` takes them."""

    def linear(x: Array, side: str) -> Array:
        return project(x, params[f"{side}_kernel"], params.get(f"{side}_bias"), precision=precision)

    at_sender = linear(nodes.senders, "sender")
    if "receiver_kernel" in params:
        at_receiver = linear(nodes.receivers, "receiver")
    else:
        at_receiver = linear(nodes.receivers, "sender") if nodes.bipartite else at_sender

    wide, all_heads = at_sender.dtype, at_sender.shape[1]
    if edge_features is None:
        n_message = edges.n_edge + (edges.n_loop if self_loops else 0)
        rows, kernel = jnp.zeros((n_message, 0), wide), jnp.zeros((0, all_heads), wide)
    else:
        rows = with_loop_features(edge_features, edges, backend) if self_loops else edge_features
        kernel = jnp.asarray(params["edge_kernel"], wide)
    return ops.GATv2(
        at_sender,
        at_receiver,
        jnp.asarray(params["attention"], wide),
        rows,
        kernel,
        edges,
        self_loops=self_loops,
        slope=float(negative_slope),
        precision=precision,
    )


class GATv2Conv(DropoutModule):
    """Attention whose ranking of the senders depends on the receiver (Brody et al. 2022).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij s_j + bias
        α_ij = softmax_j a · LeakyReLU(s_j + r_i + W_edge e_ij)
        s_j = W_sender x_j + b_sender,    r_i = W_receiver x_i + b_receiver

    The biases and the optional edge term are PyG's. The parameters are `sender_kernel` and
    `receiver_kernel`, of shape [in, heads * out], `sender_bias`, `receiver_bias`, `attention`, of
    shape [heads, out], `edge_kernel` and `bias`.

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
        share_weights: whether the sender's kernel and bias serve the receiver too.
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call always
            does.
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
        >>> layer = nn.GATv2Conv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 16)
    """

    __signature__ = ConstructorSignature()

    attention: nnx.Param[Array]
    sender_kernel: nnx.Param[Array]
    sender_bias: nnx.Param[Array]
    receiver_kernel: nnx.Param[Array]
    receiver_bias: nnx.Param[Array]
    bias: nnx.Param[Array]
    edge_kernel: nnx.Param[Array]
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
        share_weights: bool = False,
        use_beta: bool = False,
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
        self.share_weights = share_weights
        self.use_beta = use_beta
        self.precision = precision
        params = init_gatv2(
            rngs.params(),
            in_features,
            out_features,
            heads,
            use_bias=use_bias,
            concat=concat,
            edge_features=edge_features,
            residual=residual,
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
        return gatv2_conv(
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
            use_beta=self.use_beta,
            precision=self.precision,
        )

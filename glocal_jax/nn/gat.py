"""Graph attention: Glocal attention with β = 1."""

from typing import Any, Literal, Unpack, overload

import jax
import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import Features
from glocal_jax.nn.common.attention import (
    AttentionWeights,
    add_residual_and_bias,
    adds_loops,
    features_for_edge_kernel,
    join_heads,
    typed_as_attention,
    with_dropout,
    write_with_weights,
)
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_inputs
from glocal_jax.nn.common.modules import ConstructorSignature, DropoutModule, get_params, set_params
from glocal_jax.nn.common.parameters import InFeatures, Params, initialise, is_pair, two_widths
from glocal_jax.nn.glocal import GlocalOptions, attend_with_beta, gat_operands, glocal_layout


def init_gat(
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
    """Make the parameters of `gat_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        residual: whether to add the receiver's own features, through `residual_kernel`.
        additive: whether to add a plain sum over the neighbours, through `beta_kernel`.
        share_weights: whether W also projects the receivers, or `receiver_kernel` does. By default
            W does, unless `in_features` is a pair.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_gat(jax.random.key(0), 5, 8, heads=2)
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


@overload
def gat_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[False] = False,
    **options: Unpack[GlocalOptions],
) -> ArrayOrGraph: ...
@overload
def gat_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: Literal[True],
    **options: Unpack[GlocalOptions],
) -> tuple[ArrayOrGraph, AttentionWeights]: ...
@overload
def gat_conv(
    params: Params,
    x: Features | GraphsTuple,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    return_weights: bool,
    **options: Unpack[GlocalOptions],
) -> Any: ...
@on_any_mesh
@jax.named_scope("GATConv")
def gat_conv(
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
    """Multi-head graph attention (Veličković et al. 2018).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    It is Glocal attention with β = 1, and has the same parameters and options. The edge term is
    optional. W is `kernel`, of shape [in, heads * out]; each a is `sender_attention`,
    `receiver_attention` or `edge_attention`, of shape [heads, out]; and W_edge is `edge_kernel`.

    Args:
        params: the parameters by name, as `init_gat` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        edge_features: [edge, feature], for a layer that was built for them. A graph has them in
            `edges["features"]`.
        beta: refused, since only Glocal has a β.
        key: the key for dropout. Without one nothing is dropped.
        deterministic: whether dropout is off, even with a key.
        return_weights: whether to give the attention weights too.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        dropout: the rate of dropout on the attention weights.
        self_loops: whether each node attends to itself, exactly once. An added loop has the mean
            features of its node's other edges. By default it does; with a pair of inputs you must
            choose, except on a `Sampler`'s blocks.
        negative_slope: that of the LeakyReLU in the logits.
        normalise_beta: whether the sum that `additive` adds is a mean.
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
        >>> params = F.init_gat(jax.random.key(0), 5, 8, heads=2)
        >>> F.gat_conv(params, x, edges).shape
        (3, 16)
    """
    if beta is not None:
        raise TypeError("GATConv takes no beta; use GlocalConv")
    nodes, edges = read_inputs(x, edges, dtype)
    features = features_for_edge_kernel(params, x, edge_features, nodes, edges)
    loops = adds_loops(self_loops, nodes, edges)
    operands = gat_operands(
        params, nodes, edges, features, loops, negative_slope, backend, precision
    )
    operands = with_dropout(operands, dropout, None if deterministic else key)
    heads = attend_with_beta(params, nodes, operands, None, normalise_beta, backend, precision)
    out = add_residual_and_bias(params, join_heads(heads, concat), nodes, precision)
    return write_with_weights(x, out.astype(nodes.dtype), operands, return_weights, backend)


class GATConv(DropoutModule):
    """Multi-head graph attention (Veličković et al. 2018).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    It is Glocal attention with β = 1, and has the same parameters and options. The edge term is
    optional. W is `kernel`, of shape [in, heads * out]; each a is `sender_attention`,
    `receiver_attention` or `edge_attention`, of shape [heads, out]; and W_edge is `edge_kernel`.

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
        additive: whether to add a plain sum over the neighbours, through `beta_kernel`.
        normalise_beta: whether the sum that `additive` adds is a mean.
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
        >>> layer = nn.GATConv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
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
        params = init_gat(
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
            beta: refused, since only Glocal has a β.
            key: the key for dropout. By default the module draws one from its own stream.
            deterministic: whether dropout is off. By default it is after `eval()`.
            return_weights: whether to give the attention weights too.

        Returns:
            [receiver, heads * out_features], or [receiver, out_features] without `concat`; for a
            graph, the graph with those features. With `return_weights`, a pair of that and the
            `AttentionWeights`.
        """
        return gat_conv(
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

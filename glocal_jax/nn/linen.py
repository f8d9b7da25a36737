"""The graph layers as Flax Linen modules, with the NNX modules' options and parameter names.

The input's width is inferred. Attention dropout draws on the "dropout" stream, unless the call has
a `key` or is `deterministic`.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any

import jax.numpy as jnp
from flax import linen
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.cheb import cheb_conv, cheb_layout
from glocal_jax.nn.common.arrays import Features, as_matrix, as_nodes
from glocal_jax.nn.common.attention import typed_as_attention
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_features, read_field
from glocal_jax.nn.common.parameters import InFeatures, Layout, Params, Reduction
from glocal_jax.nn.gat import gat_conv
from glocal_jax.nn.gatv2 import gatv2_conv, gatv2_layout
from glocal_jax.nn.gcn import gcn_conv, gcn_layout
from glocal_jax.nn.gin import gin_conv, gin_layout
from glocal_jax.nn.gine import gine_conv, gine_layout
from glocal_jax.nn.glocal import glocal_conv, glocal_layout
from glocal_jax.nn.graph_norm import graph_norm, graph_norm_layout
from glocal_jax.nn.interaction import interaction_layout, interaction_network
from glocal_jax.nn.sage import sage_conv, sage_layout
from glocal_jax.nn.transformer import transformer_conv, transformer_layout

__all__ = [
    "ChebConv",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GlocalConv",
    "GraphNorm",
    "InteractionNetwork",
    "SAGEConv",
    "TransformerConv",
]


def _widths(x: Features | GraphsTuple) -> InFeatures:
    """Give the input's width, or the senders' and the receivers' if they differ."""
    return as_nodes(read_features(x)).in_features


def _width(x: ArrayLike | GraphsTuple) -> int:
    """Give the input's width, for a layer that takes no pair."""
    return as_matrix(read_features(x)).shape[1]


def _declare(module: Any, layout: Layout) -> Params:
    """Give the module's parameters, which Linen draws at the first call."""
    return {name: module.param(name, *entry, module.param_dtype) for name, entry in layout.items()}


def _dropout_key(
    module: Any, key: PRNGKeyArray | None, deterministic: bool | None
) -> PRNGKeyArray | None:
    """Give this call's key, or None for no dropout."""
    if deterministic or not module.dropout:
        return None
    return module.make_rng("dropout") if key is None else key


class ChebConv(linen.Module):
    """A Chebyshev filter, which reaches several hops in one layer (Defferrard et al. 2016).

    With L the normalised Laplacian of the weighted graph without its loops:

        out = Σ_k T_k(2 L / λ_max - I) X W_k + bias,    for k below `order`

    Args:
        out_features: the width of the result.
        order: the number of terms. The filter reaches `order - 1` hops.
        use_bias: whether to add a learned bias.
        lambda_max: L's largest eigenvalue, where neither the call nor the graph gives one.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform for each term.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.ChebConv(8, order=3)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """

    out_features: int
    order: int = 2
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    lambda_max: float = 2.0
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @linen.compact
    def __call__(
        self,
        x: ArrayLike | ArrayOrGraph,
        edges: Edges | None = None,
        weights: ArrayLike | None = None,
        *,
        lambda_max: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer. `functional.cheb_conv` describes the arguments."""
        layout = cheb_layout(
            _width(x),
            self.out_features,
            self.order,
            use_bias=self.use_bias,
            kernel_init=self.kernel_init,
        )
        lambda_max = read_field(x, "globals", "lambda_max", lambda_max)
        return cheb_conv(
            _declare(self, layout),
            x,
            edges,
            weights,
            lambda_max=self.lambda_max if lambda_max is None else lambda_max,
            backend=self.backend,
            dtype=self.dtype,
            precision=self.precision,
        )


class GATConv(linen.Module):
    """Multi-head graph attention (Veličković et al. 2018).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    Args:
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
            W does, unless the senders' width differs from the receivers'.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GATConv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 16)
    """

    out_features: int
    heads: int = 1
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    concat: bool = True
    edge_features: int | None = None
    dropout: float = 0.0
    self_loops: bool | None = None
    negative_slope: float = 0.2
    residual: bool = False
    additive: bool = False
    normalise_beta: bool = False
    share_weights: bool | None = None
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @typed_as_attention
    @linen.compact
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
        """Apply the layer. `functional.gat_conv` describes the arguments."""
        layout = glocal_layout(
            _widths(x),
            self.out_features,
            self.heads,
            use_bias=self.use_bias,
            concat=self.concat,
            edge_features=self.edge_features,
            residual=self.residual,
            additive=self.additive,
            share_weights=self.share_weights,
            kernel_init=self.kernel_init,
        )
        return gat_conv(
            _declare(self, layout),
            x,
            edges,
            edge_features,
            beta=beta,
            key=_dropout_key(self, key, deterministic),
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


class GATv2Conv(linen.Module):
    """Attention whose ranking of the senders depends on the receiver (Brody et al. 2022).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij s_j + bias
        α_ij = softmax_j a · LeakyReLU(s_j + r_i + W_edge e_ij)
        s_j = W_sender x_j + b_sender,    r_i = W_receiver x_i + b_receiver

    Args:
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
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GATv2Conv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 16)
    """

    out_features: int
    heads: int = 1
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    concat: bool = True
    edge_features: int | None = None
    dropout: float = 0.0
    self_loops: bool | None = None
    negative_slope: float = 0.2
    residual: bool = False
    share_weights: bool = False
    use_beta: bool = False
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @typed_as_attention
    @linen.compact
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
        """Apply the layer. `functional.gatv2_conv` describes the arguments."""
        layout = gatv2_layout(
            _widths(x),
            self.out_features,
            self.heads,
            use_bias=self.use_bias,
            concat=self.concat,
            edge_features=self.edge_features,
            residual=self.residual,
            share_weights=self.share_weights,
            kernel_init=self.kernel_init,
        )
        return gatv2_conv(
            _declare(self, layout),
            x,
            edges,
            edge_features,
            beta=beta,
            key=_dropout_key(self, key, deterministic),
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


class GCNConv(linen.Module):
    """Graph convolution (Kipf and Welling 2017).

    With the edges' weights in A, and the degrees of A + I in D:

        out = D^-1/2 (A + I) D^-1/2 X W + bias

    Args:
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call always
            does.
        self_loops: whether each node has exactly one loop; by default it has if `normalize` is on.
            The loop weighs 1, or as much as the node's last loop in the input, as in PyG.
        normalize: whether to divide by the degrees. Without it the layer is A X W + bias.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GCNConv(8)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """

    out_features: int
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    use_beta: bool = False
    self_loops: bool | None = None
    normalize: bool = True
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @linen.compact
    def __call__(
        self,
        x: ArrayLike | ArrayOrGraph,
        edges: Edges | None = None,
        weights: ArrayLike | None = None,
        *,
        beta: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer. `functional.gcn_conv` describes the arguments."""
        layout = gcn_layout(
            _width(x), self.out_features, use_bias=self.use_bias, kernel_init=self.kernel_init
        )
        return gcn_conv(
            _declare(self, layout),
            x,
            edges,
            weights,
            beta=beta,
            backend=self.backend,
            dtype=self.dtype,
            use_beta=self.use_beta,
            self_loops=self.self_loops,
            normalize=self.normalize,
            precision=self.precision,
        )


class GINConv(linen.Module):
    """The graph isomorphism network: a sum over neighbours, through an MLP (Xu et al. 2019).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j x_j)

    Args:
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from flax.linen import Dense
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GINConv(Dense(5))
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 5)
    """

    mlp: Callable[..., Array]
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    eps: float = 0.0
    train_eps: bool = False
    aggregate: Reduction = "sum"

    @linen.compact
    def __call__(
        self,
        x: Features | ArrayOrGraph,
        edges: Edges | None = None,
        *,
        mask: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer. `functional.gin_conv` describes the arguments."""
        layout = gin_layout(eps=self.eps, train_eps=self.train_eps)
        return gin_conv(
            _declare(self, layout),
            x,
            edges,
            mask=mask,
            mlp=self.mlp,
            backend=self.backend,
            dtype=self.dtype,
            eps=self.eps,
            aggregate=self.aggregate,
        )


class GINEConv(linen.Module):
    """The graph isomorphism network with edge features (Hu et al. 2020).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j ReLU(x_j + e_ij))

    Args:
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        edge_features: the width of the edges' features, if `edge_kernel` and `edge_bias` are to
            project them to the nodes' width. By default they must have that width already.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws `edge_kernel`, as in Flax; by default as PyTorch draws a `Linear`.
        precision: that of the product with `edge_kernel`, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from flax.linen import Dense
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GINEConv(Dense(5), edge_features=2)
        >>> variables = layer.init(jax.random.key(0), x, edges, jnp.ones((3, 2)))
        >>> layer.apply(variables, x, edges, jnp.ones((3, 2))).shape
        (3, 5)
    """

    mlp: Callable[..., Array]
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    eps: float = 0.0
    train_eps: bool = False
    aggregate: Reduction = "sum"
    edge_features: int | None = None
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @linen.compact
    def __call__(
        self,
        x: Features | ArrayOrGraph,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer. `functional.gine_conv` describes the arguments."""
        layout = gine_layout(
            _widths(x),
            eps=self.eps,
            train_eps=self.train_eps,
            edge_features=self.edge_features,
            kernel_init=self.kernel_init,
        )
        return gine_conv(
            _declare(self, layout),
            x,
            edges,
            edge_features,
            mask=mask,
            mlp=self.mlp,
            backend=self.backend,
            dtype=self.dtype,
            eps=self.eps,
            aggregate=self.aggregate,
            precision=self.precision,
        )


class GlocalConv(linen.Module):
    """Graph attention with each sender scaled by its β (Prasad and Kan 2019, Eq. 13).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij β_j W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    Args:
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
            W does, unless the senders' width differs from the receivers'.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GlocalConv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges, beta=jnp.array([0.5, 1.0, 1.5]))
        >>> layer.apply(variables, x, edges, beta=jnp.array([0.5, 1.0, 1.5])).shape
        (3, 16)
    """

    out_features: int
    heads: int = 1
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    concat: bool = True
    edge_features: int | None = None
    dropout: float = 0.0
    self_loops: bool | None = None
    negative_slope: float = 0.2
    residual: bool = False
    additive: bool = False
    normalise_beta: bool = False
    share_weights: bool | None = None
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @typed_as_attention
    @linen.compact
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
        """Apply the layer. `functional.glocal_conv` describes the arguments."""
        layout = glocal_layout(
            _widths(x),
            self.out_features,
            self.heads,
            use_bias=self.use_bias,
            concat=self.concat,
            edge_features=self.edge_features,
            residual=self.residual,
            additive=self.additive,
            share_weights=self.share_weights,
            kernel_init=self.kernel_init,
        )
        return glocal_conv(
            _declare(self, layout),
            x,
            edges,
            edge_features,
            beta=beta,
            key=_dropout_key(self, key, deterministic),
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


class GraphNorm(linen.Module):
    """Normalise each feature over each graph's own nodes (Cai et al. 2021).

    For each feature, with means over the nodes of i's own graph:

        c_i = x_i - mean_scale · mean(x)
        out_i = scale · c_i / sqrt(mean(c²) + ε) + bias

    Args:
        epsilon: the ε that keeps the divisor above 0.
        param_dtype: the parameters' type.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.GraphNorm()
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 5)
    """

    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    epsilon: float = 1e-5

    @linen.compact
    def __call__(
        self,
        x: ArrayLike | ArrayOrGraph,
        edges: Edges | None = None,
        *,
        n_node: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer. `functional.graph_norm` describes the arguments."""
        layout = graph_norm_layout(_width(x))
        return graph_norm(_declare(self, layout), x, edges, n_node=n_node, epsilon=self.epsilon)


class InteractionNetwork(linen.Module):
    """The interaction network, as jraph's with two MLPs (Battaglia et al. 2016).

    Over the edges from j to i, with square brackets joining features:

        m_ij = edge_mlp([e_ij, x_j, x_i])
        out_i = node_mlp([x_i, Σ_j m_ij])

    Args:
        out_features: the width of the result.
        hidden_features: the width of each MLP's hidden layer; by default `out_features`.
        edge_features: the width of the edges' features, if the layer is to use them.
        update_edges: whether to give the messages too, as the edges' new features.
        message_features: the width of a message m; by default `hidden_features`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default LeCun normal.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.InteractionNetwork(8, hidden_features=16)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """

    out_features: int
    hidden_features: int | None = None
    _: KW_ONLY
    edge_features: int | None = None
    update_edges: bool = False
    message_features: int | None = None
    aggregate: Reduction = "sum"
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    param_dtype: DTypeLike = jnp.float32
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @linen.compact
    def __call__(
        self,
        x: Features | GraphsTuple,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Any:
        """Apply the layer. `functional.interaction_network` describes the arguments."""
        layout = interaction_layout(
            _widths(x),
            self.out_features,
            self.hidden_features,
            edge_features=self.edge_features,
            message_features=self.message_features,
            kernel_init=self.kernel_init,
        )
        return interaction_network(
            _declare(self, layout),
            x,
            edges,
            edge_features,
            update_edges=self.update_edges,
            aggregate=self.aggregate,
            backend=self.backend,
            dtype=self.dtype,
            precision=self.precision,
        )


class SAGEConv(linen.Module):
    """GraphSAGE (Hamilton, Ying and Leskovec 2017).

    Over the edges from j to i:

        out_i = W_neighbour mean_j(x_j) + W_root x_i + bias

    Args:
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
        aggregate: how the neighbours are combined: "mean", "sum" or "max".
        root_weight: whether to add W_root x_i.
        normalize: whether to scale each row of the result to length 1.
        project: whether each x_j first passes through `project_kernel`, `project_bias` and a ReLU,
            as in the paper's pooling aggregator.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default as PyTorch draws a `Linear`.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.SAGEConv(8)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """

    out_features: int
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    aggregate: Reduction = "mean"
    root_weight: bool = True
    normalize: bool = False
    project: bool = False
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @linen.compact
    def __call__(self, x: Features | ArrayOrGraph, edges: Edges | None = None) -> ArrayOrGraph:
        """Apply the layer. `functional.sage_conv` describes the arguments."""
        layout = sage_layout(
            _widths(x),
            self.out_features,
            use_bias=self.use_bias,
            root_weight=self.root_weight,
            project=self.project,
            kernel_init=self.kernel_init,
        )
        return sage_conv(
            _declare(self, layout),
            x,
            edges,
            backend=self.backend,
            dtype=self.dtype,
            aggregate=self.aggregate,
            normalize=self.normalize,
            precision=self.precision,
        )


class TransformerConv(linen.Module):
    """Multi-head dot-product attention over a graph's edges (Shi et al. 2021).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij (V x_j + W_edge e_ij) + R x_i
        α_ij = softmax_j Q x_i · (K x_j + W_edge e_ij) / sqrt(out_features)

    Args:
        out_features: the width of one head.
        heads: the number of attention heads.
        use_bias: whether to add a learned bias.
        concat: whether the heads are joined, to a width of `heads * out_features`, or averaged.
        edge_features: the width of the edges' features, if the layer is to use them.
        dropout: the rate of dropout on the attention weights.
        root_weight: whether to add R x_i.
        gated: whether to mix the sum m and r = R x_i as g r + (1 - g) m instead, where g is the
            sigmoid of `gate_kernel` · [m, r, m - r]. PyG calls this `beta`.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default as PyTorch draws a `Linear`.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import linen
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = linen.TransformerConv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 16)
    """

    out_features: int
    heads: int = 1
    _: KW_ONLY
    param_dtype: DTypeLike = jnp.float32
    backend: ops.Backend = "auto"
    dtype: DTypeLike | None = None
    use_bias: bool = True
    concat: bool = True
    edge_features: int | None = None
    dropout: float = 0.0
    root_weight: bool = True
    gated: bool = False
    kernel_init: Initializer | None = None
    precision: PrecisionLike = None

    @typed_as_attention
    @linen.compact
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
        """Apply the layer. `functional.transformer_conv` describes the arguments."""
        layout = transformer_layout(
            _widths(x),
            self.out_features,
            self.heads,
            use_bias=self.use_bias,
            concat=self.concat,
            edge_features=self.edge_features,
            root_weight=self.root_weight,
            gated=self.gated,
            kernel_init=self.kernel_init,
        )
        return transformer_conv(
            _declare(self, layout),
            x,
            edges,
            edge_features,
            beta=beta,
            key=_dropout_key(self, key, deterministic),
            return_weights=return_weights,
            heads=self.heads,
            backend=self.backend,
            dtype=self.dtype,
            concat=self.concat,
            dropout=self.dropout,
            precision=self.precision,
        )

"""GINE: the graph isomorphism network with edge features."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common import degrees
from glocal_jax.nn.common.arrays import Features, check_width, project, sum_type, zero_absent
from glocal_jax.nn.common.batch_norm import apply_mlp, mask_finder
from glocal_jax.nn.common.graph_io import (
    ArrayOrGraph,
    read_edge_features,
    read_inputs,
    write_result,
)
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    Reduction,
    check_reduction,
    check_sizes,
    initialise,
    linear_layout,
    two_widths,
)
from glocal_jax.nn.gin import add_own_features, gin_layout


def gine_layout(
    in_features: InFeatures,
    *,
    eps: float,
    train_eps: bool,
    edge_features: int | None,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    layout = gin_layout(eps=eps, train_eps=train_eps)
    if edge_features:
        check_sizes(edge_features=edge_features)
        width, _ = two_widths(in_features)
        layout |= linear_layout("edge_kernel", edge_features, width, kernel_init, "edge_bias")
    return layout


def init_gine(
    key: PRNGKeyArray,
    in_features: InFeatures,
    *,
    eps: float = 0.0,
    train_eps: bool = False,
    edge_features: int | None = None,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `gine_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the nodes' width.
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        edge_features: the width of the edges' features, if `edge_kernel` and `edge_bias` are to
            project them to the nodes' width. By default they must have that width already.
        param_dtype: the parameters' type.
        kernel_init: draws `edge_kernel`, as in Flax; by default as PyTorch draws a `Linear`.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_gine(jax.random.key(0), 5, edge_features=2)
        >>> params["edge_kernel"].shape
        (2, 5)
    """
    layout = gine_layout(
        in_features,
        eps=eps,
        train_eps=train_eps,
        edge_features=edge_features,
        kernel_init=kernel_init,
    )
    return initialise(layout, key, param_dtype)


def gine_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    edge_features: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    mlp: Callable[..., Array],
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    eps: float = 0.0,
    aggregate: Reduction = "sum",
    precision: PrecisionLike = None,
) -> ArrayOrGraph:
    """The graph isomorphism network with edge features (Hu et al. 2020).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j ReLU(x_j + e_ij))

    No self loops are added.

    Args:
        params: the parameters by name, as `init_gine` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        edge_features: [edge, feature]. A graph has them in `edges["features"]`.
        mask: [receiver], which nodes are real and not padding, or True for all. It goes to each
            BatchNorm in the MLP, and to an MLP that has an argument `mask`. A BatchNorm in training
            needs it, unless `x` is a GraphsTuple or the edges are `Edges.of` one graph.
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        precision: that of the product with `edge_kernel`, as in Flax.

    Returns:
        The MLP's result, with a row for each receiver; for a graph, the graph with it.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_gine(jax.random.key(0), 5, edge_features=2)
        >>> F.gine_conv(params, x, edges, jnp.ones((3, 2)), mlp=jnp.tanh).shape
        (3, 5)
    """
    nodes, edges = read_inputs(x, edges, dtype)
    check_reduction("aggregate", aggregate)
    with jax.named_scope("GINEConv"):
        values = nodes.senders.astype(sum_type(nodes.dtype))
        width = params["edge_kernel"].shape[0] if "edge_kernel" in params else values.shape[1]
        features = read_edge_features(x, edge_features, edges, width, values.dtype)
        messages = _combine_messages(params, values, edges, features, aggregate, backend, precision)
        rows = add_own_features(params.get("epsilon", eps), nodes, messages)
        return write_result(x, apply_mlp(mlp, rows, mask_finder(x, edges, mask)))


@on_any_mesh
def _combine_messages(
    params: Params,
    values: Float[Array, "sender feature"],
    edges: Edges,
    edge_features: Float[Array, "edge feature"],
    aggregate: Reduction,
    backend: ops.Backend,
    precision: PrecisionLike,
) -> Float[Array, "receiver feature"]:
    """Give the sum, mean or maximum of ReLU(x_j + e_ij)."""
    at_edge = edge_features
    if "edge_kernel" in params:
        kernel, bias = params["edge_kernel"], params["edge_bias"]
        check_width(values, kernel.shape[1])
        at_edge = project(zero_absent(edges, edge_features), kernel, bias, precision=precision)
    if aggregate == "max":
        messages = jax.nn.relu(ops.at_senders(edges, values, backend) + at_edge)
        return ops.collect(edges, messages, "max", backend)
    sums = ops.relu_sum(edges, values, at_edge=at_edge, backend=backend)
    if aggregate == "mean":
        return sums / degrees.in_degrees(edges, None, sums.dtype, backend).clip(1)
    return sums


def _input_width(mlp: Any) -> int:
    first = mlp.layers[0] if isinstance(mlp, nnx.Sequential) else mlp
    if not hasattr(first, "in_features"):
        raise ValueError("the mlp does not show the nodes' width, so give it as in_features=")
    return first.in_features


class GINEConv(nnx.Module):
    """The graph isomorphism network with edge features (Hu et al. 2020).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j ReLU(x_j + e_ij))

    No self loops are added.

    Args:
        mlp: any function or module from [node, feature] to [node, out].
        eps: ε, or its initial value if it is learned.
        train_eps: whether ε is learned, as the parameter `epsilon`.
        aggregate: how the messages are combined: "sum", "mean" or "max".
        edge_features: the width of the edges' features, if `edge_kernel` and `edge_bias` are to
            project them to the nodes' width. By default they must have that width already.
        in_features: the nodes' width, which only `edge_features` needs. By default it is the
            `in_features` of the MLP, or of its first layer.
        rngs: the source of the initial weights, which only `edge_features` needs.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws `edge_kernel`, as in Flax; by default as PyTorch draws a `Linear`.
        precision: that of the product with `edge_kernel`, as in Flax.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.GINEConv(jnp.tanh, edge_features=2, in_features=5, rngs=nnx.Rngs(0))
        >>> layer(x, edges, jnp.ones((3, 2))).shape
        (3, 5)
    """

    __signature__ = ConstructorSignature()

    epsilon: nnx.Param[Array]
    edge_kernel: nnx.Param[Array]
    edge_bias: nnx.Param[Array]

    def __init__(
        self,
        mlp: Callable[..., Array],
        *,
        param_dtype: DTypeLike = jnp.float32,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        eps: float = 0.0,
        train_eps: bool = False,
        aggregate: Reduction = "sum",
        edge_features: int | None = None,
        in_features: int | None = None,
        rngs: nnx.Rngs | None = None,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
    ) -> None:
        ops.check_backend(backend)
        check_reduction("aggregate", aggregate)
        self.mlp = mlp
        self.param_dtype = param_dtype
        self.backend = backend
        self.dtype = dtype
        self.eps = eps
        self.train_eps = train_eps
        self.aggregate = aggregate
        self.edge_features = edge_features
        self.in_features = in_features
        self.precision = precision
        if not edge_features:
            key, width = jax.random.key(0), 0  # ε depends on neither
        elif rngs is None:
            raise TypeError("with edge_features, GINEConv has weights of its own and needs rngs=")
        else:
            key, width = rngs.params(), in_features or _input_width(mlp)
        params = init_gine(
            key,
            width,
            eps=eps,
            train_eps=train_eps,
            edge_features=edge_features,
            kernel_init=kernel_init,
            param_dtype=param_dtype,
        )
        set_params(self, params)

    def __call__(
        self,
        x: Features | ArrayOrGraph,
        edges: Edges | None = None,
        edge_features: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            edge_features: [edge, feature]. A graph has them in `edges["features"]`.
            mask: [receiver], which nodes are real and not padding, or True for all. It goes to each
                BatchNorm in the MLP, and to an MLP that has an argument `mask`. A BatchNorm in
                training needs it, unless `x` is a GraphsTuple or the edges are `Edges.of` one
                graph.

        Returns:
            The MLP's result, with a row for each receiver; for a graph, the graph with it.
        """
        return gine_conv(
            get_params(self),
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

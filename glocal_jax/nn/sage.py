"""GraphSAGE: a node's own features beside a summary of its neighbours'."""

import jax
import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, Float, PRNGKeyArray

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import Features, Nodes, add_bias, check_width, project
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_inputs, write_result
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    Reduction,
    check_reduction,
    check_sizes,
    initialise,
    is_pair,
    linear_layout,
    two_widths,
)

_LEAST_LENGTH = 1e-12  # that `normalize` divides by, as in PyTorch


def sage_layout(
    in_features: InFeatures,
    out_features: int,
    *,
    use_bias: bool,
    root_weight: bool,
    project: bool,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    sender_width, receiver_width = two_widths(in_features)
    check_sizes(out_features=out_features)
    bias = "bias" if use_bias else None
    layout = linear_layout("neighbour_kernel", sender_width, out_features, kernel_init, bias)
    if root_weight:
        layout |= linear_layout("root_kernel", receiver_width, out_features, kernel_init)
    if project:
        layout |= linear_layout(
            "project_kernel", sender_width, sender_width, kernel_init, "project_bias"
        )
    return layout


def init_sage(
    key: PRNGKeyArray,
    in_features: InFeatures,
    out_features: int,
    *,
    use_bias: bool = True,
    root_weight: bool = True,
    project: bool = False,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `sage_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
        root_weight: whether to add W_root x_i.
        project: whether each x_j first passes through `project_kernel`, `project_bias` and a ReLU,
            as in the paper's pooling aggregator.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default as PyTorch draws a `Linear`.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_sage(jax.random.key(0), 5, 8)
        >>> params["neighbour_kernel"].shape
        (5, 8)
    """
    layout = sage_layout(
        in_features,
        out_features,
        use_bias=use_bias,
        root_weight=root_weight,
        project=project,
        kernel_init=kernel_init,
    )
    return initialise(layout, key, param_dtype)


@on_any_mesh
@jax.named_scope("SAGEConv")
def sage_conv(
    params: Params,
    x: Features | ArrayOrGraph,
    edges: Edges | None = None,
    *,
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    aggregate: Reduction = "mean",
    normalize: bool = False,
    precision: PrecisionLike = None,
) -> ArrayOrGraph:
    """GraphSAGE (Hamilton, Ying and Leskovec 2017).

    Over the edges from j to i:

        out_i = W_neighbour mean_j(x_j) + W_root x_i + bias

    No self loops are added, and the mean of no neighbours is 0. The parameters are
    `neighbour_kernel` and `root_kernel`, of shape [in, out], and `bias`.

    Args:
        params: the parameters by name, as `init_sage` gives them.
        x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        aggregate: how the neighbours are combined: "mean", "sum" or "max".
        normalize: whether to scale each row of the result to length 1.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        precision: that of the matrix products, as in Flax.

    Returns:
        [receiver, out_features]; for a graph, the graph with those features.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_sage(jax.random.key(0), 5, 8)
        >>> F.sage_conv(params, x, edges).shape
        (3, 8)
    """
    nodes, edges = read_inputs(x, edges, dtype)
    check_reduction("aggregate", aggregate)
    out = _from_neighbours(params, nodes, edges, aggregate, backend, precision)
    if "root_kernel" in params:
        out += project(nodes.receivers, params["root_kernel"], precision=precision)
    out = add_bias(out, params.get("bias"))
    if normalize:
        squared_length = jnp.sum(out**2, axis=1, keepdims=True)
        out *= jax.lax.rsqrt(jnp.maximum(squared_length, _LEAST_LENGTH**2))
    return write_result(x, out.astype(nodes.dtype))


def _from_neighbours(
    params: Params,
    nodes: Nodes,
    edges: Edges,
    aggregate: Reduction,
    backend: ops.Backend,
    precision: PrecisionLike,
) -> Float[Array, "receiver out"]:
    """Give the equation's first term."""
    x, kernel = nodes.senders, params["neighbour_kernel"]
    check_width(x, kernel.shape[0])
    if "project_kernel" in params:
        hidden = project(x, params["project_kernel"], params["project_bias"], precision=precision)
        x = jax.nn.relu(hidden).astype(x.dtype)
    # A sum commutes with the kernel, so sum the narrower rows. A sampled block has far more
    # senders than receivers, and there it is the projection that costs.
    narrows = kernel.shape[1] < kernel.shape[0]
    if narrows and aggregate != "max" and not nodes.bipartite:
        projected = project(x, kernel, precision=precision)
        return ops.aggregate(edges, projected, aggregate, backend=backend)
    return project(ops.aggregate(edges, x, aggregate, backend=backend), kernel, precision=precision)


class SAGEConv(nnx.Module):
    """GraphSAGE (Hamilton, Ying and Leskovec 2017).

    Over the edges from j to i:

        out_i = W_neighbour mean_j(x_j) + W_root x_i + bias

    No self loops are added, and the mean of no neighbours is 0. The parameters are
    `neighbour_kernel` and `root_kernel`, of shape [in, out], and `bias`.

    Args:
        in_features: the width of the input, or a pair: the senders' width and the receivers'.
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
        aggregate: how the neighbours are combined: "mean", "sum" or "max".
        root_weight: whether to add W_root x_i.
        normalize: whether to scale each row of the result to length 1.
        project: whether each x_j first passes through `project_kernel`, `project_bias` and a ReLU,
            as in the paper's pooling aggregator.
        rngs: the source of the initial weights.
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
        >>> layer = nn.SAGEConv(5, 8, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 8)
    """

    __signature__ = ConstructorSignature()

    neighbour_kernel: nnx.Param[Array]
    bias: nnx.Param[Array]
    root_kernel: nnx.Param[Array]
    project_kernel: nnx.Param[Array]
    project_bias: nnx.Param[Array]

    def __init__(
        self,
        in_features: InFeatures,
        out_features: int,
        *,
        param_dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        use_bias: bool = True,
        aggregate: Reduction = "mean",
        root_weight: bool = True,
        normalize: bool = False,
        project: bool = False,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
    ) -> None:
        ops.check_backend(backend)
        check_reduction("aggregate", aggregate)
        self.in_features = two_widths(in_features) if is_pair(in_features) else in_features
        self.out_features = out_features
        self.param_dtype = param_dtype
        self.backend = backend
        self.dtype = dtype
        self.use_bias = use_bias
        self.aggregate = aggregate
        self.root_weight = root_weight
        self.normalize = normalize
        self.project = project
        self.precision = precision
        params = init_sage(
            rngs.params(),
            in_features,
            out_features,
            use_bias=use_bias,
            root_weight=root_weight,
            project=project,
            kernel_init=kernel_init,
            param_dtype=param_dtype,
        )
        set_params(self, params)

    def __call__(self, x: Features | ArrayOrGraph, edges: Edges | None = None) -> ArrayOrGraph:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.

        Returns:
            [receiver, out_features]; for a graph, the graph with those features.
        """
        return sage_conv(
            get_params(self),
            x,
            edges,
            backend=self.backend,
            dtype=self.dtype,
            aggregate=self.aggregate,
            normalize=self.normalize,
            precision=self.precision,
        )

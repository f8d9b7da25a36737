"""Graph convolution: a sum over neighbours, normalised by both ends' degrees."""

import functools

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
from glocal_jax.nn.common.arrays import add_bias, as_beta, project
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_field, read_one_kind, write_result
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import (
    Layout,
    Params,
    bias_layout,
    check_sizes,
    glorot,
    initialise,
    one_width,
)


def gcn_layout(
    in_features: int, out_features: int, *, use_bias: bool, kernel_init: Initializer | None
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    check_sizes(out_features=out_features)
    layout: Layout = {"kernel": (kernel_init or glorot, (one_width(in_features), out_features))}
    return layout | bias_layout(out_features, use_bias)


def init_gcn(
    key: PRNGKeyArray,
    in_features: int,
    out_features: int,
    *,
    use_bias: bool = True,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `gcn_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input.
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_gcn(jax.random.key(0), 5, 8)
        >>> params["kernel"].shape
        (5, 8)
    """
    layout = gcn_layout(in_features, out_features, use_bias=use_bias, kernel_init=kernel_init)
    return initialise(layout, key, param_dtype)


@on_any_mesh
@jax.named_scope("GCNConv")
def gcn_conv(
    params: Params,
    x: ArrayLike | ArrayOrGraph,
    edges: Edges | None = None,
    weights: ArrayLike | None = None,
    *,
    beta: ArrayLike | None = None,
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    use_beta: bool = False,
    self_loops: bool | None = None,
    normalize: bool = True,
    precision: PrecisionLike = None,
) -> ArrayOrGraph:
    """Graph convolution (Kipf and Welling 2017).

    With the edges' weights in A, and the degrees of A + I in D:

        out = D^-1/2 (A + I) D^-1/2 X W + bias

    W is `kernel`, of shape [in, out]. Weights that give a node a negative degree raise a
    `ValueError`. Under `jit` they cannot be checked, and such a node sends and receives nothing.

    Args:
        params: the parameters by name, as `init_gcn` gives them.
        x: [node, feature], or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        weights: [edge]; by default 1. A graph has them in `edges["weight"]`.
        beta: [sender], a factor on each sender. A graph has it in `nodes["beta"]`.
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call always
            does.
        self_loops: whether each node has exactly one loop; by default it has if `normalize` is on.
            The loop weighs 1, or as much as the node's last loop in the input, as in PyG.
        normalize: whether to divide by the degrees. Without it the layer is A X W + bias.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        precision: that of the matrix products, as in Flax.

    Returns:
        [node, out_features]; for a graph, the graph with those features.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from glocal_jax import graphs
        >>> from glocal_jax.nn import functional as F
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> params = F.init_gcn(jax.random.key(0), 5, 8)
        >>> F.gcn_conv(params, x, edges).shape
        (3, 8)
    """
    features, edges = read_one_kind(x, edges, dtype)
    values = project(features, params["kernel"], precision=precision)
    if use_beta or beta is not None:
        beta = read_field(x, "nodes", "beta", beta)
        values *= as_beta(beta, edges.n_sender, features.dtype)[:, None]
    adds_loops = normalize if self_loops is None else self_loops
    weights = degrees.read_weights(x, weights)
    if normalize:
        degrees.check_degrees(edges, weights, functools.partial(_degrees, adds_loops))
    weights = degrees.as_weights(weights, edges, values.dtype)

    others, loop_weights = _split_loops(adds_loops, edges, weights, backend)
    norm: Array | float = 1.0
    if normalize:
        degree = degrees.in_degrees(others, weights, values.dtype, backend) + loop_weights
        norm = degrees.inverse_root(degree)
    values *= norm
    sums = ops.aggregate(others, values, "sum", weights, backend) + loop_weights * values
    return write_result(x, add_bias(sums * norm, params.get("bias")).astype(features.dtype))


def _split_loops(
    adds_loops: bool, edges: Edges, weights: degrees.Weights, backend: ops.Backend
) -> tuple[Edges, Float[Array, "node 1"] | float]:
    """Give the edges to sum over, and the weight of the loop that is added to each node."""
    if not adds_loops:
        return edges, 0.0
    if weights is None:
        return edges.without_self_loops(), 1.0
    return edges.without_self_loops(), _last_loop_weights(edges, weights, backend)


def _last_loop_weights(
    edges: Edges, weights: Float[Array, " edge"], backend: ops.Backend
) -> Float[Array, "node 1"]:
    """Give the weight of each node's last loop, or 1 if it has none."""
    is_loop = edges.senders == edges.receivers
    loops = Edges(jnp.where(is_loop, edges.senders, -1), edges.receivers, edges.n_sender)
    place = jnp.cumsum(is_loop, dtype=weights.dtype)
    ones = jnp.ones(edges.n_sender, weights.dtype)
    last_place = ops.aggregate(loops, ones, "max", place, backend)
    is_last = place == ops.at_receivers(loops, last_place, backend)
    count = degrees.in_degrees(loops, is_last.astype(weights.dtype), weights.dtype, backend)
    total = degrees.in_degrees(loops, jnp.where(is_last, weights, 0), weights.dtype, backend)
    return jnp.where(count > 0, total / count.clip(1), 1)


def _degrees(
    adds_loops: bool, edges: Edges, weights: degrees.Weights, dtype: DTypeLike, backend: ops.Backend
) -> Float[Array, "node 1"]:
    others, loop_weights = _split_loops(adds_loops, edges, weights, backend)
    return degrees.in_degrees(others, weights, dtype, backend) + loop_weights


class GCNConv(nnx.Module):
    """Graph convolution (Kipf and Welling 2017).

    With the edges' weights in A, and the degrees of A + I in D:

        out = D^-1/2 (A + I) D^-1/2 X W + bias

    W is `kernel`, of shape [in, out]. Weights that give a node a negative degree raise a
    `ValueError`. Under `jit` they cannot be checked, and such a node sends and receives nothing.

    Args:
        in_features: the width of the input.
        out_features: the width of the result.
        use_bias: whether to add a learned bias.
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call always
            does.
        self_loops: whether each node has exactly one loop; by default it has if `normalize` is on.
            The loop weighs 1, or as much as the node's last loop in the input, as in PyG.
        normalize: whether to divide by the degrees. Without it the layer is A X W + bias.
        rngs: the source of the initial weights.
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
        >>> layer = nn.GCNConv(5, 8, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 8)
    """

    __signature__ = ConstructorSignature()

    kernel: nnx.Param[Array]
    bias: nnx.Param[Array]

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        param_dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        use_bias: bool = True,
        use_beta: bool = False,
        self_loops: bool | None = None,
        normalize: bool = True,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
    ) -> None:
        ops.check_backend(backend)
        self.in_features = in_features
        self.out_features = out_features
        self.param_dtype = param_dtype
        self.backend = backend
        self.dtype = dtype
        self.use_bias = use_bias
        self.use_beta = use_beta
        self.self_loops = self_loops
        self.normalize = normalize
        self.precision = precision
        params = init_gcn(
            rngs.params(),
            in_features,
            out_features,
            use_bias=use_bias,
            kernel_init=kernel_init,
            param_dtype=param_dtype,
        )
        set_params(self, params)

    def __call__(
        self,
        x: ArrayLike | ArrayOrGraph,
        edges: Edges | None = None,
        weights: ArrayLike | None = None,
        *,
        beta: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            weights: [edge]; by default 1. A graph has them in `edges["weight"]`.
            beta: [sender], a factor on each sender. A graph has it in `nodes["beta"]`.

        Returns:
            [node, out_features]; for a graph, the graph with those features.
        """
        return gcn_conv(
            get_params(self),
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

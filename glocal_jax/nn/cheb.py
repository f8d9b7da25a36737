"""A Chebyshev filter: a polynomial in the graph's Laplacian."""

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
from glocal_jax.nn.common.arrays import add_bias, project, sum_type
from glocal_jax.nn.common.graph_io import ArrayOrGraph, read_field, read_one_kind, write_result
from glocal_jax.nn.common.modules import ConstructorSignature, get_params, set_params
from glocal_jax.nn.common.parameters import (
    Layout,
    Params,
    bias_layout,
    check_sizes,
    initialise,
    one_width,
)
from glocal_jax.nn.pooling import membership


def cheb_layout(
    in_features: int,
    out_features: int,
    order: int,
    *,
    use_bias: bool,
    kernel_init: Initializer | None,
) -> Layout:
    """Check the sizes, and give each parameter's initialiser and shape."""
    check_sizes(out_features=out_features, order=order)
    each_term = jax.nn.initializers.glorot_uniform(batch_axis=0)
    shape = order, one_width(in_features), out_features
    layout: Layout = {"kernel": (kernel_init or each_term, shape)}
    return layout | bias_layout(out_features, use_bias)


def init_cheb(
    key: PRNGKeyArray,
    in_features: int,
    out_features: int,
    order: int = 2,
    *,
    use_bias: bool = True,
    kernel_init: Initializer | None = None,
    param_dtype: DTypeLike = jnp.float32,
) -> dict[str, Array]:
    """Make the parameters of `cheb_conv`, under the names that its modules use.

    Args:
        key: the source of the initial weights.
        in_features: the width of the input.
        out_features: the width of the result.
        order: the number of terms. The filter reaches `order - 1` hops.
        use_bias: whether to add a learned bias.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform for each term.

    Example:
        >>> import jax
        >>> from glocal_jax.nn import functional as F
        >>> params = F.init_cheb(jax.random.key(0), 5, 8, order=3)
        >>> params["kernel"].shape
        (3, 5, 8)
    """
    layout = cheb_layout(
        in_features, out_features, order, use_bias=use_bias, kernel_init=kernel_init
    )
    return initialise(layout, key, param_dtype)


@on_any_mesh
@jax.named_scope("ChebConv")
def cheb_conv(
    params: Params,
    x: ArrayLike | ArrayOrGraph,
    edges: Edges | None = None,
    weights: ArrayLike | None = None,
    *,
    lambda_max: ArrayLike | None = None,
    backend: ops.Backend = "auto",
    dtype: DTypeLike | None = None,
    precision: PrecisionLike = None,
) -> ArrayOrGraph:
    """A Chebyshev filter, which reaches several hops in one layer (Defferrard et al. 2016).

    With L the normalised Laplacian of the weighted graph without its loops:

        out = Σ_k T_k(2 L / λ_max - I) X W_k + bias,    for k below `order`

    W is `kernel`, of shape [order, in, out]. Weights that give a node a negative degree raise a
    `ValueError`. Under `jit` they cannot be checked, and such a node sends and receives nothing.

    Args:
        params: the parameters by name, as `init_cheb` gives them.
        x: [node, feature], or a GraphsTuple.
        edges: who sends to whom. A graph has its own.
        weights: [edge]; by default 1. A graph has them in `edges["weight"]`.
        lambda_max: L's largest eigenvalue: one number, or one for each graph of the batch that
            `Edges.of` read. A graph has it in `globals["lambda_max"]`. By default it is a module's
            own, or 2.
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
        >>> params = F.init_cheb(jax.random.key(0), 5, 8, order=3)
        >>> F.cheb_conv(params, x, edges).shape
        (3, 8)
    """
    features, edges = read_one_kind(x, edges, dtype)
    wide = sum_type(features.dtype)
    weights = degrees.read_weights(x, weights)
    degrees.check_degrees(edges, weights, _out_degrees)
    checked_weights = degrees.as_weights(weights, edges, wide)
    norm = degrees.inverse_root(_out_degrees(edges, checked_weights, wide, backend))
    scale = _scale(read_field(x, "globals", "lambda_max", lambda_max), edges, wide)
    others = edges.without_self_loops()

    def scaled_laplacian(rows: Array) -> Array:
        sums = ops.aggregate(others, norm * rows, "sum", checked_weights, backend)
        return (rows - norm * sums) * scale - rows

    # Clenshaw's recurrence, after the projections, so that the sums have the result's width.
    out, *terms = (project(features, w, precision=precision) for w in params["kernel"])
    if terms:
        current, previous = terms[-1], jnp.zeros_like(out)
        for term in reversed(terms[:-1]):
            current, previous = term + 2 * scaled_laplacian(current) - previous, current
        out += scaled_laplacian(current) - previous
    return write_result(x, add_bias(out, params.get("bias")).astype(features.dtype))


def _out_degrees(
    edges: Edges, weights: degrees.Weights, dtype: DTypeLike, backend: ops.Backend
) -> Float[Array, "node 1"]:
    return degrees.in_degrees(edges.without_self_loops().reversed(), weights, dtype, backend)


def _scale(lambda_max: ArrayLike | None, edges: Edges, dtype: DTypeLike) -> Float[Array, "#node 1"]:
    """Give 2 / λ_max for all nodes, or for each. It is 0 where λ_max is, as in a padding graph."""
    values = jnp.asarray(2.0 if lambda_max is None else lambda_max, dtype).reshape(-1, 1)
    scale = jnp.where(values == 0, 0, 2 / jnp.where(values == 0, 1, values))
    if values.shape[0] == 1:
        return scale
    n_graph = 1 if edges.n_node is None else edges.n_node.shape[0]
    if values.shape[0] != n_graph:
        raise ValueError(
            f"lambda_max needs one number, or one for each of the edges' {n_graph} graphs, "
            f"not {values.shape[0]}; Edges.of(batch) knows a batch's graphs"
        )
    graphs, _ = membership(edges.n_node, edges.n_sender)
    return graphs.take(scale)


class ChebConv(nnx.Module):
    """A Chebyshev filter, which reaches several hops in one layer (Defferrard et al. 2016).

    With L the normalised Laplacian of the weighted graph without its loops:

        out = Σ_k T_k(2 L / λ_max - I) X W_k + bias,    for k below `order`

    W is `kernel`, of shape [order, in, out]. Weights that give a node a negative degree raise a
    `ValueError`. Under `jit` they cannot be checked, and such a node sends and receives nothing.

    Args:
        in_features: the width of the input.
        out_features: the width of the result.
        order: the number of terms. The filter reaches `order - 1` hops.
        use_bias: whether to add a learned bias.
        lambda_max: L's largest eigenvalue, where neither the call nor the graph gives one.
        rngs: the source of the initial weights.
        backend: what sums over edges: "auto", "native", "cuda", "flat", "gather" or "segment".
        dtype: the type that the features are cast to; by default their own.
        param_dtype: the parameters' type.
        kernel_init: draws each kernel, as in Flax; by default Glorot uniform for each term.
        precision: that of the matrix products, as in Flax.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import graphs, nn
        >>> x, edges = jnp.ones((3, 5)), graphs.Edges([0, 1, 2], [1, 2, 0], 3)
        >>> layer = nn.ChebConv(5, 8, order=3, rngs=nnx.Rngs(0))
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
        order: int = 2,
        *,
        param_dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
        backend: ops.Backend = "auto",
        dtype: DTypeLike | None = None,
        use_bias: bool = True,
        lambda_max: float = 2.0,
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
    ) -> None:
        ops.check_backend(backend)
        self.in_features = in_features
        self.out_features = out_features
        self.order = order
        self.param_dtype = param_dtype
        self.backend = backend
        self.dtype = dtype
        self.use_bias = use_bias
        self.lambda_max = lambda_max
        self.precision = precision
        params = init_cheb(
            rngs.params(),
            in_features,
            out_features,
            order,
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
        lambda_max: ArrayLike | None = None,
    ) -> ArrayOrGraph:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            weights: [edge]; by default 1. A graph has them in `edges["weight"]`.
            lambda_max: L's largest eigenvalue: one number, or one for each graph of the batch that
                `Edges.of` read. A graph has it in `globals["lambda_max"]`. By default it is a
                module's own, or 2.

        Returns:
            [node, out_features]; for a graph, the graph with those features.
        """
        lambda_max = read_field(x, "globals", "lambda_max", lambda_max)
        return cheb_conv(
            get_params(self),
            x,
            edges,
            weights,
            lambda_max=self.lambda_max if lambda_max is None else lambda_max,
            backend=self.backend,
            dtype=self.dtype,
            precision=self.precision,
        )

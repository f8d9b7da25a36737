"""A Chebyshev filter (Defferrard et al. 2016; the Glocal paper's Eq. 2):

    out = Σ_k T_k(2 L / λ_max - I) X W_k,    for k below `order`

L is the normalised Laplacian of the weighted graph without its loops.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen, nnx
from jaxtyping import Array, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn.degrees import check_degrees, incoming, inverse_root, read_weights
from glocal_jax.nn.graph_io import project, read_edges, read_features, write_features
from glocal_jax.nn.modules import Convolution, LinenConvolution, option
from glocal_jax.nn.parameters import Layout, Params, bias_layout, check_sizes, initialise


def _layout(in_features: int, out_features: int, order: int, use_bias: bool) -> Layout:
    check_sizes(in_features=in_features, out_features=out_features, order=order)
    each_term = jax.nn.initializers.glorot_uniform(batch_axis=0)
    layout: Layout = {"kernel": (each_term, (order, in_features, out_features))}
    return layout | bias_layout(out_features, use_bias)


def init_cheb(
    key: PRNGKeyArray, in_features: int, out_features: int, order: int = 2, *, use_bias: bool = True
) -> Params:
    """Make parameters for `cheb_conv`, with `order` terms: the K of Eq. 2."""
    return initialise(_layout(in_features, out_features, order, use_bias), key)


def _outgoing(weights: Array, edges: ops.Edges, n_node: int, backend: ops.Backend) -> Array:
    return incoming(weights, edges.reversed().without_self_loops(), n_node, backend)


@jax.named_scope("cheb_conv")
def cheb_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    lambda_max: float = 2.0,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> GraphsTuple:
    """Apply Eq. 2, with no activation.

    The polynomial is evaluated by Clenshaw's recurrence after the projections, so that sums over
    edges have the output's width.
    """
    features = read_features(graph, dtype)
    edges = read_edges(graph, len(features)).without_self_loops()
    check_degrees(graph, len(features), _outgoing)
    weights = read_weights(graph, edges)
    norm = inverse_root(_outgoing(weights, edges, len(features), backend))

    def scaled_laplacian(x: Array) -> Array:
        sums = ops.aggregate(edges, norm * x, "sum", weights, backend)
        return (x - norm * sums) * (2 / lambda_max) - x

    first, *terms = (project(features, kernel) for kernel in params["kernel"])
    out = first
    if terms:
        current, previous = terms[-1], jnp.zeros_like(first)
        for term in terms[-2::-1]:
            current, previous = term + 2 * scaled_laplacian(current) - previous, current
        out = first + scaled_laplacian(current) - previous
    return write_features(graph, out, params, features.dtype)


class ChebConv(Convolution):
    """A Chebyshev filter (Eq. 2) of `order` terms, which reaches `order - 1` hops."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        order: int = 2,
        *,
        lambda_max: float = 2.0,
        use_bias: bool = True,
        backend: ops.Backend = "auto",
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        layout = _layout(in_features, out_features, order, use_bias)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self.lambda_max = lambda_max

    def __call__(self, graph: GraphsTuple) -> GraphsTuple:
        return self._apply(cheb_conv, graph, lambda_max=self.lambda_max)


class LinenChebConv(LinenConvolution):
    """See `glocal_jax.nn.ChebConv`."""

    order: int = 2
    lambda_max: float = option(2.0)

    @linen.compact
    def __call__(self, graph: GraphsTuple) -> GraphsTuple:
        sizes = read_features(graph).shape[1], self.out_features, self.order
        return self._run(
            cheb_conv, _layout(*sizes, self.use_bias), graph, lambda_max=self.lambda_max
        )

"""A Chebyshev filter: a polynomial in the graph's Laplacian."""

from dataclasses import KW_ONLY, field
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common import degrees
from glocal_jax.nn.common.arrays import add_bias, as_one_kind, project, sum_type
from glocal_jax.nn.common.graph_io import also_on_graphs, read_field
from glocal_jax.nn.common.modules import NnxConvolution, nnx_form
from glocal_jax.nn.common.parameters import InFeatures, Layout, bias_layout, check_sizes, one_width
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import INIT, Convolution, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form
from glocal_jax.nn.pooling import membership


@definition
class Chebyshev(Convolution):
    """A Chebyshev filter (Defferrard, Bresson and Vandergheynst 2016).

    With L the normalised Laplacian of the weighted graph without its loops:

        out = Σ_k T_k(2 L / λ_max - I) X W_k + bias,    for k below `order`

    W is `kernel`, of shape [order, in, out]. A negative degree is a `ValueError` where the host can
    see it; under `jit` such a node sends and receives nothing.

    Args:
        in_features: the width of the input.
        order: the number of terms. The filter reaches `order - 1` hops.
        lambda_max: L's largest eigenvalue, where neither the call nor the graph gives one.
    """

    order: int = field(default=2, metadata=INIT)
    _: KW_ONLY
    lambda_max: float = 2.0

    def _layout(self, in_features: InFeatures) -> Layout:
        check_sizes(out_features=self.out_features, order=self.order)
        each_term = jax.nn.initializers.glorot_uniform(batch_axis=0)
        shape = self.order, one_width(in_features), self.out_features
        layout: Layout = {"kernel": (each_term, shape)}
        return layout | bias_layout(self.out_features, self.use_bias)

    def _read_graph(self, graph: GraphsTuple) -> dict[str, Any]:
        lambda_max = read_field(graph.globals, "lambda_max")
        weights = degrees.read_weights(graph)
        return super()._read_graph(graph) | {"weights": weights, "lambda_max": lambda_max}

    @also_on_graphs
    def __call__(
        self,
        x: ArrayLike,
        edges: Edges,
        weights: ArrayLike | None = None,
        *,
        lambda_max: ArrayLike | None = None,
    ) -> Array:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            weights: [edge]; by default 1. A graph has them in `edges["weight"]`.
            lambda_max: L's largest eigenvalue: one number, or one for each graph of the batch
                that `Edges.of` read. A graph has it in `globals["lambda_max"]`. By default it is
                the module's own, or 2.

        Returns:
            [node, out_features]; for a graph, the graph with those features.
        """
        x = as_one_kind(x, edges, self.dtype)
        params, wide = self._params(x.shape[1]), sum_type(x.dtype)
        degrees.check_degrees(edges, weights, _out_degrees)
        checked_weights = degrees.as_weights(weights, edges, wide)
        norm = degrees.inverse_root(_out_degrees(edges, checked_weights, wide, self.backend))
        scale = _scale(self.lambda_max if lambda_max is None else lambda_max, edges, wide)
        others = edges.without_self_loops()

        def scaled_laplacian(rows: Array) -> Array:
            sums = ops.aggregate(others, norm * rows, "sum", checked_weights, self.backend)
            return (rows - norm * sums) * scale - rows

        # Clenshaw's recurrence, after the projections, so that the sums have the result's width.
        out, *terms = (project(x, kernel) for kernel in params["kernel"])
        if terms:
            current, previous = terms[-1], jnp.zeros_like(out)
            for term in reversed(terms[:-1]):
                current, previous = term + 2 * scaled_laplacian(current) - previous, current
            out += scaled_laplacian(current) - previous
        return add_bias(out, params.get("bias")).astype(x.dtype)


def _out_degrees(
    edges: Edges, weights: degrees.Weights, dtype: DTypeLike, backend: ops.Backend
) -> Float[Array, "node 1"]:
    return degrees.in_degrees(edges.without_self_loops().reversed(), weights, dtype, backend)


def _scale(lambda_max: ArrayLike, edges: Edges, dtype: DTypeLike) -> Float[Array, "#node 1"]:
    """Give 2 / λ_max for all nodes, or for each. It is 0 where λ_max is, as in a padding graph."""
    values = jnp.asarray(lambda_max, dtype).reshape(-1, 1)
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


@nnx_form
class ChebConv(Chebyshev, NnxConvolution):
    """A Chebyshev filter, which reaches several hops in one layer (Defferrard et al. 2016).

    Example:
        >>> layer = nn.ChebConv(5, 8, order=3, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 8)
    """


@linen_form
class LinenChebConv(Chebyshev, LinenLayer):
    """A Chebyshev filter, which reaches several hops in one layer (Defferrard et al. 2016).

    Example:
        >>> layer = linen.ChebConv(8, order=3)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """


_EXAMPLE = """
    >>> params = F.init_cheb(jax.random.key(0), 5, 8, order=3)
    >>> F.cheb_conv(params, x, edges).shape
    (3, 8)
"""
init_cheb = init_function(Chebyshev, "init_cheb", _EXAMPLE)
cheb_conv = layer_function(Chebyshev, "cheb_conv", _EXAMPLE)

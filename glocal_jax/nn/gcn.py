"""Graph convolution: a sum over neighbours, normalised by both ends' degrees."""

from dataclasses import KW_ONLY
from typing import Any

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common import degrees
from glocal_jax.nn.common.arrays import add_bias, as_beta, as_one_kind, project
from glocal_jax.nn.common.degrees import Weights
from glocal_jax.nn.common.graph_io import also_on_graphs, read_field
from glocal_jax.nn.common.modules import NnxConvolution, nnx_form
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    bias_layout,
    check_sizes,
    glorot,
    one_width,
)
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import Convolution, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form


@definition
class GCN(Convolution):
    """Graph convolution (Kipf and Welling 2017).

    With the edges' weights in A, and the degrees of A + I in D:

        out = D^-1/2 (A + I) D^-1/2 X W + bias

    W is `kernel`, of shape [in, out]. A negative degree is a `ValueError` where the host can see
    it; under `jit` such a node sends and receives nothing.

    Args:
        in_features: the width of the input.
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call
            always does.
        self_loops: whether each node has exactly one loop, which keeps any weight that the input
            gives it. By default it has if `normalize` is on.
        normalize: whether to divide by the degrees. Without it the layer is A X W + bias.
    """

    _: KW_ONLY
    use_beta: bool = False
    self_loops: bool | None = None
    normalize: bool = True

    def _layout(self, in_features: InFeatures) -> Layout:
        check_sizes(out_features=self.out_features)
        layout: Layout = {"kernel": (glorot, (one_width(in_features), self.out_features))}
        return layout | bias_layout(self.out_features, self.use_bias)

    def _read_graph(self, graph: GraphsTuple) -> dict[str, Any]:
        beta = read_field(graph.nodes, "beta") if self.use_beta else None
        return super()._read_graph(graph) | {"weights": degrees.read_weights(graph), "beta": beta}

    @also_on_graphs
    def __call__(
        self,
        x: ArrayLike,
        edges: Edges,
        weights: ArrayLike | None = None,
        *,
        beta: ArrayLike | None = None,
    ) -> Array:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            weights: [edge]; by default 1. A graph has them in `edges["weight"]`.
            beta: [node], a factor on each sender. A graph has it in `nodes["beta"]`.

        Returns:
            [node, out_features]; for a graph, the graph with those features.
        """
        x = as_one_kind(x, edges, self.dtype)
        params = self._params(x.shape[1])
        values = project(x, params["kernel"])
        if self.normalize:
            degrees.check_degrees(edges, weights, self._degrees)
        weights = degrees.as_weights(weights, edges, values.dtype)
        if self.use_beta or beta is not None:
            values *= as_beta(beta, edges.n_sender, x.dtype)[:, None]
        others, loop_weights = self._split_loops(edges, weights, self.backend)
        norm: Array | float = 1.0
        if self.normalize:
            degree = degrees.in_degrees(others, weights, values.dtype, self.backend) + loop_weights
            norm = degrees.inverse_root(degree)
        values *= norm
        sums = ops.aggregate(others, values, "sum", weights, self.backend)
        sums += loop_weights * values
        return add_bias(sums * norm, params.get("bias")).astype(x.dtype)

    def _split_loops(
        self, edges: Edges, weights: Weights, backend: ops.Backend
    ) -> tuple[Edges, Float[Array, "node 1"] | float]:
        """Give the edges to sum over, and the weight of the loop that is added to each node.

        That is 1, or the mean weight of the loops that the input gives the node.
        """
        if not (self.normalize if self.self_loops is None else self.self_loops):
            return edges, 0.0
        if weights is None:
            return edges.without_self_loops(), 1.0
        is_loop = edges.senders == edges.receivers
        loops = Edges(jnp.where(is_loop, edges.senders, -1), edges.receivers, edges.n_sender)
        count = degrees.in_degrees(loops, None, weights.dtype, backend)
        total = degrees.in_degrees(loops, weights, weights.dtype, backend)
        return edges.without_self_loops(), jnp.where(count > 0, total / count.clip(1), 1)

    def _degrees(
        self, edges: Edges, weights: Weights, dtype: DTypeLike, backend: ops.Backend
    ) -> Float[Array, "node 1"]:
        others, loop_weights = self._split_loops(edges, weights, backend)
        return degrees.in_degrees(others, weights, dtype, backend) + loop_weights


@nnx_form
class GCNConv(GCN, NnxConvolution):
    """Graph convolution, over the edges' weights if they have any (Kipf and Welling 2017).

    Example:
        >>> layer = nn.GCNConv(5, 8, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 8)
    """


@linen_form
class LinenGCNConv(GCN, LinenLayer):
    """Graph convolution, over the edges' weights if they have any (Kipf and Welling 2017).

    Example:
        >>> layer = linen.GCNConv(8)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """


_EXAMPLE = """
    >>> params = F.init_gcn(jax.random.key(0), 5, 8)
    >>> F.gcn_conv(params, x, edges).shape
    (3, 8)
"""
init_gcn = init_function(GCN, "init_gcn", _EXAMPLE)
gcn_conv = layer_function(GCN, "gcn_conv", _EXAMPLE)

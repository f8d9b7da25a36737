"""GraphNorm: each feature, normalised over each graph's own nodes."""

from dataclasses import KW_ONLY, InitVar
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike
from jraph import GraphsTuple

from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import add_bias, as_matrix, as_one_kind, check_width, sum_type
from glocal_jax.nn.common.graph_io import also_on_graphs
from glocal_jax.nn.common.modules import NnxLayer, nnx_form
from glocal_jax.nn.common.parameters import InFeatures, Layout, bias_layout, check_sizes, one_width
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import Layer, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form
from glocal_jax.nn.pooling import membership


@definition
class Normalisation(Layer):
    """GraphNorm (Cai et al. 2021).

    For each feature, with means over the nodes of i's own graph:

        c_i = x_i - mean_scale · mean(x)
        out_i = scale · c_i / sqrt(mean(c²) + ε) + bias

    It keeps no running statistics, and padding and the batch's other graphs change nothing.

    Args:
        features: the width of the input and of the result.
        epsilon: the ε that keeps the divisor above 0.
    """

    _: KW_ONLY
    epsilon: float = 1e-5

    def _layout(self, in_features: InFeatures) -> Layout:
        check_sizes(features=in_features)
        width = one_width(in_features)
        ones = jax.nn.initializers.ones, (width,)
        return {"scale": ones, "mean_scale": ones, **bias_layout(width, use_bias=True)}

    def _read_graph(self, graph: GraphsTuple) -> dict[str, Any]:
        return {"n_node": graph.n_node}

    @also_on_graphs
    def __call__(
        self, x: ArrayLike, edges: Edges | None = None, *, n_node: ArrayLike | None = None
    ) -> Array:
        """Normalise each graph by its own statistics.

        Args:
            x: [node, feature], or a GraphsTuple.
            edges: only the sizes of its graphs are read, which `Edges.of(batch)` keeps.
            n_node: [graph], those sizes themselves. With neither, all nodes are one graph.

        Returns:
            An array like `x`; for a graph, the graph with those features.
        """
        if edges is not None:
            x = as_one_kind(x, edges, None)
            n_node = edges.n_node if n_node is None else n_node
        x = as_matrix(x)
        wide = sum_type(x.dtype)
        params = {name: jnp.asarray(p, wide) for name, p in self._params(x.shape[1]).items()}
        check_width(x, params["scale"].shape[0])
        graphs, sizes = membership(n_node, x.shape[0])
        rows = x.astype(wide)
        mean = graphs.sum(rows) / sizes.clip(1)
        centred = rows - graphs.take(mean * params["mean_scale"][None])
        variance = graphs.sum(centred**2) / sizes.clip(1)
        scale = jax.lax.rsqrt(variance + self.epsilon) * params["scale"][None]
        return add_bias(centred * graphs.take(scale), params.get("bias")).astype(x.dtype)


@nnx_form
class GraphNorm(Normalisation, NnxLayer):
    """Normalise each feature over each graph's own nodes (Cai et al. 2021).

    Example:
        >>> layer = nn.GraphNorm(5, rngs=nnx.Rngs(0))
        >>> layer(x, n_node=jnp.array([2, 1])).shape
        (3, 5)
    """

    features: int
    _: KW_ONLY
    rngs: InitVar[nnx.Rngs]

    def __post_init__(self, rngs: nnx.Rngs) -> None:
        self._make_params(self.features, rngs)


@linen_form
class LinenGraphNorm(Normalisation, LinenLayer):
    """Normalise each feature over each graph's own nodes (Cai et al. 2021).

    Example:
        >>> layer = linen.GraphNorm()
        >>> variables = layer.init(jax.random.key(0), x)
        >>> layer.apply(variables, x, n_node=jnp.array([2, 1])).shape
        (3, 5)
    """


_EXAMPLE = """
    >>> params = F.init_graph_norm(jax.random.key(0), 5)
    >>> F.graph_norm(params, x, n_node=jnp.array([2, 1])).shape
    (3, 5)
"""
init_graph_norm = init_function(Normalisation, "init_graph_norm", _EXAMPLE, width="features")
graph_norm = layer_function(Normalisation, "graph_norm", _EXAMPLE)

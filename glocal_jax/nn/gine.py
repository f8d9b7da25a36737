"""GINE: the graph isomorphism network with edge features."""

from dataclasses import KW_ONLY, InitVar, field
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, ArrayLike
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import (
    Features,
    as_edge_features,
    as_nodes,
    check_width,
    project,
    sum_type,
)
from glocal_jax.nn.common.graph_io import also_on_graphs, read_edge_features
from glocal_jax.nn.common.modules import NnxLayer, nnx_form
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    check_sizes,
    linear_layout,
    two_widths,
)
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.gin import Isomorphism
from glocal_jax.nn.layer import INIT, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form


@definition
class GINE(Isomorphism):
    """The graph isomorphism network with edge features (Hu et al. 2020).

    Over the edges from j to i:

        out_i = mlp((1 + ε) x_i + Σ_j ReLU(x_j + e_ij))

    No self loops are added.

    Args:
        edge_features: the width of the edges' features, if `edge_kernel` and `edge_bias` are to
            project them to the nodes' width. By default they must have that width already.
    """

    _: KW_ONLY
    edge_features: int | None = field(default=None, metadata=INIT)

    def _layout(self, in_features: InFeatures) -> Layout:
        layout = super()._layout(in_features)
        if self.edge_features:
            check_sizes(edge_features=self.edge_features)
            width, _ = two_widths(in_features)
            layout |= linear_layout("edge_kernel", self.edge_features, width, "edge_bias")
        return layout

    def _read_graph(self, graph: GraphsTuple) -> dict[str, Any]:
        return super()._read_graph(graph) | {"edge_features": read_edge_features(graph)}

    @also_on_graphs
    def __call__(self, x: Features, edges: Edges, edge_features: ArrayLike | None = None) -> Array:
        """Apply the layer.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.
            edge_features: [edge, feature]. A graph has them in `edges["features"]`.

        Returns:
            The MLP's result, with a row for each receiver; for a graph, the graph with it.
        """
        nodes = as_nodes(x, edges, self.dtype)
        params = self._params(nodes.in_features)
        width = self.edge_features or nodes.senders.shape[1]
        wide = sum_type(nodes.dtype)
        rows = as_edge_features(edge_features, edges, width, wide)
        if self.edge_features:
            check_width(nodes.senders, params["edge_kernel"].shape[1])
            rows = project(rows, params["edge_kernel"], params["edge_bias"])
        sent = ops.take_senders(edges, nodes.senders.astype(wide), self.backend)
        messages = ops.collect(edges, jax.nn.relu(sent + rows), self.aggregate, self.backend)
        return self._update(params, nodes, messages)


def _input_width(mlp: Any) -> int:
    first = mlp.layers[0] if isinstance(mlp, nnx.Sequential) else mlp
    if not hasattr(first, "in_features"):
        raise ValueError("the mlp does not show the nodes' width, so give it as in_features=")
    return first.in_features


@nnx_form
class GINEConv(GINE, NnxLayer):
    """The graph isomorphism network with edge features (Hu et al. 2020).

    Args:
        in_features: the nodes' width, which only `edge_features` needs. By default it is the
            `in_features` of the MLP, or of its first layer.
        rngs: the source of the initial weights, which only `edge_features` needs.

    Example:
        >>> rngs = nnx.Rngs(0)
        >>> layer = nn.GINEConv(nnx.Linear(5, 8, rngs=rngs), edge_features=2, rngs=rngs)
        >>> layer(x, edges, jnp.ones((3, 2))).shape
        (3, 8)
    """

    _: KW_ONLY
    in_features: int | None = None
    rngs: InitVar[nnx.Rngs | None] = None

    def __post_init__(self, rngs: nnx.Rngs | None) -> None:
        if not self.edge_features:
            self._make_params(in_features=0, rngs=nnx.Rngs(0))  # ε depends on neither
        elif rngs is None:
            raise TypeError("with edge_features, GINEConv has weights of its own and needs rngs=")
        else:
            self._make_params(self.in_features or _input_width(self.mlp), rngs)


@linen_form
class LinenGINEConv(GINE, LinenLayer):
    """The graph isomorphism network with edge features (Hu et al. 2020).

    Example:
        >>> from flax.linen import Dense
        >>> layer, bonds = linen.GINEConv(Dense(8), edge_features=2), jnp.ones((3, 2))
        >>> variables = layer.init(jax.random.key(0), x, edges, bonds)
        >>> layer.apply(variables, x, edges, bonds).shape
        (3, 8)
    """


_EXAMPLE = """
    >>> params = F.init_gine(jax.random.key(0), 5, edge_features=2)
    >>> F.gine_conv(params, x, edges, jnp.ones((3, 2)), mlp=jnp.tanh).shape
    (3, 5)
"""
init_gine = init_function(GINE, "init_gine", _EXAMPLE)
gine_conv = layer_function(GINE, "gine_conv", _EXAMPLE)

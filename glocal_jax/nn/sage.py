"""GraphSAGE: a node's own features beside a summary of its neighbours'."""

from dataclasses import KW_ONLY, field

import jax
import jax.numpy as jnp
from jaxtyping import Array

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import Features, Nodes, add_bias, as_nodes, check_width, project
from glocal_jax.nn.common.graph_io import also_on_graphs
from glocal_jax.nn.common.modules import NnxConvolution, nnx_form
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    Reduction,
    check_reduction,
    check_sizes,
    linear_layout,
    two_widths,
)
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import INIT, Convolution, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form

_LEAST_LENGTH = 1e-12  # that `normalize` divides by, as in PyTorch


@definition
class SAGE(Convolution):
    """GraphSAGE (Hamilton, Ying and Leskovec 2017).

    Over the edges from j to i:

        out_i = W_neighbour mean_j(x_j) + W_root x_i + bias

    No self loops are added, and the mean of no neighbours is 0. The parameters are
    `neighbour_kernel` and `root_kernel`, of shape [in, out], and `bias`.

    Args:
        aggregate: how the neighbours are combined: "mean", "sum" or "max".
        root_weight: whether to add W_root x_i.
        normalize: whether to scale each row of the result to length 1.
        project: whether each x_j first passes through `project_kernel`, `project_bias` and a
            ReLU, as in the paper's pooling aggregator.
    """

    _: KW_ONLY
    aggregate: Reduction = "mean"
    root_weight: bool = field(default=True, metadata=INIT)
    normalize: bool = False
    project: bool = field(default=False, metadata=INIT)

    def _layout(self, in_features: InFeatures) -> Layout:
        sender_width, receiver_width = two_widths(in_features)
        check_sizes(out_features=self.out_features)
        check_reduction("aggregate", self.aggregate)
        bias = "bias" if self.use_bias else None
        layout = linear_layout("neighbour_kernel", sender_width, self.out_features, bias)
        if self.root_weight:
            layout |= linear_layout("root_kernel", receiver_width, self.out_features)
        if self.project:
            layout |= linear_layout("project_kernel", sender_width, sender_width, "project_bias")
        return layout

    @also_on_graphs
    def __call__(self, x: Features, edges: Edges) -> Array:
        """Apply the layer, with no activation.

        Args:
            x: [node, feature], or a pair of the senders' and the receivers', or a GraphsTuple.
            edges: who sends to whom. A graph has its own.

        Returns:
            [receiver, out_features]; for a graph, the graph with those features.
        """
        nodes = as_nodes(x, edges, self.dtype)
        params = self._params(nodes.in_features)
        out = self._from_neighbours(params, nodes, edges)
        if "root_kernel" in params:
            out += project(nodes.receivers, params["root_kernel"])
        out = add_bias(out, params.get("bias"))
        if self.normalize:
            squared_length = jnp.sum(out**2, axis=1, keepdims=True)
            out *= jax.lax.rsqrt(jnp.maximum(squared_length, _LEAST_LENGTH**2))
        return out.astype(nodes.dtype)

    def _from_neighbours(self, params: Params, nodes: Nodes, edges: Edges) -> Array:
        x, kernel = nodes.senders, params["neighbour_kernel"]
        check_width(x, kernel.shape[0])
        if "project_kernel" in params:
            hidden = project(x, params["project_kernel"], params["project_bias"])
            x = jax.nn.relu(hidden).astype(x.dtype)
        # A sum commutes with the kernel, so sum the narrower rows. A sampled block has far more
        # senders than receivers, and there it is the projection that costs.
        narrows = kernel.shape[1] < kernel.shape[0]
        if narrows and self.aggregate != "max" and not nodes.bipartite:
            projected = project(x, kernel)
            return ops.aggregate(edges, projected, self.aggregate, backend=self.backend)
        return project(ops.aggregate(edges, x, self.aggregate, backend=self.backend), kernel)


@nnx_form
class SAGEConv(SAGE, NnxConvolution):
    """GraphSAGE: a node's own features and the mean of its neighbours' (Hamilton et al. 2017).

    Example:
        >>> layer = nn.SAGEConv(5, 8, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 8)
    """


@linen_form
class LinenSAGEConv(SAGE, LinenLayer):
    """GraphSAGE: a node's own features and the mean of its neighbours' (Hamilton et al. 2017).

    Example:
        >>> layer = linen.SAGEConv(8)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 8)
    """


_EXAMPLE = """
    >>> params = F.init_sage(jax.random.key(0), 5, 8)
    >>> F.sage_conv(params, x, edges).shape
    (3, 8)
"""
init_sage = init_function(SAGE, "init_sage", _EXAMPLE)
sage_conv = layer_function(SAGE, "sage_conv", _EXAMPLE)

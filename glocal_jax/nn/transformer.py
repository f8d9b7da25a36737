"""Scaled dot-product attention over a graph's edges."""

import dataclasses
from dataclasses import KW_ONLY, field

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import Nodes, project, sum_type
from glocal_jax.nn.common.attention import Attention, Inputs
from glocal_jax.nn.common.modules import NnxAttention, nnx_form
from glocal_jax.nn.common.parameters import InFeatures, Layout, Params, linear_layout, two_widths
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import INIT, INIT_AND_CALL, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form


@definition
class Transformer(Attention):
    """The graph transformer (Shi et al. 2021).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij (V x_j + W_edge e_ij) + R x_i
        α_ij = softmax_j Q x_i · (K x_j + W_edge e_ij) / sqrt(out_features)

    No self loops are added, and the edge terms are optional. Q, K, V and R are `query_kernel`,
    `key_kernel`, `value_kernel` and `root_kernel`, each with a bias such as `query_bias`. W_edge
    is `edge_kernel`.

    Args:
        root_weight: whether to add R x_i.
        gated: mix the sum m and r = R x_i as g r + (1 - g) m instead, where g is the sigmoid of
            `gate_kernel` · [m, r, m - r]. PyG calls this `beta`.
    """

    heads: int = field(default=1, metadata=INIT_AND_CALL)  # no parameter's shape tells it
    _: KW_ONLY
    root_weight: bool = field(default=True, metadata=INIT)
    gated: bool = field(default=False, metadata=INIT)

    def _layout(self, in_features: InFeatures) -> Layout:
        sender_width, receiver_width = two_widths(in_features)
        all_heads, out_width = self._widths()

        def linear(name: str, inputs: int, outputs: int) -> Layout:
            bias = f"{name}_bias" if self.use_bias else None
            return linear_layout(f"{name}_kernel", inputs, outputs, bias)

        layout = linear("query", receiver_width, all_heads)
        layout |= linear("key", sender_width, all_heads) | linear("value", sender_width, all_heads)
        if self.root_weight:
            layout |= linear("root", receiver_width, out_width)
        if self.root_weight and self.gated:
            layout |= linear_layout("gate_kernel", 3 * out_width, 1)
        if self.edge_features:
            layout |= linear_layout("edge_kernel", self.edge_features, all_heads)
        return layout

    def _check_beta(self, beta: ArrayLike | None, edges: Edges, nodes: Nodes) -> None:
        if beta is not None:
            raise TypeError("TransformerConv takes no beta; PyG's option of that name is gated=")

    def _attend(self, params: Params, inputs: Inputs) -> tuple[Array, ops.Attention]:
        nodes, edges = inputs.nodes, inputs.edges
        width = params["query_kernel"].shape[1] // self.heads

        def by_head(x: Array, kernel: Array, bias: Array | None) -> Array:
            return project(x, kernel, bias).reshape(x.shape[0], self.heads, width)

        # Scaling the query's weights is less work than scaling each edge's logits.
        scaled = {
            name: jnp.asarray(params[name], sum_type(nodes.dtype)) * width**-0.5
            for name in ("query_kernel", "query_bias")
            if name in params
        }
        queries = by_head(nodes.receivers, scaled["query_kernel"], scaled.get("query_bias"))
        # `key_bias` adds the same to all of a receiver's logits, so the softmax would undo it.
        keys = by_head(nodes.senders, params["key_kernel"], None)
        values = by_head(nodes.senders, params["value_kernel"], params.get("value_bias"))
        logits = ops.edge_dot(edges, keys, queries, self.backend)
        if inputs.edge_features is None:
            operands = self._operands(inputs, values, edge_logits=logits)
            return ops.attend(operands, self.backend), operands

        rows, kernel = _edge_rows(inputs.edge_features, params["edge_kernel"], self.heads)
        if kernel is not None:
            queries = jnp.einsum("nhw,fhw->nhf", queries, kernel)
        logits += ops.edge_dot(edges.incidence(), rows, queries, self.backend)
        operands = self._operands(inputs, values, edge_logits=logits)
        over_edges = dataclasses.replace(operands, values=rows, edges=edges.incidence())
        from_edges = ops.attend(over_edges, self.backend)
        if kernel is not None:
            from_edges = jnp.einsum("nhf,fhw->nhw", from_edges, kernel)
        return ops.attend(operands, self.backend) + from_edges, operands

    def _finish(self, params: Params, out: Array, x_receiver: Array) -> Array:
        if "root_kernel" not in params:
            return out
        root = project(x_receiver, params["root_kernel"], params.get("root_bias"))
        if "gate_kernel" not in params:
            return out + root
        on_out, on_root, on_difference = jnp.split(jnp.asarray(params["gate_kernel"], out.dtype), 3)
        gate = jax.nn.sigmoid(out @ (on_out + on_difference) + root @ (on_root - on_difference))
        return gate * root + (1 - gate) * out


def _edge_rows(
    features: Float[Array, "edge feature"], kernel: Array, heads: int
) -> tuple[Float[Array, "edge head row"], Float[Array, "feature head width"] | None]:
    """Give each edge its narrowest rows, and the kernel if it is still to be applied.

    Features narrower than a head stay as they are, and W_edge is applied once for each node.
    """
    n_edge, n_feature = features.shape
    width = kernel.shape[1] // heads
    if n_feature >= width:
        return project(features, kernel).reshape(n_edge, heads, width), None
    by_head = jnp.asarray(kernel, sum_type(features.dtype)).reshape(n_feature, heads, width)
    return jnp.broadcast_to(features[:, None], (n_edge, heads, n_feature)), by_head


@nnx_form
class TransformerConv(Transformer, NnxAttention):
    """Multi-head dot-product attention over a graph's edges (Shi et al. 2021).

    Example:
        >>> layer = nn.TransformerConv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 16)
    """


@linen_form
class LinenTransformerConv(Transformer, LinenLayer):
    """Multi-head dot-product attention over a graph's edges (Shi et al. 2021).

    Example:
        >>> layer = linen.TransformerConv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 16)
    """


_EXAMPLE = """
    >>> params = F.init_transformer(jax.random.key(0), 5, 8, heads=2)
    >>> F.transformer_conv(params, x, edges, heads=2).shape
    (3, 16)
"""
init_transformer = init_function(Transformer, "init_transformer", _EXAMPLE)
transformer_conv = layer_function(Transformer, "transformer_conv", _EXAMPLE)

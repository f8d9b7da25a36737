"""GATv2: attention whose ranking of the senders depends on the receiver."""

from dataclasses import KW_ONLY, field

import jax.numpy as jnp
from jaxtyping import Array

from glocal_jax import ops
from glocal_jax.nn.additive_attention import AdditiveAttention
from glocal_jax.nn.common.arrays import project
from glocal_jax.nn.common.attention import Inputs
from glocal_jax.nn.common.modules import NnxAttention, nnx_form
from glocal_jax.nn.common.parameters import (
    InFeatures,
    Layout,
    Params,
    bias_layout,
    glorot,
    two_widths,
)
from glocal_jax.nn.function_form import init_function, layer_function
from glocal_jax.nn.layer import INIT, definition
from glocal_jax.nn.linen_form import LinenLayer, linen_form


@definition
class GATv2(AdditiveAttention):
    """GATv2 (Brody, Alon and Yahav 2022).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij s_j + bias
        α_ij = softmax_j a · LeakyReLU(s_j + r_i + W_edge e_ij)
        s_j = W_sender x_j + b_sender,    r_i = W_receiver x_i + b_receiver

    The biases and the optional edge term are PyG's. The parameters are `sender_kernel` and
    `receiver_kernel`, of shape [in, heads * out], `sender_bias`, `receiver_bias`, `attention`, of
    shape [heads, out], `edge_kernel` and `bias`.

    Args:
        share_weights: whether the sender's kernel and bias serve the receiver too.
        use_beta: whether to scale each sender by its β, as Glocal does. A `beta` in the call
            always does.
    """

    _: KW_ONLY
    share_weights: bool = field(default=False, metadata=INIT)
    use_beta: bool = False

    def _layout(self, in_features: InFeatures) -> Layout:
        sender_width, receiver_width = two_widths(in_features, self.share_weights)
        all_heads, out_width = self._widths()
        layout: Layout = {"attention": (glorot, (self.heads, self.out_features))}
        layout["sender_kernel"] = glorot, (sender_width, all_heads)
        layout |= bias_layout(all_heads, self.use_bias, "sender_bias")
        if not self.share_weights:
            layout["receiver_kernel"] = glorot, (receiver_width, all_heads)
            layout |= bias_layout(all_heads, self.use_bias, "receiver_bias")
        layout |= bias_layout(out_width, self.use_bias)
        if self.edge_features:
            layout["edge_kernel"] = glorot, (self.edge_features, all_heads)
        return layout | self._residual_layout(receiver_width, out_width)

    def _needs_beta(self) -> bool:
        return self.use_beta

    def _attend(self, params: Params, inputs: Inputs) -> tuple[Array, ops.Attention]:
        nodes, edges = inputs.nodes, inputs.edges
        at_sender = _project(nodes.senders, params, "sender")
        if "receiver_kernel" in params:
            at_receiver = _project(nodes.receivers, params, "receiver")
        else:
            at_receiver = (
                _project(nodes.receivers, params, "sender") if nodes.bipartite else at_sender
            )
        wide, all_heads = at_sender.dtype, at_sender.shape[1]
        attention = jnp.asarray(params["attention"], wide)
        if inputs.edge_features is None:
            n_message = edges.n_edge + (edges.n_loop if self.self_loops else 0)
            features, kernel = jnp.zeros((n_message, 0), wide), jnp.zeros((0, all_heads), wide)
        else:
            features = self._message_features(inputs.edge_features, edges)
            kernel = jnp.asarray(params["edge_kernel"], wide)
        terms = ops.GATv2(
            at_sender,
            at_receiver,
            attention,
            features,
            kernel,
            edges,
            self_loops=self.self_loops,
            slope=float(self.negative_slope),
        )
        operands = self._operands(
            inputs,
            values=at_sender.reshape(edges.n_sender, *attention.shape),
            self_loops=self.self_loops,
            edge_logits=ops.gatv2_logits(terms, self.backend),
            beta=inputs.beta,
        )
        return ops.attend(operands, self.backend), operands


def _project(x: Array, params: Params, side: str) -> Array:
    return project(x, params[f"{side}_kernel"], params.get(f"{side}_bias"))


@nnx_form
class GATv2Conv(GATv2, NnxAttention):
    """Attention whose ranking of the senders depends on the receiver (Brody et al. 2022).

    Example:
        >>> layer = nn.GATv2Conv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 16)
    """


@linen_form
class LinenGATv2Conv(GATv2, LinenLayer):
    """Attention whose ranking of the senders depends on the receiver (Brody et al. 2022).

    Example:
        >>> layer = linen.GATv2Conv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 16)
    """


_EXAMPLE = """
    >>> params = F.init_gatv2(jax.random.key(0), 5, 8, heads=2)
    >>> F.gatv2_conv(params, x, edges).shape
    (3, 16)
"""
init_gatv2 = init_function(GATv2, "init_gatv2", _EXAMPLE)
gatv2_conv = layer_function(GATv2, "gatv2_conv", _EXAMPLE)

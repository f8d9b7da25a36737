"""Glocal attention: GAT with each sender scaled by its global importance β."""

import dataclasses
from dataclasses import KW_ONLY, field

import jax.numpy as jnp
from jaxtyping import Array, Float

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
class Glocal(AdditiveAttention):
    """Glocal attention (Prasad and Kan 2019, Eq. 13).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij β_j W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    β is a global score of each node, such as `graphs.textrank`. It has a gradient, so it can be
    learned. The edge term is optional, and is not in the paper. W is `kernel`, of shape
    [in, heads * out]; each a is `sender_attention`, `receiver_attention` or `edge_attention`, of
    shape [heads, out]; and W_edge is `edge_kernel`.

    Args:
        additive: use Eq. 12, which adds Σ_j β_j W_β x_j, through `beta_kernel`, to plain GAT.
        normalise_beta: rescale the weights that β enters to sum to one at each node.
        share_weights: whether W also projects the receivers, or `receiver_kernel` does. By default
            it does unless `in_features` is a pair; in Linen, unless the two widths differ.
    """

    _: KW_ONLY
    additive: bool = field(default=False, metadata=INIT)
    normalise_beta: bool = False
    share_weights: bool | None = field(default=None, metadata=INIT)

    def _layout(self, in_features: InFeatures) -> Layout:
        shared = self.share_weights
        if shared is None:
            shared = not isinstance(in_features, tuple)
        sender_width, receiver_width = two_widths(in_features, shared)
        all_heads, out_width = self._widths()
        kernel = glorot, (sender_width, all_heads)
        vector = glorot, (self.heads, self.out_features)
        layout: Layout = {"kernel": kernel, "sender_attention": vector}
        layout["receiver_attention"] = vector
        if self.additive:
            layout["beta_kernel"] = kernel
        layout |= bias_layout(out_width, self.use_bias)
        if self.edge_features:
            layout["edge_kernel"] = glorot, (self.edge_features, all_heads)
            layout["edge_attention"] = vector
        if not shared:
            layout["receiver_kernel"] = glorot, (receiver_width, all_heads)
        return layout | self._residual_layout(receiver_width, out_width)

    def _needs_beta(self) -> bool:
        return True

    def _attend(self, params: Params, inputs: Inputs) -> tuple[Array, ops.Attention]:
        nodes, additive = inputs.nodes, "beta_kernel" in params
        values = project(nodes.senders, params["kernel"])
        values = values.reshape(inputs.edges.n_sender, *params["sender_attention"].shape)
        operands = self._operands(
            inputs,
            values,
            self_loops=self.self_loops,
            sender_attention=jnp.asarray(params["sender_attention"], values.dtype),
            edge_logits=self._edge_logits(params, inputs),
            beta=None if additive else inputs.beta,
            slope=float(self.negative_slope),
            **_receiver_term(params, inputs, values.dtype),
        )
        out = ops.attend(operands, self.backend)
        if additive:
            out += self._beta_sum(params, inputs).reshape(out.shape)
        elif self.normalise_beta:
            out = _divide(out, _total_weight(operands, self.backend))
        return out, operands

    def _edge_logits(self, params: Params, inputs: Inputs) -> Float[Array, "message head"] | None:
        if inputs.edge_features is None:
            return None
        features = self._message_features(inputs.edge_features, inputs.edges)
        return _logits(features, params["edge_kernel"], params["edge_attention"])

    def _beta_sum(self, params: Params, inputs: Inputs) -> Float[Array, "receiver feature"]:
        """Give the second sum of Eq. 12."""
        edges = inputs.edges.with_self_loops() if self.self_loops else inputs.edges
        values = project(inputs.nodes.senders, params["beta_kernel"])
        beta = jnp.ones_like(values[:, :1]) if inputs.beta is None else inputs.beta[:, None]
        sums = ops.aggregate(edges, values * beta, backend=self.backend)
        if not self.normalise_beta:
            return sums
        return _divide(sums, ops.aggregate(edges, beta, backend=self.backend))


def _logits(rows: Array, kernel: Array, attention: Array) -> Float[Array, "row head"]:
    """The kernel meets the attention vector first, so that no row is projected to a full width."""
    wide = jnp.promote_types(rows.dtype, jnp.float32)
    by_head = jnp.asarray(kernel, wide).reshape(-1, *attention.shape)
    return project(rows, jnp.sum(by_head * jnp.asarray(attention, wide)[None], axis=-1))


def _receiver_term(params: Params, inputs: Inputs, dtype: jnp.dtype) -> dict[str, Array]:
    """Where the receivers are the senders, the back end finds their logits from the values."""
    attention = params["receiver_attention"]
    if not inputs.nodes.bipartite and "receiver_kernel" not in params:
        return {"receiver_attention": jnp.asarray(attention, dtype)}
    kernel = params.get("receiver_kernel", params["kernel"])
    return {"receiver_logits": _logits(inputs.nodes.receivers, kernel, attention)}


def _divide(sums: Array, totals: Array) -> Array:
    return sums / jnp.where(totals == 0, 1, totals)


def _total_weight(operands: ops.Attention, backend: ops.Backend) -> Float[Array, "receiver head 1"]:
    """Sum α times β at each node, by attending to a 1 that travels beside the sender's logit."""
    as_sender, as_receiver = operands.node_logits()
    pick_logit = jnp.tile(jnp.array([[1, 0]], as_sender.dtype), (as_sender.shape[1], 1))
    of_ones = dataclasses.replace(
        operands,
        values=jnp.stack([as_sender, jnp.ones_like(as_sender)], axis=-1),
        sender_attention=pick_logit,
        receiver_attention=None,
        receiver_logits=as_receiver,
        rate=0.0,
        bfloat16=False,
    )
    return ops.attend(of_ones, backend)[..., 1:]


@nnx_form
class GlocalConv(Glocal, NnxAttention):
    """Graph attention with each sender scaled by its β (Prasad and Kan 2019, Eq. 13).

    Example:
        >>> layer = nn.GlocalConv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges, beta=jnp.array([0.5, 1.0, 1.5])).shape
        (3, 16)
    """


@linen_form
class LinenGlocalConv(Glocal, LinenLayer):
    """Graph attention with each sender scaled by its β (Prasad and Kan 2019, Eq. 13).

    Example:
        >>> layer, beta = linen.GlocalConv(8, heads=2), jnp.array([0.5, 1.0, 1.5])
        >>> variables = layer.init(jax.random.key(0), x, edges, beta=beta)
        >>> layer.apply(variables, x, edges, beta=beta).shape
        (3, 16)
    """


_EXAMPLE = """
    >>> params = F.init_attention(jax.random.key(0), 5, 8, heads=2)
    >>> F.glocal_conv(params, x, edges, beta=jnp.array([0.5, 1.0, 1.5])).shape
    (3, 16)
"""
init_attention = init_function(Glocal, "init_attention", _EXAMPLE)
glocal_conv = layer_function(Glocal, "glocal_conv", _EXAMPLE)

"""Glocal attention (Prasad and Kan 2019, Eq. 13):

    out_i = Σ_j α_ij β_j W x_j
    α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

The edge term is optional, and is not in the paper.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen, nnx
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn.attention import finish, message_features, operands
from glocal_jax.nn.graph_io import project, read_beta, read_edges, read_features
from glocal_jax.nn.modules import AttentionLayer, LinenAttentionLayer, option
from glocal_jax.nn.parameters import Layout, Params, bias_layout, check_sizes, glorot, initialise


def _layout(
    in_features: int,
    out_features: int,
    heads: int,
    concat: bool,
    use_bias: bool,
    additive: bool,
    edge_features: int | None,
) -> Layout:
    check_sizes(in_features=in_features, out_features=out_features, heads=heads)
    row, vector = heads * out_features, (glorot, (heads, out_features))
    layout: Layout = {"kernel": (glorot, (in_features, row))}
    layout |= {"sender_attention": vector, "receiver_attention": vector}
    if additive:
        layout["beta_kernel"] = layout["kernel"]
    layout |= bias_layout(row if concat else out_features, use_bias)
    if edge_features:
        check_sizes(edge_features=edge_features)
        layout |= {"edge_kernel": (glorot, (edge_features, row)), "edge_attention": vector}
    return layout


def init_attention(
    key: PRNGKeyArray,
    in_features: int,
    out_features: int,
    heads: int = 1,
    *,
    concat: bool = True,
    use_bias: bool = True,
    additive: bool = False,
    edge_features: int | None = None,
) -> Params:
    """Make parameters for `glocal_conv` or `gat_conv`, with `out_features` for each head."""
    sizes = in_features, out_features, heads
    return initialise(_layout(*sizes, concat, use_bias, additive, edge_features), key)


@jax.named_scope("glocal_conv")
def glocal_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    beta: Any = None,
    concat: bool = True,
    self_loops: bool = True,
    normalise_beta: bool = False,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    key: PRNGKeyArray | None = None,
    return_weights: bool = False,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> Any:
    """Apply Glocal attention, with no activation: Eq. 13, or Eq. 12 given a "beta_kernel".

    `dropout` applies to the attention weights, and only when there is a `key`. With
    `normalise_beta`, the weights that β enters are rescaled to sum to one at each node. Given an
    "edge_kernel", it reads `graph.edges["features"]`.
    """
    features = read_features(graph, dtype)
    n_node, (heads, width) = len(features), params["sender_attention"].shape
    beta, edges = read_beta(graph, beta, n_node), read_edges(graph, n_node)
    additive = "beta_kernel" in params
    a = operands(
        project(features, params["kernel"]).reshape(n_node, heads, width),
        *(edges, None if additive else beta, dropout, key, features.dtype),
        vectors=(params["sender_attention"], params["receiver_attention"]),
        self_loops=self_loops,
        edge_logits=_edge_terms(params, graph, edges, self_loops, backend),
        slope=negative_slope,
    )
    out = ops.attend(a, backend)
    if additive:
        values = project(features, params["beta_kernel"])
        out += _beta_sum(values, beta, a.messages(), normalise_beta, backend).reshape(out.shape)
    elif normalise_beta:
        out = _divide(out, _total_weight(a, backend))
    return finish(graph, out, a, params, concat, return_weights, backend, features.dtype)


def _edge_terms(
    params: Params, graph: GraphsTuple, edges: ops.Edges, self_loops: bool, backend: ops.Backend
) -> Float[Array, "message head"] | None:
    """The kernel meets the attention vector first, so no edge is projected to a whole row."""
    if "edge_kernel" not in params:
        return None
    kernel, vector = (jnp.asarray(params[n], "float32") for n in ("edge_kernel", "edge_attention"))
    per_head = jnp.sum(kernel.reshape(-1, *vector.shape) * vector[None], axis=-1)
    return message_features(graph, len(kernel), edges, self_loops, backend) @ per_head


def _divide(sums: Array, totals: Array) -> Array:
    return sums / jnp.where(totals == 0, 1, totals)


def _beta_sum(
    values: Array, beta: Array, edges: ops.Edges, normalise: bool, backend: ops.Backend
) -> Array:
    """Give the second sum of Eq. 12."""

    def over_neighbours(rows: Array) -> Array:
        return ops.aggregate(edges, rows, backend=backend)

    sums = over_neighbours(values * beta[:, None])
    return _divide(sums, over_neighbours(beta[:, None])) if normalise else sums


def _total_weight(a: ops.Attention, backend: ops.Backend) -> Float[Array, "node head 1"]:
    """Sum α times β at each node, by attending to a 1 that travels beside the two logits."""
    as_sender, as_receiver = a.node_logits()
    pick = jnp.broadcast_to(jnp.eye(3, dtype=jnp.float32)[:, None], (3, as_sender.shape[1], 3))
    ones = dataclasses.replace(
        a,
        values=jnp.stack([as_sender, as_receiver, jnp.ones_like(as_sender)], axis=-1),
        sender_attention=pick[0],
        receiver_attention=pick[1],
        rate=0.0,
        bfloat16=False,
    )
    return ops.attend(ones, backend)[..., 2:]


class GlocalConv(AttentionLayer):
    """Multi-head graph attention, with each sender scaled by its β (Glocal, Eq. 13).

    Args:
        out_features: the width of one head.
        concat: whether heads are joined (Eq. 9) or averaged (Eq. 10).
        self_loops: whether each node attends to itself, exactly once whatever loops it has.
        additive: use Eq. 12, which adds a β-weighted sum, through `beta_kernel`, to plain GAT.
        normalise_beta: rescale the weights that β enters to sum to one at each node.
        edge_features: the width of `graph.edges["features"]`, if they are to enter the logits.
        negative_slope: that of the LeakyReLU on the logits.
        dropout: the rate on attention weights. `eval()` turns it off.
        dtype: the type of the projection and the result; by default the features' type.
    """

    sender_attention: nnx.Param
    receiver_attention: nnx.Param

    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        *,
        concat: bool = True,
        self_loops: bool = True,
        additive: bool = False,
        normalise_beta: bool = False,
        edge_features: int | None = None,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        use_bias: bool = True,
        backend: ops.Backend = "auto",
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        sizes = in_features, out_features, heads
        layout = _layout(*sizes, concat, use_bias, additive, edge_features)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self._set_attention(concat, self_loops, negative_slope, dropout, rngs)
        self.normalise_beta = normalise_beta

    def _attend(self, graph: GraphsTuple, beta: Any, **options: Any) -> Any:
        options |= {"beta": beta, "normalise_beta": self.normalise_beta}
        return self._apply(glocal_conv, graph, **options)


class LinenGlocalConv(LinenAttentionLayer):
    """See `glocal_jax.nn.GlocalConv`."""

    additive: bool = option(False)
    normalise_beta: bool = option(False)

    _function = staticmethod(glocal_conv)

    @linen.compact
    def __call__(self, graph: GraphsTuple, *, deterministic: bool = False, **options: Any) -> Any:
        """`options` are `return_weights` and, but for GAT, `beta`."""
        sizes = read_features(graph).shape[1], self.out_features, self.heads
        layout = _layout(*sizes, self.concat, self.use_bias, self.additive, self.edge_features)
        own = self._options(deterministic) | {"normalise_beta": self.normalise_beta}
        return self._run(self._function, layout, graph, **own, **options)

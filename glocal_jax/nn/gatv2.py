"""GATv2 (Brody, Alon and Yahav 2022):

    out_i = Σ_j α_ij β_j s_j,    s_j = W_sender x_j + b_sender,    r_i likewise
    α_ij = softmax_j a · LeakyReLU(s_j + r_i + W_edge e_ij)

The biases and the edge term are PyG's. β is 1 unless asked for.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen, nnx
from jaxtyping import Array, PRNGKeyArray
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
    share_weights: bool,
    edge_features: int | None,
) -> Layout:
    check_sizes(in_features=in_features, out_features=out_features, heads=heads)
    row = heads * out_features
    layout: Layout = {"attention": (glorot, (heads, out_features))}
    for side in ["sender"] if share_weights else ["sender", "receiver"]:
        layout[f"{side}_kernel"] = glorot, (in_features, row)
        layout |= bias_layout(row, use_bias, f"{side}_bias")
    layout |= bias_layout(row if concat else out_features, use_bias)
    if edge_features:
        check_sizes(edge_features=edge_features)
        layout["edge_kernel"] = glorot, (edge_features, row)
    return layout


def init_gatv2(
    key: PRNGKeyArray,
    in_features: int,
    out_features: int,
    heads: int = 1,
    *,
    concat: bool = True,
    use_bias: bool = True,
    share_weights: bool = False,
    edge_features: int | None = None,
) -> Params:
    """Make parameters for `gatv2_conv`, with `out_features` for each head."""
    sizes = in_features, out_features, heads
    return initialise(_layout(*sizes, concat, use_bias, share_weights, edge_features), key)


@jax.named_scope("gatv2_conv")
def gatv2_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    use_beta: bool = False,
    beta: Any = None,
    concat: bool = True,
    self_loops: bool = True,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    key: PRNGKeyArray | None = None,
    return_weights: bool = False,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> Any:
    """Apply GATv2, with no activation. With `use_beta` or a `beta`, senders are scaled by β.

    With no "receiver_kernel" the sender's serves both ends. The rest is as in `glocal_conv`.
    """
    features = read_features(graph, dtype)
    n_node, attention = len(features), jnp.asarray(params["attention"], jnp.float32)
    edges = read_edges(graph, n_node)

    def rows(side: str) -> Array:
        out, bias = project(features, params[f"{side}_kernel"]), params.get(f"{side}_bias")
        return out if bias is None else out + jnp.asarray(bias, jnp.float32)[None]

    sent = rows("sender")
    received = rows("receiver") if "receiver_kernel" in params else sent
    kernel = jnp.asarray(params.get("edge_kernel", sent[:0]), jnp.float32)
    of_messages = (
        message_features(graph, len(kernel), edges, self_loops, backend)
        if len(kernel)
        else jnp.zeros((edges.n_edge + self_loops * n_node, 0), jnp.float32)
    )
    pairs = ops.GATv2(
        sent, received, attention, of_messages, kernel, edges, self_loops, float(negative_slope)
    )
    beta = read_beta(graph, beta, n_node) if use_beta or beta is not None else None
    values, logits = sent.reshape(n_node, *attention.shape), ops.gatv2_logits(pairs, backend)
    a = operands(
        values, edges, beta, dropout, key, features.dtype, self_loops=self_loops, edge_logits=logits
    )
    out = ops.attend(a, backend)
    return finish(graph, out, a, params, concat, return_weights, backend, features.dtype)


class GATv2Conv(AttentionLayer):
    """Multi-head attention whose ranking of senders depends on the receiver, with PyG's defaults.

    Args:
        share_weights: project senders and receivers by one kernel.
        use_beta: scale each sender by its β, as `GlocalConv` does. The rest are as there.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        *,
        concat: bool = True,
        self_loops: bool = True,
        share_weights: bool = False,
        use_beta: bool = False,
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
        layout = _layout(*sizes, concat, use_bias, share_weights, edge_features)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self._set_attention(concat, self_loops, negative_slope, dropout, rngs)
        self.use_beta = use_beta

    def _attend(self, graph: GraphsTuple, beta: Any, **options: Any) -> Any:
        return self._apply(gatv2_conv, graph, use_beta=self.use_beta, beta=beta, **options)


class LinenGATv2Conv(LinenAttentionLayer):
    """See `glocal_jax.nn.GATv2Conv`."""

    share_weights: bool = option(False)
    use_beta: bool = option(False)

    @linen.compact
    def __call__(self, graph: GraphsTuple, *, deterministic: bool = False, **options: Any) -> Any:
        """`options` are `return_weights` and `beta`."""
        sizes = read_features(graph).shape[1], self.out_features, self.heads
        layout = _layout(*sizes, self.concat, self.use_bias, self.share_weights, self.edge_features)
        own = self._options(deterministic) | {"use_beta": self.use_beta}
        return self._run(gatv2_conv, layout, graph, **own, **options)

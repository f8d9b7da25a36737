"""Graph convolution (Kipf and Welling 2017; the Glocal paper's Eq. 5):

    out = D^-1/2 (A + I) D^-1/2 X W

A holds the edges' weights, if there are any, and D the degrees of A + I.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen, nnx
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.fields import edge_weights
from glocal_jax.nn.degrees import check_degrees, incoming, inverse_root, read_weights
from glocal_jax.nn.graph_io import project, read_beta, read_edges, read_features, write_features
from glocal_jax.nn.modules import Convolution, LinenConvolution, option
from glocal_jax.nn.parameters import Layout, Params, bias_layout, check_sizes, glorot, initialise


def _layout(in_features: int, out_features: int, use_bias: bool) -> Layout:
    check_sizes(in_features=in_features, out_features=out_features)
    return {"kernel": (glorot, (in_features, out_features))} | bias_layout(out_features, use_bias)


def init_gcn(
    key: PRNGKeyArray, in_features: int, out_features: int, *, use_bias: bool = True
) -> Params:
    """Make parameters for `gcn_conv`."""
    return initialise(_layout(in_features, out_features, use_bias), key)


def _loop_weights(
    weights: Array, edges: ops.Edges, n_node: int, backend: ops.Backend
) -> Float[Array, "node 1"] | float:
    """Give each node's loop the weight that the input gives it (the mean of several), or 1."""
    senders, receivers = edges.senders, edges.receivers
    loops = ops.Edges(jnp.where(senders == receivers, senders, -1), receivers, n_node)
    count = incoming(jnp.ones_like(weights), loops, n_node, backend)
    return jnp.where(count > 0, incoming(weights, loops, n_node, backend) / count.clip(1), 1)


@jax.named_scope("gcn_conv")
def gcn_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    use_beta: bool = False,
    beta: Any = None,
    self_loops: bool = True,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> GraphsTuple:
    """Apply Eq. 5, with no activation. With `use_beta` or a `beta`, senders are scaled by β."""
    features = read_features(graph, dtype)
    n_node = len(features)
    edges = read_edges(graph, n_node)

    def degrees(weights: Array, edges: ops.Edges, n_node: int, backend: ops.Backend) -> Array:
        if not self_loops:
            return incoming(weights, edges, n_node, backend)
        own = _loop_weights(weights, edges, n_node, backend)
        return incoming(weights, edges.without_self_loops(), n_node, backend) + own

    check_degrees(graph, n_node, degrees)
    weights = read_weights(graph, edges)
    weighted = self_loops and edge_weights(graph) is not None
    own = _loop_weights(weights, edges, n_node, backend) if weighted else float(self_loops)
    edges = edges.without_self_loops() if self_loops else edges
    norm = inverse_root(incoming(weights, edges, n_node, backend) + own)
    values = project(features, params["kernel"]) * norm
    if use_beta or beta is not None:
        values *= read_beta(graph, beta, n_node)[:, None]
    out = (ops.aggregate(edges, values, "sum", weights, backend) + own * values) * norm
    return write_features(graph, out, params, features.dtype)


class GCNConv(Convolution):
    """Graph convolution (Eq. 5) over `edges["weight"]`, if any. `use_beta` scales senders by β."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        use_beta: bool = False,
        self_loops: bool = True,
        use_bias: bool = True,
        backend: ops.Backend = "auto",
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        rngs: nnx.Rngs,
    ) -> None:
        layout = _layout(in_features, out_features, use_bias)
        super().__init__(layout, backend, dtype, param_dtype, rngs)
        self.use_beta, self.self_loops = use_beta, self_loops

    def __call__(self, graph: GraphsTuple, *, beta: Any = None) -> GraphsTuple:
        options = {"use_beta": self.use_beta, "self_loops": self.self_loops}
        return self._apply(gcn_conv, graph, beta=beta, **options)


class LinenGCNConv(LinenConvolution):
    """See `glocal_jax.nn.GCNConv`."""

    use_beta: bool = option(False)
    self_loops: bool = option(True)

    @linen.compact
    def __call__(self, graph: GraphsTuple, *, beta: Any = None) -> GraphsTuple:
        layout = _layout(read_features(graph).shape[1], self.out_features, self.use_bias)
        options = {"use_beta": self.use_beta, "self_loops": self.self_loops}
        return self._run(gcn_conv, layout, graph, beta=beta, **options)

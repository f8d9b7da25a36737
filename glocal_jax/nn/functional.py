"""The graph layers as pure functions `layer(params, graph)`, and their initialisers.

`params` is a dict under the names that the modules use. With `functools.partial` a layer is a
graph-to-graph function like jraph's own models.
"""

from glocal_jax.nn.attention import AttentionWeights, attend
from glocal_jax.nn.cheb import cheb_conv, init_cheb
from glocal_jax.nn.gat import gat_conv
from glocal_jax.nn.gatv2 import gatv2_conv, init_gatv2
from glocal_jax.nn.gcn import gcn_conv, init_gcn
from glocal_jax.nn.glocal import glocal_conv, init_attention
from glocal_jax.nn.graph_norm import graph_norm, init_graph_norm
from glocal_jax.ops import aggregate, edge_dot

__all__ = [
    "AttentionWeights",
    "aggregate",
    "attend",
    "cheb_conv",
    "edge_dot",
    "gat_conv",
    "gatv2_conv",
    "gcn_conv",
    "glocal_conv",
    "graph_norm",
    "init_attention",
    "init_cheb",
    "init_gatv2",
    "init_gcn",
    "init_graph_norm",
]

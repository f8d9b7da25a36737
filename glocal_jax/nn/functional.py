"""The primitives, and the graph layers as pure functions with their initialisers.

A layer is `layer(params, x, edges)`, or `layer(params, graph)` from graph to graph like jraph's own
models. `params` is a dict under the names that the modules use.
"""

from glocal_jax.nn.attend import attend
from glocal_jax.nn.cheb import cheb_conv, init_cheb
from glocal_jax.nn.common.attention import AttentionWeights
from glocal_jax.nn.gat import gat_conv, init_gat
from glocal_jax.nn.gatv2 import gatv2_conv, init_gatv2
from glocal_jax.nn.gcn import gcn_conv, init_gcn
from glocal_jax.nn.gin import gin_conv, init_gin
from glocal_jax.nn.gine import gine_conv, init_gine
from glocal_jax.nn.glocal import glocal_conv, init_attention, init_glocal
from glocal_jax.nn.graph_norm import graph_norm, init_graph_norm
from glocal_jax.nn.interaction import init_interaction_network, interaction_network
from glocal_jax.nn.sage import init_sage, sage_conv
from glocal_jax.nn.transformer import init_transformer, transformer_conv
from glocal_jax.ops import aggregate, at_receivers, at_senders, collect, edge_dot, relu_sum

__all__ = [
    "AttentionWeights",
    "aggregate",
    "at_receivers",
    "at_senders",
    "attend",
    "cheb_conv",
    "collect",
    "edge_dot",
    "gat_conv",
    "gatv2_conv",
    "gcn_conv",
    "gin_conv",
    "gine_conv",
    "glocal_conv",
    "graph_norm",
    "init_attention",
    "init_cheb",
    "init_gat",
    "init_gatv2",
    "init_gcn",
    "init_gin",
    "init_gine",
    "init_glocal",
    "init_graph_norm",
    "init_interaction_network",
    "init_sage",
    "init_transformer",
    "interaction_network",
    "relu_sum",
    "sage_conv",
    "transformer_conv",
]

"""The graph layers as Flax Linen modules, with the NNX modules' options and parameter names.

The input width is inferred. Attention dropout draws on the "dropout" stream.
"""

from glocal_jax.nn.cheb import LinenChebConv as ChebConv
from glocal_jax.nn.gat import LinenGATConv as GATConv
from glocal_jax.nn.gatv2 import LinenGATv2Conv as GATv2Conv
from glocal_jax.nn.gcn import LinenGCNConv as GCNConv
from glocal_jax.nn.gin import LinenGINConv as GINConv
from glocal_jax.nn.gine import LinenGINEConv as GINEConv
from glocal_jax.nn.glocal import LinenGlocalConv as GlocalConv
from glocal_jax.nn.graph_norm import LinenGraphNorm as GraphNorm
from glocal_jax.nn.sage import LinenSAGEConv as SAGEConv
from glocal_jax.nn.transformer import LinenTransformerConv as TransformerConv

__all__ = [
    "ChebConv",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GlocalConv",
    "GraphNorm",
    "SAGEConv",
    "TransformerConv",
]

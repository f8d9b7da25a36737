"""The graph layers as Flax Linen modules, with the NNX modules' options and parameter names.

The input width is inferred. Attention dropout draws on the "dropout" stream.
"""

from glocal_jax.nn.cheb import LinenChebConv as ChebConv
from glocal_jax.nn.gat import LinenGATConv as GATConv
from glocal_jax.nn.gatv2 import LinenGATv2Conv as GATv2Conv
from glocal_jax.nn.gcn import LinenGCNConv as GCNConv
from glocal_jax.nn.glocal import LinenGlocalConv as GlocalConv
from glocal_jax.nn.graph_norm import LinenGraphNorm as GraphNorm

__all__ = ["ChebConv", "GATConv", "GATv2Conv", "GCNConv", "GlocalConv", "GraphNorm"]

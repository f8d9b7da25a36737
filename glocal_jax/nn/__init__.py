"""Flax NNX modules. `functional` has the graph layers as pure functions, `linen` for Linen."""

from glocal_jax.nn import functional
from glocal_jax.nn.backends import use_backend
from glocal_jax.nn.cheb import ChebConv
from glocal_jax.nn.common.attention import AttentionWeights
from glocal_jax.nn.gat import GATConv
from glocal_jax.nn.gatv2 import GATv2Conv
from glocal_jax.nn.gcn import GCNConv
from glocal_jax.nn.gin import GINConv
from glocal_jax.nn.gine import GINEConv
from glocal_jax.nn.glocal import GlocalConv
from glocal_jax.nn.graph_norm import GraphNorm
from glocal_jax.nn.interaction import InteractionNetwork
from glocal_jax.nn.lstm import BiLSTM
from glocal_jax.nn.pooling import pool
from glocal_jax.nn.pyg.convert import from_pyg
from glocal_jax.nn.sage import SAGEConv
from glocal_jax.nn.transformer import TransformerConv
from glocal_jax.nn.word_attention import WordAttention
from glocal_jax.ops import dropout

__all__ = [
    "AttentionWeights",
    "BiLSTM",
    "ChebConv",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GlocalConv",
    "GraphNorm",
    "InteractionNetwork",
    "SAGEConv",
    "TransformerConv",
    "WordAttention",
    "dropout",
    "from_pyg",
    "functional",
    "pool",
    "use_backend",
]

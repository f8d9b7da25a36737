"""Flax NNX modules. `functional` has the graph layers as pure functions, `linen` for Linen."""

from glocal_jax.nn import functional
from glocal_jax.nn.functional import AttentionWeights
from glocal_jax.nn.graph_layers import ChebConv, GATConv, GCNConv, GlocalConv
from glocal_jax.nn.lstm import BiLSTM
from glocal_jax.nn.word_attention import WordAttention
from glocal_jax.ops import dropout

__all__ = [
    "AttentionWeights",
    "BiLSTM",
    "ChebConv",
    "GATConv",
    "GCNConv",
    "GlocalConv",
    "WordAttention",
    "dropout",
    "functional",
]

"""The graph primitives: their operands, the table of back ends, and one module for each."""

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.graph.aggregation import aggregate, collect, edge_dot, take_senders
from glocal_jax.ops.graph.operands import Attention, GATv2
from glocal_jax.ops.graph.primitives import attend, attention_weights, gatv2_logits

__all__ = [
    "Attention",
    "Edges",
    "GATv2",
    "aggregate",
    "attend",
    "attention_weights",
    "collect",
    "edge_dot",
    "gatv2_logits",
    "take_senders",
]

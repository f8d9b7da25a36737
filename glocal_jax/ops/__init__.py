"""The primitives under the graph layers and the BiLSTM, with one file for each back end."""

from glocal_jax.ops.graph.backends import Backend, attend, check_backend, default_backend, propagate
from glocal_jax.ops.graph.operands import Attention, Edges
from glocal_jax.ops.graph.segment import attention_weights
from glocal_jax.ops.randomness import dropout, seed_from

__all__ = [
    "Attention",
    "Backend",
    "Edges",
    "attend",
    "attention_weights",
    "check_backend",
    "default_backend",
    "dropout",
    "propagate",
    "seed_from",
]

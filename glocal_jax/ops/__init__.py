"""The primitives under the graph layers and the BiLSTM, with one file for each back end."""

from glocal_jax.ops.backends import Backend, attend, check_backend, default_backend, propagate
from glocal_jax.ops.operands import Attention, Edges
from glocal_jax.ops.randomness import dropout, seed_from
from glocal_jax.ops.segment import attention_weights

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

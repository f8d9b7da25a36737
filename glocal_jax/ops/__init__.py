"""The primitives under the graph layers and the BiLSTM, and the tables of their back ends.

The layers call the graph primitives of `ops.graph`. Those here keep their released signatures.
"""

from glocal_jax.ops.graph.backends import BACKENDS, Backend
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.randomness import dropout, seed_from
from glocal_jax.ops.released import (
    Attention,
    Edges,
    Pairs,
    attend,
    attention_weights,
    collect,
    pair_logits,
    propagate,
)
from glocal_jax.ops.table import BackendTable

ALL_BACKENDS = BackendTable({**LSTM_BACKENDS, **BACKENDS})  # what a whole model may be given

check_backend = BACKENDS.check
default_backend = BACKENDS.default
runnable_backends = BACKENDS.runnable
default_lstm_backend = LSTM_BACKENDS.default

__all__ = [
    "ALL_BACKENDS",
    "BACKENDS",
    "LSTM_BACKENDS",
    "Attention",
    "Backend",
    "Edges",
    "Pairs",
    "attend",
    "attention_weights",
    "check_backend",
    "collect",
    "default_backend",
    "default_lstm_backend",
    "dropout",
    "pair_logits",
    "propagate",
    "runnable_backends",
    "seed_from",
]

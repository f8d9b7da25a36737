"""The primitives under the graph layers and the BiLSTM, and the tables of their back ends."""

from glocal_jax.ops.backends.registry import BACKENDS, Backend
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.operands import Attention, GATv2
from glocal_jax.ops.primitives import (
    aggregate,
    attend,
    attention_weights,
    collect,
    edge_dot,
    gatv2_logits,
    take_senders,
)
from glocal_jax.ops.randomness import dropout, seed_from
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
    "GATv2",
    "aggregate",
    "attend",
    "attention_weights",
    "check_backend",
    "collect",
    "default_backend",
    "default_lstm_backend",
    "dropout",
    "edge_dot",
    "gatv2_logits",
    "runnable_backends",
    "seed_from",
    "take_senders",
]

"""The primitives under the graph layers and the BiLSTM, and the tables of their back ends."""

import dataclasses

from glocal_jax.ops.backends.registry import BACKENDS, Backend
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.operands import Attention, GATv2
from glocal_jax.ops.primitives import (
    aggregate,
    at_receivers,
    at_senders,
    attend,
    attention_weights,
    collect,
    edge_dot,
    gatv2_logits,
    relu_sum,
)
from glocal_jax.ops.randomness import dropout, seed_from
from glocal_jax.ops.table import BackendTable
from glocal_jax.ops.verify import self_test

# The self-test runs the primitives, which read the table. So the two are joined here, above both.
BACKENDS["cuda"] = dataclasses.replace(BACKENDS["cuda"], device_fault=self_test.device_fault)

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
    "at_receivers",
    "at_senders",
    "attend",
    "attention_weights",
    "check_backend",
    "collect",
    "default_backend",
    "default_lstm_backend",
    "dropout",
    "edge_dot",
    "gatv2_logits",
    "relu_sum",
    "runnable_backends",
    "seed_from",
]

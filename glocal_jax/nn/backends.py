"""Change the back end of a model that is already built."""

from flax import nnx

from glocal_jax import ops
from glocal_jax.nn.lstm import BiLSTM
from glocal_jax.nn.modules import Convolution
from glocal_jax.ops.table import OTHER


def use_backend(model: nnx.Module, backend: str) -> None:
    """Set the back end of each graph layer and BiLSTM in a model, in place.

    A layer whose kind lacks the name takes its plain XLA back end: a BiLSTM runs "scan" in a model
    whose graph layers run "segment" or "cuda".
    """
    ops.ALL_BACKENDS.check(backend)
    for _, layer in nnx.iter_graph(model):
        if isinstance(layer, Convolution | BiLSTM):
            table = ops.LSTM_BACKENDS if isinstance(layer, BiLSTM) else ops.BACKENDS
            layer.backend = backend if backend in ("auto", *table) else table.default(OTHER)

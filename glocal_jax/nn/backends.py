"""Change the back end of a model that is already built."""

from flax import nnx

from glocal_jax import ops
from glocal_jax.nn.lstm import BiLSTM
from glocal_jax.ops.table import OTHER


def use_backend(model: nnx.Module, backend: str) -> None:
    """Set the back end of each layer in a model, in place.

    That includes a module of your own whose attribute `backend` is "auto" or names a graph back
    end. A layer whose kind lacks the name takes its plain XLA back end: a BiLSTM runs "scan" in a
    model whose graph layers run "segment" or "cuda".

    Args:
        model: any NNX module.
        backend: "auto", "native", "cuda", "flat", "gather", "segment" or "scan".

    Example:
        >>> from flax import nnx
        >>> from glocal_jax import nn
        >>> rngs = nnx.Rngs(0)
        >>> model = nnx.List([nn.GCNConv(5, 8, rngs=rngs), nn.BiLSTM(8, 4, rngs=rngs)])
        >>> nn.use_backend(model, "segment")
        >>> [layer.backend for layer in model]
        ['segment', 'scan']
    """
    ops.ALL_BACKENDS.check(backend)
    for _, layer in nnx.iter_graph(model):
        present = getattr(layer, "backend", None) if isinstance(layer, nnx.Module) else None
        table = ops.LSTM_BACKENDS if isinstance(layer, BiLSTM) else ops.BACKENDS
        names = ("auto", *table)
        if isinstance(present, str) and present in names:
            layer.backend = backend if backend in names else table.default(OTHER)

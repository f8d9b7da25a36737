"""Run the BiLSTM in JAX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from glocal_jax.bench.cases import Case
from glocal_jax.bench.networks import set_weights
from glocal_jax.bench.on_jax import Jitted
from glocal_jax.bench.workloads import sequences
from glocal_jax.nn import BiLSTM


def make_lstm(case: Case, backend: Any = "auto") -> BiLSTM:
    layer = BiLSTM(case.inputs, case.width, backend=backend, rngs=nnx.Rngs(0))
    set_weights(layer, 0)
    return layer


class Runner(Jitted):
    def __init__(self, case: Case, _: Path, backend: str) -> None:
        self._graphdef, state = nnx.split(make_lstm(case, backend))
        self._operands = jax.device_put((state, *sequences(case)))

    def _apply(self, state: nnx.State, x: jax.Array, lengths: jax.Array) -> jax.Array:
        return nnx.merge(self._graphdef, state)(x, lengths)

    def forward(self) -> Callable[[], Any]:
        return self.call(self._apply, *self._operands)

    def gradient(self) -> Callable[[], Any]:
        gradient = jax.grad(lambda *operands: (self._apply(*operands) ** 2).sum(), (0, 1))
        return self.call(gradient, *self._operands)

    def compared(self, measure: str, result: Any) -> np.ndarray:
        """Give the states, or the gradient of the input."""
        return np.asarray(result if measure == "forward" else result[1])

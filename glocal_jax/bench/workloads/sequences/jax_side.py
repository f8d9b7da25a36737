"""Run the BiLSTM and the post tagger in JAX."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs.networks import compute_type
from glocal_jax.bench.workloads.on_jax import JaxRunner
from glocal_jax.bench.workloads.runners import Call
from glocal_jax.bench.workloads.sequences import examples
from glocal_jax.posts.batches import Batch


class LstmRunner(JaxRunner):
    def __init__(self, case: Case, folder: Path, backend: str) -> None:
        super().__init__()
        batches = examples.lstm_batches(case, folder)
        self._graphdef, self._state = examples.split(examples.make_lstm(case, backend), case)
        self._lengths = [lengths for _, lengths in batches]
        self._batches = jax.device_put([(x.astype(compute_type(case)), n) for x, n in batches])

    def _states(self, state: nnx.State, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
        return nnx.merge(self._graphdef, state)(*batch)

    def forward(self) -> Call:
        return self.call_on_each(self._states, self._state, self._batches)

    def gradient(self) -> Call:
        def loss(state: nnx.State, x: jax.Array, lengths: jax.Array) -> jax.Array:
            return jnp.sum(self._states(state, (x, lengths)).astype(jnp.float32) ** 2)

        def gradients(state: nnx.State, batch: tuple[jax.Array, jax.Array]) -> Any:
            return jax.grad(loss, (0, 1))(state, *batch)

        return self.call_on_each(gradients, self._state, self._batches)

    def compared(self, measure: str, result: Any) -> np.ndarray:
        """Give the states, or the gradient of the input."""
        arrays = result if measure == "forward" else [of_input for _, of_input in result]
        return examples.real_tokens([np.asarray(x, np.float32) for x in arrays], self._lengths)


class TaggerRunner(JaxRunner):
    def __init__(self, case: Case, folder: Path, backend: str) -> None:
        super().__init__()
        batches, vectors = examples.tagger_batches(case, folder)
        tagger = examples.make_tagger(vectors, backend)
        self._graphdef, self._state = examples.split(tagger, case)
        self._lengths = [batch.lengths for batch in batches]
        self._batches = jax.device_put(batches)

    def forward(self) -> Call:
        def tag(state: nnx.State, batch: Batch) -> jax.Array:
            return nnx.merge(self._graphdef, state)(batch)[-1].log_probabilities

        return self.call_on_each(tag, self._state, self._batches)

    def compared(self, measure: str, result: Any) -> np.ndarray:
        return examples.real_tokens([np.asarray(x, np.float32) for x in result], self._lengths)

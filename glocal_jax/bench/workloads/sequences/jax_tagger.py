"""Run the post tagger in JAX."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.on_jax import JaxRunner
from glocal_jax.bench.workloads.runners import Call
from glocal_jax.bench.workloads.sequences import examples
from glocal_jax.posts.batches import Batch


class Runner(JaxRunner):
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

"""All that a run needs to go on."""

import dataclasses
from typing import Self

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array

from glocal_jax.graphs.batching.epochs import replicate
from glocal_jax.storage.trees import is_key
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Epoch
from glocal_jax.training.steps import Optimizer, TrainState, initial_state
from glocal_jax.training.variables import Named, Weights, params_of


@dataclasses.dataclass
class Progress:
    state: TrainState
    changed: Named  # the model's other state that the loss has changed
    best: Weights
    history: list[Epoch]

    @classmethod
    def new(cls, model: nnx.Module, config: TrainConfig, optimizer: Optimizer | None) -> Self:
        params = params_of(model)
        return cls(initial_state(params, config, optimizer), {}, Weights(params, {}), [])

    def move_to(self, mesh: Mesh | None) -> None:
        """Put a copy on the devices: steps overwrite their state, so it may share no array."""
        self.state, self.changed = replicate(jax.tree.map(_copy, (self.state, self.changed)), mesh)

    def weights(self) -> Weights:
        """Copy the weights to validate to the host: the next step overwrites the device's."""
        params = jax.tree.map(
            lambda averaged, param: np.array(averaged, param.dtype),
            self.state.averaged,
            self.state.params,
        )
        return Weights(params, jax.device_get(self.changed))


def _copy(leaf: Array) -> Array | np.ndarray:
    return leaf.copy() if is_key(leaf) else np.array(leaf)

"""All that a run needs to go on."""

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
from glocal_jax.training.joining import Layout
from glocal_jax.training.steps import Optimizer, TrainState, initial_state
from glocal_jax.training.variables import Named, Weights, params_of


class Progress:
    """The state of a run. `stepped` is what the steps take: after `move_to`, on the devices."""

    def __init__(
        self, state: TrainState, changed: Named, best: Weights, history: list[Epoch]
    ) -> None:
        self.stepped = state
        self.changed = changed  # the model's other state that the loss has changed
        self.best = best
        self.history = history
        self._layout: Layout | None = None

    @classmethod
    def new(cls, model: nnx.Module, config: TrainConfig, optimizer: Optimizer | None) -> Self:
        params = params_of(model)
        return cls(initial_state(params, config, optimizer), {}, Weights(params, {}), [])

    @property
    def state(self) -> TrainState:
        """Give the state as it is stored, with an array for each parameter."""
        if self._layout is None:
            return self.stepped
        return jax.tree.map(_copy, self.stepped).converted(self._layout.split)

    def move_to(self, mesh: Mesh | None, layout: Layout | None) -> None:
        """Put a copy on the devices: steps overwrite their state, so it may share no array."""
        state, changed = jax.tree.map(_copy, (self.state, self.changed))
        state = state if layout is None else state.converted(layout.join)
        self.stepped, self.changed = replicate((state, changed), mesh)
        self._layout = layout

    def weights(self) -> Weights:
        """Copy the weights to validate to the host: the next step overwrites the device's."""
        params = jax.tree.map(
            lambda averaged, param: np.array(averaged, param.dtype),
            self.stepped.averaged,
            self.stepped.params,
        )
        params = params if self._layout is None else self._layout.split(params)
        return Weights(params, jax.device_get(self.changed))


def _copy(leaf: Array) -> Array | np.ndarray:
    return leaf.copy() if is_key(leaf) else np.array(leaf)

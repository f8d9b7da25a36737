"""The smallest model that trains, for tests of the loop itself."""

import jax.numpy as jnp
import numpy as np
from flax import nnx

from glocal_jax.training import TrainConfig, fit

BATCHES = [np.float32([1, 2]), np.float32([3, 4])]


class Line(nnx.Module):
    def __init__(self, dtype=np.float32):
        self.slope = nnx.Param(jnp.asarray(np.zeros(2, dtype)))

    def loss(self, target, key):
        return jnp.sum((self.slope[...] - target) ** 2), 2

    def weights(self):
        return np.asarray(self.slope[...], np.float32).tolist()


def train(batches=BATCHES, validate=None, model=None, loss=Line.loss, epochs=2, **options):
    """Give the weights and the history. With checkpoints, every epoch is saved."""
    model = model or Line()
    config = TrainConfig(**{"learning_rate": 0.1, "epochs": epochs} | options.pop("config", {}))
    history = fit(model, loss, batches, validate, config, **{"checkpoint_seconds": 0} | options)
    return model.weights(), history


def scoring(*scores):
    remaining = iter(scores)
    return lambda _: next(remaining)

"""The one training loop: steps, early stopping, data parallelism and checkpoints."""

from glocal_jax.training.checkpoints.resuming import restore
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Epoch
from glocal_jax.training.loop import fit
from glocal_jax.training.steps import data_mesh

__all__ = ["Epoch", "TrainConfig", "data_mesh", "fit", "restore"]

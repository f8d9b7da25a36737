"""The optimiser that a `TrainConfig` describes, or the user's own."""

from typing import TypeAlias

import jax
import optax
from jaxtyping import Array, PyTree

from glocal_jax.training.config import TrainConfig
from glocal_jax.training.variables import Params

Optimizer: TypeAlias = optax.GradientTransformation


def _decayed(params: Params) -> PyTree[bool]:
    """Spare biases and scales. Those of layers stacked by `nnx.vmap` are known only by name."""

    def is_decayed(path: jax.tree_util.KeyPath, param: Array) -> bool:
        keys = [step.key for step in path if isinstance(step, jax.tree_util.DictKey)]
        name = next((key for key in reversed(keys) if isinstance(key, str)), "")
        return param.ndim > 1 and name != "scale" and "bias" not in name.split("_")

    return jax.tree.map_with_path(is_decayed, params)


def make_optimiser(
    config: TrainConfig, own: Optimizer | None = None
) -> optax.GradientTransformationExtraArgs:
    """Give updates that the step multiplies by `rate`. Places in the chain name stored arrays."""
    clip = optax.clip_by_global_norm(config.clip) if config.clip else optax.identity()
    l2 = optax.add_decayed_weights(config.l2, _decayed)
    if own is None:
        weight_decay = optax.add_decayed_weights(config.weight_decay, _decayed)
        return optax.chain(clip, l2, optax.scale_by_adam(), weight_decay)
    if not (hasattr(own, "init") and hasattr(own, "update")):
        raise TypeError(f"optimizer must be one of optax's, such as optax.sgd(0.1), not {own!r}")
    if config.weight_decay:
        raise ValueError(
            "weight_decay belongs to the built-in Adam; with your own optimizer, set it to 0 and "
            "use optax.adamw or optax.add_decayed_weights"
        )
    return optax.chain(clip, l2, own)


def rate(config: TrainConfig, epoch: int, own: Optimizer | None = None) -> float:
    """Give the factor of an epoch's updates. An optax optimiser has its own rate and sign."""
    return (-config.learning_rate if own is None else 1.0) * config.decay**epoch

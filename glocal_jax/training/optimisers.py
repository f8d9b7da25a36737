"""The optimiser that a `TrainConfig` describes, or the user's own."""

from typing import Any

import jax
import optax

from glocal_jax.training.config import TrainConfig


def _weights(params: Any) -> Any:
    return jax.tree.map(lambda p: p.ndim > 1, params)


def make_optimiser(config: TrainConfig, own: Any = None) -> optax.GradientTransformationExtraArgs:
    """Give updates that the step multiplies by `rate`. Places in the chain name stored arrays."""
    first = (
        optax.clip_by_global_norm(config.clip) if config.clip else optax.identity(),
        optax.add_decayed_weights(config.l2, _weights),
    )
    if own is None:
        decayed = optax.add_decayed_weights(config.weight_decay, _weights)
        return optax.chain(*first, optax.scale_by_adam(), decayed)
    if not (hasattr(own, "init") and hasattr(own, "update")):
        raise TypeError(f"optimizer must be one of optax's, such as optax.sgd(0.1), not {own!r}")
    if config.weight_decay:
        raise ValueError(
            "weight_decay belongs to the built-in Adam; with your own optimizer, set it to 0 and "
            "use optax.adamw or optax.add_decayed_weights"
        )
    return optax.chain(*first, own)


def rate(config: TrainConfig, epoch: int, own: Any = None) -> float:
    """Give the factor of an epoch's updates. An optax optimiser has its own rate and sign."""
    return (-config.learning_rate if own is None else 1.0) * config.decay**epoch

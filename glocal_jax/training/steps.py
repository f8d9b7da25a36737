"""One jitted training step, on one device or data-parallel on a mesh."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from glocal_jax.training.config import TrainConfig

# (model, batch, dropout key) to the summed loss and the number of things summed over.
Loss = Callable[[Any, Any, PRNGKeyArray], tuple[Array, Array]]


class TrainState(NamedTuple):
    params: Any
    averaged: Any
    optimiser: Any
    step: Array
    seed: Array  # of dropout; an array, so that runs which differ only in it share a compilation


def data_mesh() -> jax.sharding.Mesh:
    """Give a mesh of all devices, those of other `jax.distributed` processes included."""
    return jax.sharding.Mesh(jax.devices(), ("data",))


def _optimiser(config: TrainConfig) -> optax.GradientTransformation:
    """Give Adam's direction. The step applies the learning rate, which changes by epoch."""

    def weights(params: Any) -> Any:
        return jax.tree.map(lambda p: p.ndim > 1, params)

    return optax.chain(
        optax.clip_by_global_norm(config.clip) if config.clip else optax.identity(),
        optax.add_decayed_weights(config.l2, weights),
        optax.scale_by_adam(),
        optax.add_decayed_weights(config.weight_decay, weights),
    )


def initial_state(params: Any, config: TrainConfig) -> TrainState:
    moments = _optimiser(config).init(params)
    averaged = jax.tree.map(lambda p: p.astype(jnp.promote_types(p.dtype, jnp.float32)), params)
    return TrainState(
        params,
        averaged if config.average else params,
        moments,
        jnp.int32(0),
        jnp.uint32(config.seed),
    )


def make_train_step(
    graphdef: nnx.GraphDef, loss: Loss, config: TrainConfig, mesh: jax.sharding.Mesh | None = None
) -> Any:
    """Make `step(state, constants, batch, learning_rate)`, which gives a new state and the loss.

    The loss is the mean over the whole batch, so the update is the same however the batch is
    split among devices. `constants` is the model's state other than its parameters.
    """
    optimiser = _optimiser(config)

    def summed(params: Any, constants: Any, batch: Any, key: PRNGKeyArray) -> tuple[Array, Array]:
        constants = jax.tree.map(lambda x: _refreshed(x, key), constants)
        return loss(nnx.merge(graphdef, params, constants, copy=True), batch, key)

    if mesh is not None:
        summed = _data_parallel(summed, mesh)

    def mean(*arguments: Any) -> Array:
        total, count = summed(*arguments)
        return total / jnp.maximum(count, 1)

    @jax.jit
    def train_step(
        state: TrainState, constants: Any, batch: Any, learning_rate: float
    ) -> tuple[TrainState, Array]:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        value, gradients = jax.value_and_grad(mean)(state.params, constants, batch, key)
        direction, optimiser_state = optimiser.update(gradients, state.optimiser, state.params)
        params = jax.tree.map(
            lambda p, d: (p - learning_rate * d).astype(p.dtype), state.params, direction
        )
        weight = jnp.maximum(1 - config.average, 5 / (state.step + 5))  # forgets the start quickly
        averaged = (
            optax.incremental_update(params, state.averaged, weight) if config.average else params
        )
        return TrainState(params, averaged, optimiser_state, state.step + 1, state.seed), value

    return train_step


def _refreshed(x: Array, key: PRNGKeyArray) -> Array:
    """Give a model's own random keys new values, so that its dropout differs at each step."""
    if not jnp.issubdtype(x.dtype, jax.dtypes.prng_key):
        return x
    salt = jax.random.bits(key, dtype=jnp.uint32)
    return jax.vmap(jax.random.fold_in, (0, None))(x.ravel(), salt).reshape(x.shape)


def _data_parallel(summed: Callable, mesh: jax.sharding.Mesh) -> Callable:
    axes = mesh.axis_names

    def on_shard(params: Any, constants: Any, batch: Any, key: PRNGKeyArray) -> Any:
        key = jax.random.fold_in(key, jax.lax.axis_index(axes))
        return jax.lax.psum(
            summed(params, constants, jax.tree.map(lambda x: x[0], batch), key), axes
        )

    specs = jax.P(), jax.P(), jax.P(axes), jax.P()
    return jax.shard_map(on_shard, mesh=mesh, in_specs=specs, out_specs=jax.P())

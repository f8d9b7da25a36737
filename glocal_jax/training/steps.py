"""The jitted training step: on one batch, or on several in one call."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float, PyTree

from glocal_jax.graphs.batching.epochs import Steps
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.gradients import Inputs, Loss, Objective
from glocal_jax.training.optimisers import Optimizer, make_optimiser
from glocal_jax.training.scanning import scanned
from glocal_jax.training.variables import Named, Params


class TrainState(NamedTuple):
    """What a step updates. The fields' names are those of a checkpoint's arrays."""

    params: Params
    averaged: Params
    optimiser: optax.OptState
    step: Array
    seed: Array  # of dropout; an array, so that runs which differ only in it share a compilation


# The new state, the model's other state that has changed, and the sums of losses, counts and steps.
Result = tuple[TrainState, Named, Float[Array, "3"]]


def data_mesh() -> Mesh:
    """Give a mesh of all devices, for data parallelism.

    Pass it to `fit` and to the `Batcher` or `Sampler`. After `jax.distributed.initialize()`, it
    includes the devices of the other processes.

    Returns:
        A `jax.sharding.Mesh` whose one axis is named "data".

    Example:
        >>> import jax
        >>> from glocal_jax.training import data_mesh
        >>> data_mesh().shape["data"] == jax.device_count()
        True
    """
    return Mesh(jax.devices(), ("data",))


def initial_state(
    params: Params, config: TrainConfig, optimizer: Optimizer | None = None
) -> TrainState:
    def at_least_float32(param: Array) -> Array:
        return param.astype(jnp.promote_types(param.dtype, jnp.float32))

    return TrainState(
        params=params,
        averaged=jax.tree.map(at_least_float32, params) if config.average else params,
        optimiser=make_optimiser(config, optimizer).init(params),
        step=jnp.int32(0),
        seed=jnp.uint32(config.seed),
    )


def make_train_step(
    graphdef: nnx.GraphDef,
    loss: Loss,
    config: TrainConfig,
    mesh: Mesh | None = None,
    optimizer: Optimizer | None = None,
    on_trace: Callable[[], None] = lambda: None,
) -> jax.stages.Wrapped:
    """Make `step(state, others, batch, rate)`, which uses up `state` and gives a `Result`.

    `others` is the model's state other than its parameters. `batch` may be `Steps`.
    """
    objective = Objective(graphdef, loss, mesh)
    optimiser = make_optimiser(config, optimizer)

    def update(state: TrainState, others: nnx.State, inputs: Inputs, rate: float) -> Result:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        gradient = objective.gradient(state.params, others, inputs, key)
        updates, moments = optimiser.update(
            gradient.of_params,
            state.optimiser,
            state.params,
            value=gradient.loss,  # these three are for line searches and the like
            grad=gradient.of_params,
            value_fn=lambda params: objective.value(params, others, inputs, key),
        )
        params = jax.tree.map(lambda p, u: (p + rate * u).astype(p.dtype), state.params, updates)
        averaged = _moving_average(params, state, config.average)
        new = TrainState(params, averaged, moments, state.step + 1, state.seed)
        new = jax.tree.map(lambda array, old: jnp.asarray(array, old.dtype), new, state)
        return new, gradient.changed, jnp.array([gradient.loss, gradient.count, 1], jnp.float32)

    @functools.partial(jax.jit, donate_argnums=0)
    def train_step(state: TrainState, others: nnx.State, batch: PyTree, rate: float) -> Result:
        on_trace()
        if isinstance(batch, Steps):
            return scanned(functools.partial(update, rate=rate), state, others, batch, mesh)
        return update(state, others, Inputs(lambda _, own: own, None, batch), rate)

    return train_step


def _moving_average(params: Params, state: TrainState, decay: float) -> Params:
    if not decay:
        return params
    weight = jnp.maximum(1 - decay, 5 / (state.step + 5))  # forgets the start quickly
    return optax.incremental_update(params, state.averaged, weight)

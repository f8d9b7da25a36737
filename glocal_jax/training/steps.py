"""The jitted training step: on one batch, or on several in one `lax.scan`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float

from glocal_jax.graphs.epochs import Builder, Steps
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.gradients import Inputs, Loss, Named, Objective, named, replaced
from glocal_jax.training.optimisers import make_optimiser


class TrainState(NamedTuple):
    params: Any
    averaged: Any
    optimiser: Any
    step: Array
    seed: Array  # of dropout; an array, so that runs which differ only in it share a compilation


# The new state, the model's other state that has changed, and the sums of losses, counts and steps.
Result = tuple[TrainState, Named, Float[Array, "3"]]


def data_mesh() -> Mesh:
    """Give a mesh of all devices, those of other `jax.distributed` processes included."""
    return Mesh(jax.devices(), ("data",))


def initial_state(params: Any, config: TrainConfig, optimizer: Any = None) -> TrainState:
    averaged = jax.tree.map(lambda p: p.astype(jnp.promote_types(p.dtype, jnp.float32)), params)
    return TrainState(
        params,
        averaged if config.average else params,
        make_optimiser(config, optimizer).init(params),
        jnp.int32(0),
        jnp.uint32(config.seed),
    )


def make_train_step(
    graphdef: nnx.GraphDef,
    loss: Loss,
    config: TrainConfig,
    mesh: Mesh | None = None,
    optimizer: Any = None,
    on_trace: Callable[[], None] = lambda: None,
) -> Any:
    """Make `step(state, others, batch, rate)`, which uses up `state` and gives a `Result`.

    `others` is the model's state other than its parameters. `batch` may be `Steps`.
    """
    objective, optimiser = Objective(graphdef, loss, mesh), make_optimiser(config, optimizer)

    def update(state: TrainState, others: nnx.State, inputs: Inputs, rate: float) -> Result:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        value, gradient, count, changed = objective.gradient(state.params, others, inputs, key)
        updates, moments = optimiser.update(
            gradient,
            state.optimiser,
            state.params,
            value=value,  # these three are for line searches and the like
            grad=gradient,
            value_fn=lambda params: objective.value(params, others, inputs, key),
        )
        params = jax.tree.map(lambda p, u: (p + rate * u).astype(p.dtype), state.params, updates)
        weight = jnp.maximum(1 - config.average, 5 / (state.step + 5))  # forgets the start quickly
        averaged = (
            optax.incremental_update(params, state.averaged, weight) if config.average else params
        )
        new = TrainState(params, averaged, moments, state.step + 1, state.seed)
        new = jax.tree.map(lambda x, old: jnp.asarray(x, old.dtype), new, state)
        return new, changed, jnp.array([value, count, 1], jnp.float32)

    @functools.partial(jax.jit, donate_argnums=0)
    def train_step(state: TrainState, others: nnx.State, batch: Any, rate: float) -> Result:
        on_trace()
        if isinstance(batch, Steps):
            return _scanned(functools.partial(update, rate=rate), state, others, batch, mesh)
        return update(state, others, Inputs(lambda _, own: own, None, batch), rate)

    return train_step


def _scanned(
    update: Callable, state: TrainState, others: nnx.State, steps: Steps, mesh: Mesh | None
) -> Result:
    """Build the batches of several steps and train on them, in their order, in one program."""
    changing: set[str] = set()  # known once the loss has been traced

    def run(builder: Builder, carry: Any, own: Any) -> Any:
        state, others = carry
        state, changed, sums = update(state, others, Inputs(builder, steps.data, own))
        changing.update(changed)
        return (state, replaced(others, changed)), sums

    def skip(carry: Any, _: Any) -> Any:
        return carry, jnp.zeros(3, jnp.float32)

    def step(carry: Any, scanned: tuple[Array, Any]) -> Any:
        choice, own = scanned
        branches = [functools.partial(run, builder) for builder in steps.builders]
        if not steps.branchless:
            return jax.lax.switch(choice, [*branches, skip], carry, own)
        taken, skipped = branches[0](carry, own), skip(carry, own)
        return jax.tree.map(functools.partial(_either, choice == 0), taken, skipped)

    step_axis = 0 if mesh is None else 1
    inputs = jax.tree.map(lambda x: jnp.moveaxis(x, step_axis, 0), steps.inputs)
    (state, others), sums = jax.lax.scan(step, (state, others), (steps.choices, inputs))
    return state, {k: v for k, v in named(others).items() if k in changing}, sums.sum(axis=0)


def _either(is_taken: Array, new: Array, old: Array) -> Array:
    return old if new is old else jnp.where(is_taken, new, old)

"""Several training steps in one `lax.scan`, each building its batch on the device."""

import functools
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, PyTree

from glocal_jax.graphs.batching.epochs import Builder, Steps
from glocal_jax.training.gradients import Inputs
from glocal_jax.training.variables import Named, named, replaced

State = TypeVar("State")
Carry = tuple[State, nnx.State]


def scanned(
    update: Callable[[State, nnx.State, Inputs], tuple[State, Named, Array]],
    state: State,
    others: nnx.State,
    steps: Steps,
    mesh: Mesh | None,
) -> tuple[State, Named, Array]:
    """Run `update` on each step in order. Give the last state, what changed, and the sums."""
    changing: set[str] = set()  # known once the loss has been traced

    def run(builder: Builder, carry: Carry, own: PyTree) -> tuple[Carry, Array]:
        state, others = carry
        state, changed, sums = update(state, others, Inputs(builder, steps.data, own))
        changing.update(changed)
        return (state, replaced(others, changed)), sums

    def skip(carry: Carry, _: PyTree) -> tuple[Carry, Array]:
        return carry, jnp.zeros(3, jnp.float32)

    runs = [functools.partial(run, builder) for builder in steps.builders]

    def one_step(carry: Carry, step: PyTree) -> tuple[Carry, Array]:
        choice, own = step
        if not steps.branchless:
            return jax.lax.switch(choice, [*runs, skip], carry, own)

        def chosen(new: Array, old: Array) -> Array:
            return old if new is old else jnp.where(choice == 0, new, old)

        return jax.tree.map(chosen, runs[0](carry, own), skip(carry, own))

    step_axis = 0 if mesh is None else 1
    by_step = jax.tree.map(lambda array: jnp.moveaxis(array, step_axis, 0), steps.inputs)
    (state, others), sums = jax.lax.scan(one_step, (state, others), (steps.choices, by_step))
    changed = {name: array for name, array in named(others).items() if name in changing}
    return state, changed, sums.sum(axis=0)

"""A model's variables as the trainer holds them: its parameters, and its other state by name."""

from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, PRNGKeyArray, PyTree

from glocal_jax.storage.trees import is_key, name_of

Params: TypeAlias = PyTree[Array]  # nested dicts
Named = dict[str, Array]  # arrays of a model's state, by their paths


class Weights(NamedTuple):
    params: Params
    changed: Named  # the other state that training changes, such as BatchNorm's

    def put_into(self, model: nnx.Module) -> None:
        params, changed = jax.device_put(self)
        nnx.update(model, params, replaced(others_of(model), changed))


def params_of(model: nnx.Module) -> Params:
    return nnx.to_pure_dict(nnx.state(model, nnx.Param))


def others_of(model: nnx.Module) -> nnx.State:
    return nnx.state(model, nnx.Not(nnx.Param))


def named(state: nnx.State) -> Named:
    return {name_of(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}


def replaced(state: nnx.State, arrays: Named) -> nnx.State:
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(name_of(path), leaf), state)


def with_new_keys(state: nnx.State, key: PRNGKeyArray) -> nnx.State:
    """Give a model's own random keys new values, so that its dropout differs at each step."""

    def renewed(leaf: Array) -> Array:
        if not is_key(leaf):
            return leaf
        salt = jax.random.bits(key, dtype=jnp.uint32)
        return jax.vmap(jax.random.fold_in, (0, None))(leaf.ravel(), salt).reshape(leaf.shape)

    return jax.tree.map(renewed, state)

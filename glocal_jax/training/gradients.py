"""The mean loss and its gradient, on one device or data-parallel on a mesh."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, PRNGKeyArray

from glocal_jax.graphs.epochs import is_key
from glocal_jax.training.storage import name_of

# (model, batch, dropout key) to the summed loss and the number of things summed over.
Loss = Callable[[Any, Any, PRNGKeyArray], tuple[Array, Array]]
Named = dict[str, Any]  # arrays of a model's state, by their paths


def named(state: nnx.State) -> Named:
    return {name_of(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}


def replaced(state: nnx.State, arrays: Named) -> nnx.State:
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(name_of(path), leaf), state)


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A step's batch is `make(shared, own)`. On a mesh, `own` has a leading axis of devices."""

    make: Callable[[Any, Any], Any]
    shared: Any
    own: Any


@dataclasses.dataclass(frozen=True)
class Objective:
    """The loss is the mean over the whole batch, however the batch is split among devices.

    `others` is the model's state other than its parameters.
    """

    graphdef: nnx.GraphDef
    loss: Loss
    mesh: Mesh | None

    def value(self, params: Any, others: nnx.State, inputs: Inputs, key: PRNGKeyArray) -> Array:
        def on_device(*arguments: Any) -> Array:
            share, (count, _, _) = self._share(*arguments)
            return self._sum(share, count)

        return self._on_each(on_device, params, others, inputs, key)

    def gradient(
        self, params: Any, others: nnx.State, inputs: Inputs, key: PRNGKeyArray
    ) -> tuple[Array, Any, Array, Named]:
        """Give the loss, its gradient, its count, and the other state that it has changed."""

        def on_device(params: Any, *arguments: Any) -> Any:
            if self.mesh is not None:  # or JAX would add up the devices' gradients unseen
                params = jax.lax.pcast(params, self.mesh.axis_names, to="varying")
            (share, (count, whole, changed)), gradient = jax.value_and_grad(
                self._share, has_aux=True
            )(params, *arguments)
            before = named(arguments[0])
            changed = {k: self._agreed(before[k], v, count, whole) for k, v in changed.items()}
            return *self._sum((share, gradient), count), whole, changed

        return self._on_each(on_device, params, others, inputs, key)

    def _share(
        self, params: Any, others: nnx.State, batch: Any, key: PRNGKeyArray
    ) -> tuple[Array, tuple[Array, Array, Named]]:
        """Give one device's part of the mean, its count, the whole count, and changed state."""
        others = jax.tree.map(lambda x: _refreshed(x, key), others)
        model = nnx.merge(self.graphdef, params, others, copy=True)
        result = self.loss(model, batch, key)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("loss must give a pair: the summed loss, and the count to divide it by")
        before, after = named(others), named(nnx.state(model, nnx.Not((nnx.Param, nnx.RngState))))
        changed = {k: v for k, v in after.items() if k in before and v is not before[k]}
        count = jnp.asarray(result[1], jnp.float32)
        whole = count if self.mesh is None else jax.lax.psum(count, self.mesh.axis_names)
        return result[0] / jnp.maximum(whole, 1), (count, whole, changed)

    def _sum(self, tree: Any, count: Array) -> Any:
        """Add over devices. One that has only padding may hold NaN, as a masked BatchNorm gives."""
        if self.mesh is None:
            return tree
        tree = jax.tree.map(lambda x: jnp.where((count > 0) | jnp.isfinite(x), x, 0), tree)
        return jax.lax.psum(tree, self.mesh.axis_names)

    def _agreed(self, before: Any, after: Array, count: Array, whole: Array) -> Array:
        """Give all devices one value: the mean weighted by their counts, or the largest integer."""
        dtype = jnp.result_type(before)
        if self.mesh is None:
            return jnp.asarray(after, dtype)
        if not jnp.issubdtype(dtype, jnp.inexact):
            return jax.lax.pmax(after, self.mesh.axis_names).astype(dtype)
        change = self._sum((after - before) * count, count) / jnp.maximum(whole, 1)
        return (before + change).astype(dtype)

    def _on_each(
        self, function: Callable, params: Any, others: nnx.State, inputs: Inputs, key: PRNGKeyArray
    ) -> Any:
        if self.mesh is None:
            return function(params, others, inputs.make(inputs.shared, inputs.own), key)
        axes = self.mesh.axis_names

        def on_shard(params: Any, others: Any, shared: Any, key: PRNGKeyArray, own: Any) -> Any:
            batch = inputs.make(shared, jax.tree.map(lambda x: x[0], own))
            return function(
                params, others, batch, jax.random.fold_in(key, jax.lax.axis_index(axes))
            )

        specs = (*[jax.P()] * 4, jax.P(axes))
        mapped = jax.shard_map(on_shard, mesh=self.mesh, in_specs=specs, out_specs=jax.P())
        return mapped(params, others, inputs.shared, key, inputs.own)


def _refreshed(x: Array, key: PRNGKeyArray) -> Array:
    """Give a model's own random keys new values, so that its dropout differs at each step."""
    if not is_key(x):
        return x
    salt = jax.random.bits(key, dtype=jnp.uint32)
    return jax.vmap(jax.random.fold_in, (0, None))(x.ravel(), salt).reshape(x.shape)

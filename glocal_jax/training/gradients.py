"""The mean loss and its gradient, on one device or data-parallel on a mesh."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, PRNGKeyArray, PyTree

from glocal_jax.training.variables import Named, Params, named, with_new_keys

# From (model, batch, dropout key) to the summed loss and the number of things summed over.
Loss = Callable[[Any, Any, PRNGKeyArray], tuple[Array, Array]]
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A step's batch is `build(shared, own)`. On a mesh, `own` has a leading axis of devices."""

    build: Callable[[PyTree, PyTree], PyTree]
    shared: PyTree
    own: PyTree


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Gradient:
    loss: Array  # the mean over the whole batch
    of_params: Params
    count: Array  # over all devices
    changed: Named  # the other state that the loss has changed


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Counted:
    count: Array  # on one device
    total: Array  # over all devices
    changed: Named


@dataclasses.dataclass(frozen=True)
class Objective:
    """The loss is the mean over the whole batch, however the batch is split among devices.

    `others` is the model's state other than its parameters.
    """

    graphdef: nnx.GraphDef
    loss: Loss
    mesh: Mesh | None

    def value(self, params: Params, others: nnx.State, inputs: Inputs, key: PRNGKeyArray) -> Array:
        def on_device(params: Params, others: nnx.State, batch: PyTree, key: Array) -> Array:
            part, counted = self._part_of_mean(params, others, batch, key)
            return self._sum(part, counted.count)

        return self._on_each_device(on_device, params, others, inputs, key)

    def gradient(
        self, params: Params, others: nnx.State, inputs: Inputs, key: PRNGKeyArray
    ) -> Gradient:
        def on_device(params: Params, others: nnx.State, batch: PyTree, key: Array) -> Gradient:
            if self.mesh is not None:  # or JAX would add up the devices' gradients unseen
                params = jax.lax.pcast(params, self.mesh.axis_names, to="varying")
            differentiated = jax.value_and_grad(self._part_of_mean, has_aux=True)
            (part, counted), gradient = differentiated(params, others, batch, key)
            loss, gradient = self._sum((part, gradient), counted.count)
            before = named(others)
            changed = {
                name: self._merged(before[name], after, counted)
                for name, after in counted.changed.items()
            }
            return Gradient(loss, gradient, counted.total, changed)

        return self._on_each_device(on_device, params, others, inputs, key)

    def _part_of_mean(
        self, params: Params, others: nnx.State, batch: PyTree, key: PRNGKeyArray
    ) -> tuple[Array, _Counted]:
        """Give one device's term of the mean loss."""
        others = with_new_keys(others, key)
        model = nnx.merge(self.graphdef, params, others, copy=True)
        summed, count = _sum_and_count(self.loss(model, batch, key))
        total = count if self.mesh is None else jax.lax.psum(count, self.mesh.axis_names)

        before = named(others)
        after = named(nnx.state(model, nnx.Not((nnx.Param, nnx.RngState))))
        changed = {name: new for name, new in after.items() if new is not before.get(name, new)}
        return _divided(summed, total), _Counted(count, total, changed)

    def _sum(self, tree: PyTree, count: Array) -> PyTree:
        """Add over devices. One that has only padding may hold NaN, as a masked BatchNorm gives."""
        if self.mesh is None:
            return tree
        tree = jax.tree.map(lambda x: jnp.where((count > 0) | jnp.isfinite(x), x, 0), tree)
        return jax.lax.psum(tree, self.mesh.axis_names)

    def _merged(self, before: Array, after: Array, counted: _Counted) -> Array:
        """Give all devices one value: the mean weighted by their counts, or the largest integer."""
        dtype = jnp.result_type(before)
        if self.mesh is None:
            return jnp.asarray(after, dtype)
        if not jnp.issubdtype(dtype, jnp.inexact):
            return jax.lax.pmax(after, self.mesh.axis_names).astype(dtype)
        change = self._sum((after - before) * counted.count, counted.count)
        return (before + _divided(change, counted.total)).astype(dtype)

    def _on_each_device(
        self,
        function: Callable[[Params, nnx.State, PyTree, Array], T],
        params: Params,
        others: nnx.State,
        inputs: Inputs,
        key: PRNGKeyArray,
    ) -> T:
        if self.mesh is None:
            return function(params, others, inputs.build(inputs.shared, inputs.own), key)
        axes = self.mesh.axis_names

        def on_shard(replicated: tuple[Params, nnx.State, PyTree, Array], own: PyTree) -> T:
            params, others, shared, key = replicated
            batch = inputs.build(shared, jax.tree.map(lambda array: array[0], own))
            device_key = jax.random.fold_in(key, jax.lax.axis_index(axes))
            return function(params, others, batch, device_key)

        in_specs = jax.P(), jax.P(axes)
        mapped = jax.shard_map(on_shard, mesh=self.mesh, in_specs=in_specs, out_specs=jax.P())
        return mapped((params, others, inputs.shared, key), inputs.own)


def _sum_and_count(result: object) -> tuple[Array, Array]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("loss must give a pair: the summed loss, and the count to divide it by")
    summed, count = jnp.asarray(result[0]), jnp.asarray(result[1], jnp.float32)
    if summed.shape or count.shape:
        raise TypeError(
            f"loss must give two scalars, not shapes {summed.shape} and {count.shape}; sum them"
        )
    return summed, count


def _divided(summed: Array, count: Array) -> Array:
    """A count may be a sum of weights, and so below 1. It is 0 for a batch of padding."""
    return summed / jnp.where(count > 0, count, 1)

"""The jitted training step: the optimiser, the loss's gradient on a mesh, and scans of steps."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from glocal_jax.graphs.batching.epochs import Builder, Steps
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.joining import Layout, decayed
from glocal_jax.training.variables import Named, Params, named, replaced, with_new_keys

Optimizer: TypeAlias = optax.GradientTransformation


def make_optimiser(
    config: TrainConfig, own: Optimizer | None = None, layout: Layout | None = None
) -> optax.GradientTransformationExtraArgs:
    """Give updates that the step multiplies by `rate`. Places in the chain name stored arrays."""
    mask = decayed if layout is None else list(layout.decayed)
    clip = optax.clip_by_global_norm(config.clip) if config.clip else optax.identity()
    l2 = optax.add_decayed_weights(config.l2, mask)
    if own is None:
        weight_decay = optax.add_decayed_weights(config.weight_decay, mask)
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


# From (model, batch, dropout key) to the summed loss and the number of things summed over.
Loss = Callable[[Any, Any, PRNGKeyArray], tuple[Array, Array]]
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class PureLoss:
    """A loss that depends on its arguments alone, so that calls of `fit` may share its step.

    Any other loss is traced anew in each call, since a global that it reads may have changed.
    """

    function: Loss

    def __call__(self, model: Any, batch: Any, key: PRNGKeyArray) -> tuple[Array, Array]:
        return self.function(model, batch, key)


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


class TrainState(NamedTuple):
    """What a step updates. The fields' names are those of a checkpoint's arrays."""

    params: Params
    averaged: Params
    optimiser: optax.OptState
    step: Array
    seed: Array  # of dropout; an array, so that runs which differ only in it share a compilation

    def converted(self, convert: Callable[[Any], Any]) -> "TrainState":
        """Convert each tree that is shaped like the parameters. The optimiser must be Adam."""
        optimiser = tuple(
            part._replace(mu=convert(part.mu), nu=convert(part.nu))
            if isinstance(part, optax.ScaleByAdamState)
            else part
            for part in self.optimiser
        )
        params, averaged = convert(self.params), convert(self.averaged)
        return self._replace(params=params, averaged=averaged, optimiser=optimiser)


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
    """Give the state before the first step. Adam's is made with NumPy, which compiles nothing."""

    def at_least_float32(param: Array) -> np.ndarray:
        return np.asarray(param, jnp.promote_types(param.dtype, jnp.float32))

    init = make_optimiser(config, optimizer).init
    if optimizer is None:
        moments = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(init, params))
    else:
        moments = init(params)
    averaged = jax.tree.map(at_least_float32, params) if config.average else params
    step, seed = jax.device_put((np.int32(0), np.uint32(config.seed)))
    return TrainState(params, averaged, moments, step, seed)


def make_train_step(
    graphdef: nnx.GraphDef,
    loss: Loss,
    config: TrainConfig,
    mesh: Mesh | None = None,
    optimizer: Optimizer | None = None,
    layout: Layout | None = None,
) -> jax.stages.Wrapped:
    """Make `step(state, others, batch, rate)`, which uses up `state` and gives a `Result`.

    `others` is the model's state other than its parameters. `batch` may be `Steps`. With a
    `layout`, `state` holds joined arrays.
    """
    if not isinstance(loss, PureLoss) or optimizer is not None:
        return _train_step(graphdef, loss, config, mesh, optimizer, layout)
    unseeded = dataclasses.replace(config, seed=0)  # the step takes its seed from the state
    return _shared_train_step(graphdef, loss, unseeded, mesh, None, layout)


def _train_step(
    graphdef: nnx.GraphDef,
    loss: Loss,
    config: TrainConfig,
    mesh: Mesh | None,
    optimizer: Optimizer | None,
    layout: Layout | None,
) -> jax.stages.Wrapped:
    objective = Objective(graphdef, loss, mesh)
    optimiser = make_optimiser(config, optimizer, layout)

    def differentiate(params: Params, others: nnx.State, inputs: Inputs, key: Array) -> Gradient:
        if layout is None:
            return objective.gradient(params, others, inputs, key)
        gradient = objective.gradient(layout.split(params), others, inputs, key)
        return dataclasses.replace(gradient, of_params=layout.join(gradient.of_params, jnp))

    def update(state: TrainState, others: nnx.State, inputs: Inputs, rate: float) -> Result:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        gradient = differentiate(state.params, others, inputs, key)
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
        if isinstance(batch, Steps):
            return scanned(functools.partial(update, rate=rate), state, others, batch, mesh)
        return update(state, others, Inputs(lambda _, own: own, None, batch), rate)

    return train_step


_shared_train_step = functools.lru_cache(4)(_train_step)  # among a row's seeds and folds


def _moving_average(params: Params, state: TrainState, decay: float) -> Params:
    if not decay:
        return params
    weight = jnp.maximum(1 - decay, 5 / (state.step + 5))  # forgets the start quickly
    return optax.incremental_update(params, state.averaged, weight)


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

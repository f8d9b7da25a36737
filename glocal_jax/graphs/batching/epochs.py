"""An epoch's batches on their way to the device, and what `fit` can learn of them."""

import dataclasses
import functools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Protocol, TypeVar, runtime_checkable

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Int, PyTree

from glocal_jax.storage.trees import is_key

STEPS_PER_CALL = 32  # the most that `fit` runs in one compiled program

Batch = TypeVar("Batch")
Builder = Callable[[PyTree[Array], PyTree[Array]], PyTree[Array]]  # (data, a step's inputs)


@dataclasses.dataclass
class Tally:
    """What an epoch holds over all devices, once it has been gone through."""

    examples: int = 0
    real: int = 0  # nodes, or tokens
    padded: int = 0  # the same, with padding


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Steps:
    """Several training steps, whose batches are yet to be built from data on the device.

    The batch of step `i` is `builders[choices[i]](data, inputs[i])`. A choice of `len(builders)`
    marks a step to skip, which only fills the call up to its usual length.

    Attributes:
        data: arrays that are alike on every device.
        inputs: a pytree of arrays with a row for each step, after the axis of devices on a mesh.
        choices: each step's builder.
        builders: hashable functions, one for each shape of batch.
        branchless: there is one builder, and steps to skip are few and have valid inputs. They
            are run and their result is dropped: on a GPU, a branch that holds a loop, as a model
            may, waits on the host.
    """

    data: PyTree[Array]
    inputs: PyTree[Array]
    choices: Int[np.ndarray, " step"]
    builders: tuple[Builder, ...] = dataclasses.field(metadata={"static": True})
    branchless: bool = dataclasses.field(default=False, metadata={"static": True})


class Batches(Iterator[Batch]):
    """An iterator of one epoch's batches. `fit` reads its `tally`, and takes them `fused`.

    Its `loader` is the `Batcher` or `Sampler` whose epoch it is, or else None.
    """

    def __init__(
        self,
        batches: Iterable[Batch],
        tally: Tally,
        mesh: Mesh | None,
        steps: Iterable[Steps] | None = None,
    ) -> None:
        self._batches = iter(batches)
        self._steps = steps
        self.tally = tally
        self.mesh = mesh
        self.loader: Loader | None = None
        self.ended = False

    def __next__(self) -> Batch:
        self._steps = None  # they would begin at the beginning
        try:
            return next(self._batches)
        except StopIteration:
            self.ended = True
            raise

    def fused(self) -> Iterator[Batch | Steps]:
        """Give the epoch several steps at a time if its data is on the device, else as it is."""
        return iter(self._batches if self._steps is None else self._steps)

    def close(self) -> None:
        """Stop working ahead."""
        if isinstance(self._batches, Generator):
            self._batches.close()


@runtime_checkable
class Loader(Protocol):
    """What `fit` needs of a `Batcher` or a `Sampler`."""

    def epoch(self, number: int) -> Batches:
        """Give an epoch's batches, the same ones whenever it is asked."""

    def digest(self) -> str | None:
        """Give a short text that differs for other data, or None if the data cannot be seen."""

    def matches(self, digest: str) -> bool:
        """Say whether a stored digest, of this release or an earlier one, is of this data."""

    def settings(self) -> dict[str, object]:
        """Give the arguments that decide the batches, as values that JSON keeps as they are."""


def check_mesh(mesh: Mesh | None) -> None:
    if mesh is not None and not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a Mesh, such as training.data_mesh(), not {mesh!r}")


def n_shard(mesh: Mesh | None) -> int:
    return 1 if mesh is None else mesh.size


def send(make: Callable[[int], PyTree[np.ndarray]], mesh: Mesh | None) -> PyTree[Array]:
    """Put `make(0)` on the device, or `make(n)` on a mesh's device n, along a new leading axis.

    Only the shards of this process's own devices are made.
    """
    if mesh is None:
        return jax.device_put(make(0))
    sharding = jax.NamedSharding(mesh, jax.P(mesh.axis_names))
    own_numbers = [
        number
        for number, device in enumerate(mesh.devices.flat)
        if device.process_index == jax.process_index()
    ]
    shards = {number: make(number) for number in own_numbers}

    def spread(*leaves: np.ndarray) -> jax.Array:
        own = dict(zip(shards, leaves, strict=True))
        shape = (mesh.size, *leaves[0].shape)
        return jax.make_array_from_callback(shape, sharding, functools.partial(_shard, own))

    return jax.tree.map(spread, *shards.values())


def _shard(shards: dict[int, np.ndarray], index: tuple[slice, ...] | None) -> np.ndarray:
    assert index is not None
    number = index[0].start or 0
    return shards[number][None]


def replicate(tree: PyTree[ArrayLike], mesh: Mesh | None) -> PyTree[Array]:
    """Put arrays, which every process has alike, on the device or on each device of a mesh."""
    if mesh is None:
        return jax.device_put(tree)
    sharding = jax.NamedSharding(mesh, jax.P())

    def put(leaf: Array) -> jax.Array:
        if is_key(leaf):  # keys cannot be sent to several hosts as they are
            data = put(jax.random.key_data(leaf))
            return jax.random.wrap_key_data(data, impl=jax.random.key_impl(leaf))
        array = np.asarray(leaf)
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    return jax.tree.map(put, tree)


@functools.partial(jax.jit, static_argnames=("builder", "mesh"))
def build(
    builder: Builder, data: PyTree[Array], inputs: PyTree[Array], mesh: Mesh | None
) -> PyTree[Array]:
    """Build one step's batch on the device, or one on each device of a mesh."""
    if mesh is None:
        return builder(data, inputs)

    def on_shard(data: PyTree[Array], inputs: PyTree[Array]) -> PyTree[Array]:
        batch = builder(data, jax.tree.map(lambda array: array[0], inputs))
        return jax.tree.map(lambda array: array[None], batch)

    sharded = jax.P(mesh.axis_names)
    on_mesh = jax.shard_map(on_shard, mesh=mesh, in_specs=(jax.P(), sharded), out_specs=sharded)
    return on_mesh(data, inputs)

"""What makes a run that run. A checkpoint or a recorded result is used only by the same run.

A run's identity is its settings, all of its data, and what it computes:

                  settings          data                        what it computes
    fit           its TrainConfig   every byte of its batches   the traced loss and optimiser
    glocal train  its options       the documents, their        the model that it starts from
                                    split, and named files
    an experiment its row's, and    every byte of its inputs    the source code and the
                  the devices                                   libraries' versions

Each is an `Identity`, and `difference` compares two. The last two call `fit` on a folder that they
have `vouched_for`, so that it does not read their data again.
"""

import contextlib
import dataclasses
import enum
import functools
import hashlib
import importlib.metadata
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.extend.core import Literal
from jax.sharding import Mesh
from jaxtyping import PyTree

from glocal_jax.errors import InputError
from glocal_jax.graphs.batching.epochs import Batches, Loader, Steps, n_shard
from glocal_jax.graphs.data.digests import checksum, digest_of
from glocal_jax.graphs.dtypes import is_numeric
from glocal_jax.storage.digests import code_digest, digest
from glocal_jax.storage.trees import as_numpy, is_key, name_of
from glocal_jax.training.config import TrainConfig
from glocal_jax.training.history import Epoch, finished
from glocal_jax.training.steps import Loss, Optimizer
from glocal_jax.training.variables import Named, named, others_of, params_of

Identity = Mapping[str, Any]  # by name, as values that JSON keeps as they are

_MAY_CHANGE = ("epochs", "patience")  # a run may be given longer
_MODES = ("deterministic", "use_running_average")  # what `model.eval()` sets
_OTHER_DATA = "it was trained on other data"
_vouched: dict[Path, set[Path]] = {}  # each folder, and those within it that `fit` has taken


def difference(earlier: Identity, now: Identity) -> str | None:
    """Name the first thing in which two runs differ.

    What either leaves out is not compared: an older format has recorded less.
    """
    return next((name for name in earlier if name in now and earlier[name] != now[name]), None)


@contextlib.contextmanager
def vouched_for(folder: Path) -> Iterator[None]:
    """Tell `fit` that any checkpoint within a folder is known to be of this run's data and code."""
    _vouched[folder] = set()
    try:
        yield
    finally:
        del _vouched[folder]


def _take_if_vouched_for(checkpoints: Path) -> bool:
    """Say whether someone vouches for a folder. That holds for one call of `fit` only."""
    taken = next((own for top, own in _vouched.items() if checkpoints.is_relative_to(top)), None)
    if taken is None:
        return False
    if checkpoints in taken:
        raise InputError(
            f"{checkpoints}: this run has called fit on it already; give each call a subfolder"
        )
    taken.add(checkpoints)
    return True


class FitIdentity:
    """The identity of a call of `fit`.

    A loader's data and a list are read at once. Other batches are read as they go by in the first
    epoch, and a later call asks for that epoch again to compare them.
    """

    def __init__(
        self,
        model: nnx.Module,
        loss: Loss,
        batches: object,
        epoch_of: Callable[[int], Iterable[PyTree]],
        validates: bool,
        config: TrainConfig,
        optimizer: Optimizer | None,
        optimiser_state: optax.OptState,
        mesh: Mesh | None,
    ) -> None:
        graphdef, state = nnx.split(model)
        self._model = graphdef, jax.tree.map(_shape_of, state)
        self._held = named(nnx.state(model, nnx.Not((nnx.Param, nnx.RngState))))
        self._loss, self._mesh = loss, mesh
        self._batches, self._epoch_of = batches, epoch_of
        self._config, self._optimizer = config, optimizer
        self._is_list = isinstance(batches, list | tuple)
        self._is_one_shot = isinstance(batches, Iterator)
        self._is_vouched_for = False
        self._loader: Loader | None = None
        self._read: _Epoch | None = None  # of the batches, unless a loader makes them
        self._loss_program: Identity = {}
        self._optimiser_program: Identity = {}

        settings = dataclasses.asdict(config)
        self._settings = {name: settings[name] for name in settings if name not in _MAY_CHANGE}
        self._arguments: dict[str, Any] = {"validates": validates}
        self._arguments["optimizer"] = _stages(optimiser_state)
        self._modes = _attributes(model, _MODES)

    def read(self, checkpoints: str | os.PathLike) -> None:
        """Read the data and trace the code, unless someone vouches for `checkpoints`."""
        self._is_vouched_for = _take_if_vouched_for(Path(checkpoints))
        if self._is_vouched_for:
            return
        if self._optimizer is not None:
            self._optimiser_program = _of_optimiser(self._optimizer, nnx.merge(*self._model))
        owner = getattr(self._batches, "__self__", self._batches)  # as for `batcher.epoch`
        if isinstance(owner, Loader):
            self._take_loader(owner)
        elif self._is_list:
            self._take_epoch(_Epoch(0).of(self._epoch_of(0)))

    def _take_loader(self, loader: Loader, number: int = 0) -> None:
        """`number` is the epoch for which a function gave this loader; the next may differ."""
        self._loader = loader
        if data := loader.digest():  # else it is an iterator, which a look at a batch could use up
            self._arguments |= {"data": data, "epoch": number}
            self._loss_program = self._traced(_first_batch(loader, self._mesh))

    def _take_epoch(self, read: "_Epoch") -> None:
        self._read = read
        if read.smallest is not None:
            self._loss_program = self._traced(_on_one_device(read.smallest[1], self._mesh))

    def _traced(self, batch: PyTree) -> Identity:
        return _of_loss(self._loss, *self._model, self._held, batch, self._mesh)

    def watching(self, number: int) -> Iterable[PyTree]:
        """Give an epoch's batches to train on, and read them if none have been read yet."""
        batches = self._epoch_of(number)
        if self._is_vouched_for or self._loader or self._read:
            return batches
        if isinstance(batches, Batches):
            if batches.loader:
                self._take_loader(batches.loader, number)
            return batches
        if isinstance(batches, list | tuple):
            self._take_epoch(_Epoch(number).of(batches))
            return batches
        return self._passing(_Epoch(number), batches)

    def _passing(self, read: "_Epoch", batches: Iterable[PyTree]) -> Iterator[PyTree]:
        for batch in batches:
            read.add(batch)
            yield batch
        self._take_epoch(read)

    def recorded(self) -> dict[str, Any]:
        """Give what a checkpoint keeps of this identity."""
        return {
            "config": self._settings,
            "identity": self._arguments | (self._read.digests() if self._read else {}),
            "batching": self._batching(),
            "programs": {"optimizer": self._optimiser_program, "loss": self._loss_program},
            "modes": self._modes,
        }

    def _batching(self) -> Identity:
        settings = self._loader.settings() if self._loader else {}
        return settings | {"devices": n_shard(self._mesh)}

    def check_same_as(self, metadata: Mapping[str, Any]) -> None:
        """Raise a `ValueError` that says how a checkpoint's run differs from this one."""
        settings = {name: value or 0 for name, value in metadata["config"].items()}  # None is 0
        if name := difference(settings, self._settings):
            raise ValueError(f"it was trained with another {name}")
        arguments = metadata.get("identity", {"validates": True})  # before format 3, all did
        if arguments["validates"] != self._arguments["validates"]:
            raise ValueError("only one of the two has validation")
        if difference(arguments, {"optimizer": self._arguments["optimizer"]}):
            raise ValueError("it was trained with another kind of optimizer")
        programs = metadata.get("programs", {})
        if _computes_otherwise(programs.get("optimizer", {}), self._optimiser_program):
            raise ValueError("its optimizer had other settings, such as its rate or its schedule")
        if not self._is_vouched_for:
            self._check_data(arguments, metadata.get("batching", {}))

    def check_same_loss(self, metadata: Mapping[str, Any], history: list[Epoch]) -> None:
        """As `check_same_as`, once the model is known to have the checkpoint's shapes."""
        if _computes_otherwise(metadata.get("programs", {}).get("loss", {}), self._loss_program):
            raise ValueError("its loss, its model's settings or data that they refer to differed")
        if finished(history, self._config):
            if change := self.other_batching(metadata):  # nothing would be trained with the new
                raise ValueError(f"it is finished, and its batches were made with {change}")
        elif difference(metadata.get("modes", {}), self._modes):
            raise ValueError(
                "its dropout or normalisation was in another mode; after model.eval(), call "
                "model.train()"
            )

    def _check_data(self, earlier: Identity, batching: Identity) -> None:
        if "batches" in earlier:
            self._check_batches(earlier, batching.get("devices") == n_shard(self._mesh))
        elif "batch_size" in batching:
            self._check_loader(earlier)

    def _check_loader(self, earlier: Identity) -> None:
        number, is_from_function = earlier.get("epoch", 0), self._loader is None
        if is_from_function and (loader := self._loader_of(number)):
            self._take_loader(loader, number)
        data = self._arguments.get("data")
        if self._loader is None or earlier.get("data") in (None, data):
            return
        if self._loader.matches(earlier["data"]):
            return
        again = self._loader_of(number) if is_from_function else None
        if again is None or again.digest() == data:  # else the function draws its data at random
            raise ValueError(_OTHER_DATA)

    def _loader_of(self, number: int) -> Loader | None:
        batches = self._epoch_of(number)
        if not isinstance(batches, Batches):
            raise ValueError(f"{_OTHER_DATA}, which a Batcher or a Sampler gave")
        batches.close()
        return batches.loader

    def _check_batches(self, earlier: Identity, on_as_many_devices: bool) -> None:
        """Compare by the strictest digest that these batches give each time that they are read."""
        if self._is_one_shot or (self._loader and "data" not in self._arguments):
            return

        def read_again() -> _Epoch:
            number = earlier.get("epoch", 0)
            return _Epoch(number).of(self._epoch_of(number))

        first = self._read or read_again()
        second = functools.cache(lambda: first if self._is_list else read_again())
        for name in ("batches", "values", "floats") if on_as_many_devices else ("floats",):
            now = first.digests().get(name)
            if name not in earlier or now in (None, earlier[name]):
                break
            if second().digests().get(name) == now:
                raise ValueError(f"{_OTHER_DATA}, or other batches of it")
        if not (self._loader or self._read):
            self._take_epoch(first)

    def other_batching(self, metadata: Mapping[str, Any]) -> str | None:
        """Say how a checkpoint's batches were made, if not as this run's are."""
        earlier, now = dict(metadata.get("batching", {})), self._batching()
        if earlier.pop("devices", None) != now["devices"]:
            earlier.pop("batch_size", None)  # it is for each device
        name = difference(earlier, now)
        return name and f"{name}={earlier[name]}, not {now[name]}"


class _Epoch:
    """Reads all of an epoch's batches, and gives three digests of them, the strictest first.

    "batches" is the same for the same batches in any order. "values" adds up each field, so it is
    also the same if the examples are shuffled among the batches. "floats" leaves out whole numbers
    too, such as indices, which change when a batch is divided among other devices.
    """

    def __init__(self, number: int) -> None:
        self._number = number
        self._checksums: list[int] = []
        self._sums = Counter[tuple[str, bool]]()  # by a field's name, and whether it holds floats
        self.smallest: tuple[str, PyTree] | None = None  # one batch's shapes, in any order
        self._is_readable = True

    def of(self, batches: Iterable[PyTree]) -> "_Epoch":
        for batch in batches:
            self.add(batch)
        return self

    def add(self, batch: PyTree) -> None:
        leaves = jax.tree.leaves_with_path(batch)
        try:
            arrays = [_as_computed(leaf) for _, leaf in leaves]
            shaped = jax.tree.map(_shape_of, batch)
        except (TypeError, RuntimeError):  # it is no array, or other hosts hold part of it
            self._is_readable = False
            return
        self._checksums.append(functools.reduce(lambda sum_, a: checksum(a, sum_), arrays, 0))
        for (path, _), array in zip(leaves, arrays, strict=True):
            bits = np.ascontiguousarray(array).reshape(-1).view(f"u{min(array.itemsize, 8)}")
            is_float = bool(jnp.issubdtype(array.dtype, jnp.inexact))
            self._sums[name_of(path), is_float] += int(bits.sum(dtype=np.uint64))
        shapes = repr([array.shape for array in arrays])
        if self.smallest is None or shapes < self.smallest[0]:
            self.smallest = shapes, shaped

    def digests(self) -> dict[str, Any]:
        if not self._is_readable:
            return {}
        sums = sorted((field, total % 2**64) for field, total in self._sums.items())
        return {
            "epoch": self._number,
            # Checkpoints of format 3 hold this one, so it must stay as it is.
            "batches": hashlib.sha256(repr(sorted(self._checksums)).encode()).hexdigest()[:16],
            "values": digest(sums),
            "floats": digest([total for (_, is_float), total in sums if is_float]),
        }


def _as_computed(leaf: Any) -> np.ndarray:
    """Give a leaf on the host, in the type that JAX would compute with."""
    array = as_numpy(leaf)
    if not is_numeric(array.dtype):
        raise TypeError(f"{array.dtype} is no type of number")
    return np.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))


def _shape_of(leaf: Any) -> jax.ShapeDtypeStruct:
    dtype = leaf.dtype if hasattr(leaf, "dtype") else np.asarray(leaf).dtype
    dtype = dtype if is_key(leaf) else jax.dtypes.canonicalize_dtype(dtype)
    return jax.ShapeDtypeStruct(np.shape(leaf), dtype)


def _on_one_device(batch: PyTree, mesh: Mesh | None, n_axis: int = 0) -> PyTree:
    """Give a batch's shapes, without the axis of a mesh's devices and `n_axis` axes after it."""
    first = n_axis + (mesh is not None)
    return jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[first:], a.dtype), batch)


def _first_batch(loader: Loader, mesh: Mesh | None) -> PyTree:
    """Give the shapes of one device's first batch. Nothing is compiled."""
    with contextlib.closing(loader.epoch(0)) as batches:
        first = next(batches.fused(), None)
    if isinstance(first, Steps):
        inputs = _on_one_device(first.inputs, mesh, n_axis=1)
        return jax.eval_shape(first.builders[int(first.choices[0])], first.data, inputs)
    return _on_one_device(first, mesh)


def _stages(state: optax.OptState) -> list[str]:
    """Name an optimiser's stages, which tells apart even those that hold the same arrays."""
    if type(state) is tuple:  # a chain
        return [name for stage in state for name in _stages(stage)]
    return [type(state).__name__]


def _attributes(model: nnx.Module, names: Iterable[str]) -> dict[str, Any]:
    """Give the switches and names that a model's layers have under `names`, by their paths."""
    return {
        ".".join(map(str, (*path, name))): value
        for path, layer in nnx.iter_graph(model)
        if isinstance(layer, nnx.Module)
        for name in names
        if isinstance(value := getattr(layer, name, None), bool | str)
    }


# What a function computes is known by tracing it, which compiles nothing. Its record has a digest
# of the traced "program", and of the "conditions" under which the same function traces alike.


def _computes_otherwise(earlier: Identity, now: Identity) -> bool:
    name = "program" if earlier.get("conditions") == now.get("conditions") else "constants"
    return name in earlier and name in now and earlier[name] != now[name]


def _of_optimiser(optimizer: Optimizer, model: nnx.Module) -> Identity:
    """Trace an optimiser's first update. Its schedule is part of that, for every step.

    Other versions of JAX or optax may trace it otherwise, but still with its "constants".
    """

    def update(params: PyTree, gradient: PyTree, value: jax.Array) -> PyTree:
        def value_fn(params: PyTree) -> jax.Array:
            return optax.tree.norm(params).astype(value.dtype)

        whole = optax.with_extra_args_support(optimizer)
        state = whole.init(params)
        return whole.update(gradient, state, params, value=value, grad=gradient, value_fn=value_fn)

    params = params_of(model)
    program = _Program(update, params, params, jax.ShapeDtypeStruct((), jnp.float32))
    if program.digest is None:
        return {}
    settings = program.floats - {0.0, 0.5, 1.0, 2.0, float("inf")}  # any formula may hold these
    conditions = digest(_versions(), jax.config.values["jax_enable_x64"])
    return {"program": program.digest, "conditions": conditions, "constants": sorted(settings)}


def _of_loss(
    loss: Loss,
    graphdef: nnx.GraphDef,
    state: nnx.State,
    held: Named,
    batch: PyTree,
    mesh: Mesh | None,
) -> Identity:
    """Trace a loss with its model. Arrays that it refers to, such as a whole graph, are read.

    So are the arrays that the model holds beside its parameters, such as frozen word vectors. Those
    that the loss changes are left out, since a checkpoint replaces them.
    """
    places = {name: place for place, name in enumerate(named(state))}
    fixed: dict[int, Any] = {}  # tracing fills it

    def in_training(state: nnx.State, batch: PyTree, key: jax.Array) -> PyTree:
        model = nnx.merge(graphdef, state, copy=True)
        model.train()
        before = named(others_of(model))
        result = loss(model, batch, key)
        after = named(others_of(model))
        fixed.update({places[name]: held[name] for name in held if after.get(name) is before[name]})
        return result

    axes = list(mesh.shape.items()) if mesh else None
    key = jax.eval_shape(lambda: jax.random.key(0))
    program = _Program(in_training, state, batch, key, axes=axes, fixed=fixed)
    if program.digest is None:
        return {}
    flags = ("jax_enable_x64", "jax_default_matmul_precision", "jax_default_prng_impl")
    conditions = digest(
        _versions(),
        code_digest("nn/**/*", "ops/**/*", "graphs/**/*"),
        [jax.config.values[flag] for flag in flags],
        jax.local_devices()[0].device_kind,
        axes,
        sorted(set(_attributes(nnx.merge(graphdef, state), ["backend"]).values())),
        sorted(program.kinds_of_kernel),
        [(leaf.shape, str(leaf.dtype)) for leaf in jax.tree.leaves(batch)],
    )
    return {"program": program.digest, "conditions": conditions}


@functools.cache
def _versions() -> list[str]:
    return [importlib.metadata.version(name) for name in ("jax", "flax", "optax", "jraph")]


class _Program:
    """What a function computes from arguments of given shapes.

    Each traced value is named by a digest of its operation and its operands' names. So the
    variables' names do not count, nor does whatever the result does not use, such as a print.

    Args:
        function: is traced once.
        shapes: of its arguments.
        axes: the names and sizes of a mesh's axes.
        fixed: the values of some inputs, by their places among the leaves of `shapes`.

    Attributes:
        digest: of the results, or None if the function cannot be traced.
        floats: the sizes of its floating-point constants.
        kinds_of_kernel: "C++" and "CUDA", if it calls such kernels. Another machine may lack them.
    """

    def __init__(
        self,
        function: Callable,
        *shapes: PyTree,
        axes: Any = None,
        fixed: Mapping[int, Any] | None = None,
    ) -> None:
        self.floats: set[float] = set()
        self.kinds_of_kernel: set[str] = set()
        self._known: dict[int, str] = {}  # programs within it, which may be called many times
        try:
            traced = jax.make_jaxpr(function, axis_env=axes)(*shapes)
            self.digest: str | None = self._name(traced, fixed or {})
        except Exception:
            self.digest = None

    def _name(self, traced: Any, fixed: Mapping[int, Any]) -> str:
        jaxpr, constants = getattr(traced, "jaxpr", traced), getattr(traced, "consts", ())
        names = {v: f"input {n}" for n, v in enumerate([*jaxpr.invars, *jaxpr.constvars])}
        names |= zip(jaxpr.constvars, map(self._constant, constants), strict=False)
        names |= {jaxpr.invars[place]: self._constant(value) for place, value in fixed.items()}

        def names_of(values: Iterable[Any]) -> list[str]:
            return [self._constant(v.val) if isinstance(v, Literal) else names[v] for v in values]

        for step in jaxpr.eqns:
            settings = {k: self._setting(v) for k, v in step.params.items() if k != "name"}
            if step.primitive.name == "glocal_call":
                settings["target"] = self._kernel(step.params["target"])
            name = digest(step.primitive.name, sorted(settings.items()), names_of(step.invars))
            names |= {value: f"{name} {n}" for n, value in enumerate(step.outvars)}
        return digest(names_of(jaxpr.outvars))

    def _kernel(self, target: Any) -> object:
        """Give one of our kernels with its settings, but for the processor's instruction set."""
        settings = dict(target.attributes)
        is_for_cpu = settings.pop("instruction_set", None) is not None
        self.kinds_of_kernel.add("C++" if is_for_cpu else "CUDA")
        return target.name, digest_of(settings)

    def _constant(self, value: Any) -> str:
        array = _as_computed(value)
        if array.size == 1 and array.dtype.kind == "f" and not np.isnan(array).any():
            self.floats.add(float(f"{abs(array.item()):.6g}"))
        return digest_of(array)

    def _setting(self, value: Any) -> object:
        """Give what is plain in an operation's setting, and so the same in every process."""
        if hasattr(value, "eqns"):
            if id(value) not in self._known:
                self._known[id(value)] = self._name(value, {})
            return self._known[id(value)]
        if isinstance(value, tuple | list):
            return [self._setting(item) for item in value]
        is_plain = isinstance(value, int | float | str | enum.Enum | np.generic | np.dtype)
        return repr(value) if is_plain else None

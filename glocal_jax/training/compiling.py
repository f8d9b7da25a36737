"""Wait less for the compiler: compile side by side on threads, and make new weights in one go."""

import contextlib
import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx
from jaxtyping import PyTree

from glocal_jax.training import timing

_MOST_AHEAD = 256  # batches that are searched for other shapes
_MOST_BYTES = 128 << 20  # of those, which stay in memory until their turn

A = TypeVar("A")
M = TypeVar("M", bound=nnx.Module)
T = TypeVar("T")


def initialised(make: Callable[..., M], *arguments: Any, rngs: nnx.Rngs) -> M:
    """Give `make(*arguments, rngs)`, with all its weights drawn by one program on the host.

    Called plainly, a constructor compiles a program for each shape of array. Arguments that are
    not arrays must be hashable, and calls that agree in them share the program.
    """
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(rngs)):
        return make(*arguments, rngs)  # as under `eval_shape`, where nothing is compiled
    arrays = {n: a for n, a in enumerate(arguments) if isinstance(a, jax.Array | np.ndarray)}
    settings = tuple(None if n in arrays else a for n, a in enumerate(arguments))
    with jax.default_device(_host()):
        graphdef, state, used = _initial_state(make, settings, arrays, nnx.split(rngs))
    nnx.update(rngs, used)
    return nnx.merge(graphdef, jax.device_put(jax.device_get(state)))


def _host() -> jax.Device | None:
    """Give a CPU device, for which random draws compile several times faster than for a GPU."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves it out
        return None


# It runs once for each network, so optimising it would take longer than it saves.
@functools.partial(
    jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": 0}
)
def _initial_state(
    make: Callable[..., nnx.Module], settings: tuple, arrays: dict[int, jax.Array], split_rngs: Any
) -> tuple[nnx.GraphDef, nnx.State, nnx.State]:
    rngs = nnx.merge(*split_rngs)
    module = make(*(arrays.get(n, setting) for n, setting in enumerate(settings)), rngs)
    graphdef, state = nnx.split(module)
    return graphdef, state, nnx.state(rngs)


def _started(work: Callable[[], object]) -> threading.Thread:
    """Fill JAX's caches on a thread. An error is left for the real call to raise."""

    def run() -> None:
        with contextlib.suppress(Exception):
            work()

    thread = threading.Thread(target=run, name="glocal-compile")
    thread.start()
    return thread


@timing.phase("compiling")
def _wait_for(thread: threading.Thread) -> None:
    thread.join()


def after_warming_up(function: Callable[[A], T], warm_up: Callable[[], object]) -> Callable[[A], T]:
    """Start `warm_up` on a thread, and give a `function` that first waits for it.

    This compiles validation while the training step is being compiled.
    """
    thread = _started(warm_up)

    def warm(argument: A) -> T:
        _wait_for(thread)
        return function(argument)

    return warm


def _shape_of(batch: PyTree) -> Hashable:
    leaves, structure = jax.tree.flatten(batch)
    return structure, tuple(map(np.shape, leaves))


def compiled_ahead(batches: Iterable[T], lower: Callable[[T], jax.stages.Lowered]) -> Iterator[T]:
    """Yield the batches, having compiled a step for each shape among the first of them at once.

    `lower` lowers the step for a batch. With one shape, no thread is started.
    """
    rest, ahead = iter(batches), deque[T]()
    first_of_shape: dict[Hashable, T] = {}
    n_byte = 0
    for batch in itertools.islice(rest, _MOST_AHEAD):
        ahead.append(batch)
        first_of_shape.setdefault(_shape_of(batch), batch)
        n_byte += sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(batch))
        if n_byte > _MOST_BYTES:
            break

    if len(first_of_shape) > 1:
        threads: deque[threading.Thread] = deque()
        for batch in first_of_shape.values():
            lowered = lower(batch)
            if len(threads) >= (os.cpu_count() or 1):
                _wait_for(threads.popleft())
            threads.append(_started(lowered.compile))
        for thread in threads:
            _wait_for(thread)
    first_of_shape.clear()
    while ahead:
        yield ahead.popleft()
    yield from rest

"""A system is one row of a table: a back end of ours, or a peer in one of its forms."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from glocal_jax.bench.workloads.cases import MEASURES
from glocal_jax.bench.workloads.runners import Runner

JAX, TORCH = "jax", "torch"  # the libraries, each of which has a worker process

# It is called in the worker, with a case, the folder of its examples and the system's options.
# Only then does it import its library, since PyTorch need not be installed.
MakeRunner = Callable[..., Runner]


class System(NamedTuple):
    label: str
    library: str
    runner: MakeRunner
    options: dict[str, Any]
    measures: tuple[str, ...] = MEASURES
    needs: str = ""  # what PyTorch's worker must report that it has
    quick: bool = True  # whether a quick run has it
    passive: bool = False  # whether PyTorch's threads must never spin

    @property
    def compiles(self) -> bool:
        return self.library == JAX or bool(self.options.get("compiled"))


Systems = dict[str, System]  # by the names that `--systems` takes


class Backends(NamedTuple):
    """Our back ends that can run on the machine. The first of each list is the default."""

    graph: list[str]
    lstm: list[str]


def on_backends(runner: MakeRunner, backends: Iterable[str]) -> Systems:
    """Give a system of ours for each back end."""
    return {name: System(f"`{name}`", JAX, runner, {"backend": name}) for name in backends}

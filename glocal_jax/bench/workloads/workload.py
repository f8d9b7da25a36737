"""What the harness asks of each kind of work, and a case with its examples."""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.systems import Backends, Systems

QUICK_BATCHES = 3  # in an epoch of a quick run

Description = dict[str, Any]  # a case's settings and sizes, as the results hold them


class ChoiceError(ValueError):
    """The options do not go together."""


class Task(NamedTuple):
    case: Case
    source: str  # what the results call its examples
    examples: Callable[[], Iterable[Any]]  # graphs, or posts as lists of words
    systems: tuple[str, ...] = ()  # its usual rows, "auto" for the default back end; else all
    note: str = ""  # for the table's heading


@dataclasses.dataclass(frozen=True, eq=False)
class Graphs:
    """The graphs that `glocal bench` was given."""

    source: str
    listed: Sequence[GraphsTuple]
    note: str = ""  # says so if they are only the first few

    def __call__(self) -> Iterable[GraphsTuple]:
        return self.listed


class Workload(abc.ABC):
    """One kind of work: which cases it has, on what examples, and who runs them."""

    layers: tuple[str, ...]  # those that `--layer` may name
    measures: tuple[str, ...]  # those that it can take
    quick_measures: tuple[str, ...]  # those that a quick run keeps
    reads_graphs = True

    @abc.abstractmethod
    def case(self, usual: Case, chosen: Mapping[str, Any]) -> Case:
        """Apply the user's options to the usual case, or raise `ChoiceError`."""

    @abc.abstractmethod
    def name(self, case: Case) -> str:
        """Name a case's network, for the heading of its table."""

    @abc.abstractmethod
    def task(self, case: Case, graphs: Graphs, quick: bool) -> Task:
        """Give a case its examples."""

    @abc.abstractmethod
    def save(self, task: Task, folder: Path) -> None:
        """Write a task's examples to a new folder, from which its runners read them."""

    @abc.abstractmethod
    def sizes(self, task: Task, folder: Path) -> Description:
        """Count the saved examples."""

    @abc.abstractmethod
    def in_words(self, description: Description) -> str:
        """Say what the examples were, given a case's settings and `sizes`."""

    @abc.abstractmethod
    def systems(self, case: Case, backends: Backends) -> Systems:
        """List a case's systems, those that matter most first. The first is our default."""

    def advice(self, extensions: Sequence[str]) -> list[str]:
        """Say what to install for the peers, given the extensions that PyG has."""
        return []

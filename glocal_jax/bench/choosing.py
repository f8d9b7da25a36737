"""From the options of `glocal bench` to its tasks."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.bench.workloads.interaction.workload import MESSAGES, mesh_graph
from glocal_jax.bench.workloads.kinds import GRAPHS, workload_of
from glocal_jax.bench.workloads.sampling.examples import graph_to_sample
from glocal_jax.bench.workloads.sampling.workload import SAMPLED
from glocal_jax.bench.workloads.sequences.workload import LSTM_CASE
from glocal_jax.bench.workloads.workload import QUICK_BATCHES, ChoiceError, Graphs, Task
from glocal_jax.errors import InputError

_NAMED_APART = ("depth", "inputs", "dropout", "seeds")  # a network's name leaves these out


class StandIn(NamedTuple):
    graphs: Callable[..., Iterable[GraphsTuple]]
    case: Case  # the network that is usual on such graphs
    one_graph: bool = False  # if so, `graphs` takes the number of nodes


STAND_INS = {
    "words": StandIn(stand_ins.word_like_graphs, Case()),
    "small": StandIn(stand_ins.small_graphs, stand_ins.SMALL),
    "large": StandIn(stand_ins.large_graph, stand_ins.LARGE, one_graph=True),
    "mesh": StandIn(mesh_graph, MESSAGES, one_graph=True),
    "sampled": StandIn(graph_to_sample, SAMPLED, one_graph=True),
}


class Source(NamedTuple):
    name: str
    graphs: Iterable[GraphsTuple]
    case: Case  # the network to run on them unless told otherwise


def cases(usual: Case, given: Mapping[str, Sequence[Any]]) -> Iterator[tuple[str, Case]]:
    """Name each combination of the network's options. With none of them, add the BiLSTM."""
    with_lstm = given.keys() <= {"precision"} and workload_of(usual) is GRAPHS
    for values in itertools.product(*given.values()):
        chosen = dict(zip(given, values, strict=True))
        for base in (LSTM_CASE, usual) if with_lstm else (usual,):
            workload = workload_of(dataclasses.replace(base, **chosen))
            case = workload.case(base, chosen)
            if case.seeds and not case.fanouts:
                raise ChoiceError("--seeds needs --fanouts")
            parts = [workload.name(case), f"batches of {case.batch_size}"]
            if case.precision != "highest":
                parts.append(f"{case.precision} precision")
            parts += [f"{key} {chosen[key]}" for key in _NAMED_APART if key in chosen]
            yield ", ".join(parts), case


def _measures(case: Case, wanted: Sequence[str] | None, quick: bool) -> tuple[str, ...]:
    workload = workload_of(case)
    if wanted:
        return tuple(measure for measure in workload.measures if measure in wanted)
    if quick:
        return tuple(measure for measure in case.measures if measure in workload.quick_measures)
    return case.measures


def _graphs(source: Source, most: int | None) -> Graphs:
    """Read the graphs, or the first `most` of them."""
    if most is None:
        whole = source.graphs if isinstance(source.graphs, Sequence) else list(source.graphs)
        return Graphs(source.name, whole)
    first = list(itertools.islice(source.graphs, most + 1))
    if len(first) <= most:
        return Graphs(source.name, first)
    total = f" of {len(source.graphs):,}" if isinstance(source.graphs, Sequence) else ""
    return Graphs(source.name, first[:most], f"--quick takes only the first {most:,}{total} graphs")


def tasks(
    source: Source, named: Mapping[str, Case], measures: Sequence[str] | None, quick: bool
) -> dict[str, Task]:
    """Give each case its examples and its measures. A quick run takes a few batches only."""
    sizes = [case.batch_size for case in named.values() if workload_of(case).reads_graphs]
    most = QUICK_BATCHES * max(sizes, default=0) if quick or not sizes else None
    graphs = _graphs(source, most)
    if sizes and not graphs.listed:
        raise InputError(
            f"{source.name}: holds no saved Dataset, and no document with a word in it"
        )
    found = {}
    for name, case in named.items():
        if taken := _measures(case, measures, quick):
            case = dataclasses.replace(case, measures=taken)
            found[name] = workload_of(case).task(case, graphs, quick)
    if not found:
        name, case = next(iter(named.items()))
        raise ChoiceError(f"the measures of {name} are {', '.join(workload_of(case).measures)}")
    return found

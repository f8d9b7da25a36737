"""From the options of `glocal bench` to its tasks."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import BILSTM, LSTM_CASE, MEASURES, PASSES, Case
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.tasks import Task
from glocal_jax.errors import InputError
from glocal_jax.graphs.data.examples import parts_of

_QUICK_BATCHES = 3  # in a quick epoch
_QUICK_MEASURES = ("forward", "step", "epoch")
_SAMPLED_LAYERS = ("sage", "gin", "transformer")  # they add no loops, which sampling would alter
_NAMED_APART = ("depth", "inputs", "dropout", "seeds")  # `str(case)` does not tell these apart


class ChoiceError(ValueError):
    """The options do not go together."""


class Source(NamedTuple):
    name: str
    graphs: Iterable[GraphsTuple]
    case: Case  # the network to run on them unless told otherwise


def _with(usual: Case, chosen: Mapping[str, Any]) -> Case:
    if chosen.get("layer") == BILSTM:
        usual = LSTM_CASE
    case = dataclasses.replace(usual, **chosen)
    if case.edge_features and (case.reads_posts or not LAYERS[case.layer].attends):
        raise ChoiceError(f"{case.layer} takes no edge features")
    if not case.fanouts:
        if case.seeds:
            raise ChoiceError("--seeds needs --fanouts")
        return case
    if case.layer not in _SAMPLED_LAYERS or case.edge_features:
        raise ChoiceError(f"sampling is timed for {', '.join(_SAMPLED_LAYERS)}, on plain edges")
    if chosen.get("depth", len(case.fanouts)) != len(case.fanouts):
        raise ChoiceError("--fanouts needs one number for each layer of --depth")
    return dataclasses.replace(case, depth=len(case.fanouts))


def cases(usual: Case, given: Mapping[str, Sequence[Any]]) -> Iterator[tuple[str, Case]]:
    """Name each combination of the network's options. With none of them, the BiLSTM's too."""
    with_lstm = given.keys() <= {"precision"} and not usual.fanouts
    for values in itertools.product(*given.values()):
        chosen = dict(zip(given, values, strict=True))
        suffix = "".join(f", {key} {chosen[key]}" for key in _NAMED_APART if key in chosen)
        for base in (LSTM_CASE, usual) if with_lstm else (usual,):
            case = _with(base, chosen)
            yield f"{case}{suffix}", case


def _measures(case: Case, wanted: Sequence[str] | None, quick: bool) -> tuple[str, ...]:
    possible = case.measures if case.reads_posts else PASSES if case.fanouts else MEASURES
    if wanted:
        return tuple(measure for measure in possible if measure in wanted)
    if quick and not case.reads_posts:
        return tuple(measure for measure in case.measures if measure in _QUICK_MEASURES)
    return case.measures


def _graphs(source: Source, most: int | None) -> tuple[Sequence[GraphsTuple], str]:
    """Read the graphs, or the first `most` of them. The second result says so."""
    if most is None:
        return source.graphs if isinstance(source.graphs, Sequence) else list(source.graphs), ""
    graphs = list(itertools.islice(source.graphs, most + 1))
    if len(graphs) <= most:
        return graphs, ""
    total = f" of {len(source.graphs):,}" if isinstance(source.graphs, Sequence) else ""
    return graphs[:most], f"--quick takes only the first {most:,}{total} graphs"


def _sampled(case: Case, graphs: Sequence[GraphsTuple], quick: bool) -> tuple[Case, str]:
    """Settle how many seeds an epoch has. The second result says if `quick` cut them."""
    if len(graphs) != 1:
        raise ChoiceError("--fanouts samples one graph, and these are several")
    seeds = min(case.seeds, int(parts_of(graphs[0])[0].n_node.sum()))
    most = _QUICK_BATCHES * case.batch_size
    if quick and seeds > most:
        return dataclasses.replace(case, seeds=most), f"--quick takes {most:,} of {seeds:,} seeds"
    return dataclasses.replace(case, seeds=seeds), ""


def tasks(
    source: Source, named: Mapping[str, Case], measures: Sequence[str] | None, quick: bool
) -> dict[str, Task]:
    """Give each case its examples and its measures. A quick run takes a few batches only."""
    sizes = [case.batch_size for case in named.values() if not case.reads_posts]
    most = _QUICK_BATCHES * max(sizes, default=0) if quick or not sizes else None
    graphs, cut = _graphs(source, most)
    if sizes and not graphs:
        raise InputError(
            f"{source.name}: holds no saved Dataset, and no document with a word in it"
        )
    examples: Callable[[], Iterable[GraphsTuple]] = functools.partial(iter, graphs)
    found = {}
    for name, case in named.items():
        case, note = dataclasses.replace(case, measures=_measures(case, measures, quick)), cut
        if case.fanouts:
            case, note = _sampled(case, graphs, quick)
        if case.reads_posts:
            posts = functools.partial(stand_ins.seeded_posts, case.batch_size)
            found[name] = Task(case, "synthetic", posts)
        else:
            found[name] = Task(case, source.name, examples, note=note)
    found = {name: task for name, task in found.items() if task.case.measures}
    if not found:
        raise ChoiceError(
            "the BiLSTM's measures are forward and gradient, and sampling's loading and epoch"
        )
    return found

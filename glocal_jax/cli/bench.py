"""Time the layers and whole epochs on this machine, beside PyG and jraph."""

import argparse
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from glocal_jax import InputError
from glocal_jax.cli import options
from glocal_jax.cli.output import complain, printable
from glocal_jax.errors import Note
from glocal_jax.stored import HEADER

_QUICK_BATCHES = 3  # in a quick epoch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--graphs", metavar="PATH", help="a saved Dataset, or documents to make word graphs of"
    )
    source.add_argument(
        "--stand-in",
        default="words",
        metavar="KIND",
        help="seeded graphs: words (144 of about 600 nodes; the default) or small (20,000 of 25)",
    )
    parser.add_argument("--quick", action="store_true", help="finish within five minutes")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), metavar="DIR")
    parser.add_argument("--add", action="store_true", help="keep the other rows that DIR holds")
    parser.add_argument("--systems", nargs="+", metavar="NAME", help="default: all that run here")
    parser.add_argument("--measures", nargs="+", metavar="NAME", help="such as step or epoch")
    parser.add_argument(
        "--row-seconds", type=options.positive, metavar="N", help="the time limit of each row"
    )
    group = parser.add_argument_group("the network; several values give a table for each")
    group.add_argument(
        "--layer", nargs="+", metavar="NAME", help="glocal, gat, gatv2, gcn or bilstm"
    )
    for name in ("heads", "width", "depth", "batch-size", "inputs", "edge-features"):
        group.add_argument(f"--{name}", nargs="+", type=options.positive, metavar="N")
    group.add_argument("--dropout", nargs="+", type=float, metavar="RATE")
    options.add_reading(parser)


def _texts(arguments: argparse.Namespace) -> Iterator[str]:
    from glocal_jax.readers.files import read_documents

    for document in read_documents([arguments.graphs], options.reading(arguments)):
        if isinstance(document, InputError):
            complain(document)
            arguments.unread |= not isinstance(document, Note)
        else:
            yield document.text


def _source(
    arguments: argparse.Namespace, most: Callable[[Any], int | None]
) -> tuple[str, Any, Any]:
    """Give the graphs' name, the graphs, and the network to run on them unless told otherwise."""
    from glocal_jax.bench import workloads
    from glocal_jax.bench.cases import Case
    from glocal_jax.graphs import Dataset
    from glocal_jax.graphs.packing import parts_of

    if arguments.graphs is None:
        make, case = workloads.STAND_INS[arguments.stand_in]
        return "synthetic", list(itertools.islice(make(), most(case))), case
    path = Path(arguments.graphs)
    if (path / HEADER).exists() or (path / "0.bin").exists():
        dataset = Dataset.load(path)
        features = workloads.own_features(parts_of(dataset[0])[0].nodes)
        return path.name, dataset, Case() if features is None else Case(inputs=features.shape[1])
    graphs = list(itertools.islice(workloads.word_graphs(_texts(arguments)), most(Case())))
    if not graphs:
        raise InputError(f"{path}: holds no saved Dataset, and no document with a word in it")
    return path.name, graphs, Case()


def _cases(arguments: argparse.Namespace, usual: Any) -> Iterable[Any]:
    """Give each combination of the network's options. With none of them, the BiLSTM's too."""
    from glocal_jax.bench.cases import BILSTM, LAYERS, LSTM_CASE

    given = {k: v for k in vars(usual) if k != "measures" and (v := getattr(arguments, k))}
    if not given:
        yield str(LSTM_CASE), LSTM_CASE
    for values in itertools.product(*given.values()):
        chosen = dict(zip(given, values, strict=True))
        case = dataclasses.replace(LSTM_CASE if chosen.get("layer") == BILSTM else usual, **chosen)
        if case.edge_features and not (case.layer in LAYERS and LAYERS[case.layer].attends):
            raise options.UsageError(f"{case.layer} takes no edge features")
        several = "".join(
            f", {k} {v}" for k, v in chosen.items() if k in ("depth", "inputs", "dropout")
        )
        yield f"{case}{several}", case


def _check(arguments: argparse.Namespace) -> None:
    from glocal_jax.bench.cases import BILSTM, LAYERS, MEASURES
    from glocal_jax.bench.workloads import STAND_INS

    for option, values, known in (
        ("--layer", arguments.layer, [*LAYERS, BILSTM]),
        ("--measures", arguments.measures, MEASURES),
        ("--stand-in", [arguments.stand_in], list(STAND_INS)),
    ):
        if unknown := [value for value in values or () if value not in known]:
            raise options.UsageError(f"{option} takes {', '.join(known)}, not {unknown[0]!r}")
    if not all(0 <= rate < 1 for rate in arguments.dropout or ()):
        raise options.UsageError("--dropout must be at least 0 and below 1")


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.bench import report
    from glocal_jax.bench.cases import BILSTM
    from glocal_jax.bench.rows import QUICK, Limits
    from glocal_jax.bench.suite import Suite, Task

    _check(arguments)
    limits = QUICK if arguments.quick else Limits()
    limits = dataclasses.replace(limits, row_seconds=arguments.row_seconds or limits.row_seconds)
    suite = Suite(limits, lambda line: print(printable(line), flush=True), arguments.systems)
    arguments.unread = False

    def most(case: Any) -> int | None:
        sizes = arguments.batch_size or [case.batch_size]
        return _QUICK_BATCHES * max(sizes) if arguments.quick else None

    source, graphs, usual = _source(arguments, most)
    tasks = {}
    for name, case in _cases(arguments, usual):
        quick = ("forward", "step", "epoch") if arguments.quick and case.layer != BILSTM else None
        wanted = arguments.measures or quick or case.measures
        if measures := tuple(measure for measure in case.measures if measure in wanted):
            own = functools.partial(itertools.islice, graphs, most(case))
            tasks[name] = Task(dataclasses.replace(case, measures=measures), source, own)
    if not tasks:
        raise options.UsageError("the BiLSTM's measures are forward and gradient")
    results = suite.run(tasks, arguments.out / "bench.json", arguments.add)
    report.plot(results, arguments.out / "bench.png")
    print("", *map(printable, report.markdown(results).splitlines()), sep="\n")
    complain(f"wrote bench.json, bench.md and bench.png to {arguments.out}")
    return int(suite.failed or arguments.unread)

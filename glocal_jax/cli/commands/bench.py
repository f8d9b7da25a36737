"""Time the layers and whole epochs on this machine, beside PyG and jraph."""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glocal_jax import InputError
from glocal_jax.cli import options
from glocal_jax.cli.output.printing import complain, printable
from glocal_jax.errors import Note
from glocal_jax.storage.folders import HEADER

if TYPE_CHECKING:
    from glocal_jax.bench.choosing import Source

_SIZES = ("heads", "width", "depth", "batch_size", "inputs", "edge_features", "seeds")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--graphs", metavar="PATH", help="a saved Dataset, or documents to make word graphs of"
    )
    source.add_argument(
        "--stand-in",
        default="words",
        metavar="KIND",
        help="seeded graphs: words (144 of about 600 nodes; the default), small (20,000 of 25), "
        "large (one of 170,000, with hubs), mesh (one of 8,000, for an interaction network) "
        "or sampled (one of 300,000, for neighbour sampling)",
    )
    count: dict[str, Any] = {"type": options.positive, "metavar": "N"}
    parser.add_argument("--nodes", help="of a stand-in that is one graph", **count)
    parser.add_argument("--quick", action="store_true", help="finish within five minutes")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), metavar="DIR")
    parser.add_argument("--add", action="store_true", help="keep the other rows that DIR holds")
    parser.add_argument("--systems", nargs="+", metavar="NAME", help="default: all that run here")
    parser.add_argument("--measures", nargs="+", metavar="NAME", help="such as step or epoch")
    parser.add_argument("--row-seconds", help="the time limit of each row", **count)
    parser.add_argument("--together", default=1, help="first compile N rows at a time", **count)
    parser.add_argument("--profile", action="store_true", help="list each step's kernels by time")
    group = parser.add_argument_group("the network; several values give a table for each")
    group.add_argument(
        "--layer",
        nargs="+",
        metavar="NAME",
        help="glocal, gat, gatv2, gcn, sage, gin, transformer, interaction or bilstm",
    )
    group.add_argument(
        "--precision", nargs="+", metavar="NAME", help="highest (the default), default or bfloat16"
    )
    for name in _SIZES:
        group.add_argument(f"--{name.replace('_', '-')}", nargs="+", **count)
    group.add_argument("--dropout", nargs="+", type=float, metavar="RATE")
    parser.add_argument("--fanouts", nargs="+", help="sample neighbours; one a layer", **count)
    options.add_reading(parser)


def _texts(arguments: argparse.Namespace) -> Iterator[str]:
    from glocal_jax.readers.files import read_documents

    for document in read_documents([arguments.graphs], options.reading(arguments)):
        if isinstance(document, InputError):
            complain(document)
            arguments.unread |= not isinstance(document, Note)
        else:
            yield document.text


def _source(arguments: argparse.Namespace) -> "Source":
    from glocal_jax.bench.choosing import STAND_INS, Source
    from glocal_jax.bench.workloads.cases import Case
    from glocal_jax.bench.workloads.graphs import examples, stand_ins
    from glocal_jax.bench.workloads.sampling.workload import SAMPLED
    from glocal_jax.graphs import Dataset
    from glocal_jax.graphs.data.examples import parts_of

    make, usual, one_graph = STAND_INS[arguments.stand_in]
    if arguments.nodes and not one_graph:
        raise options.UsageError("--nodes goes with --stand-in large, mesh or sampled")
    if arguments.fanouts:
        usual = dataclasses.replace(SAMPLED, fanouts=tuple(arguments.fanouts))
    if arguments.graphs is None:
        return Source("synthetic", make(arguments.nodes) if arguments.nodes else make(), usual)
    path = Path(arguments.graphs)
    name = path.name or str(path)
    if not ((path / HEADER).exists() or (path / "0.bin").exists()):
        return Source(name, stand_ins.word_graphs(_texts(arguments)), usual)
    dataset: Dataset[Any] = Dataset.load(path)
    features = examples.own_features(parts_of(dataset[0])[0].nodes)
    inputs = Case.inputs if features is None else features.shape[1]
    return Source(name, dataset, dataclasses.replace(usual, inputs=inputs))


def _check(arguments: argparse.Namespace) -> None:
    from glocal_jax.bench.choosing import STAND_INS
    from glocal_jax.bench.workloads.cases import MEASURES, PRECISIONS
    from glocal_jax.bench.workloads.kinds import WORKLOADS

    layers = dict.fromkeys(layer for workload in WORKLOADS for layer in workload.layers)
    for option, values, known in (
        ("--layer", arguments.layer, list(layers)),
        ("--measures", arguments.measures, MEASURES),
        ("--precision", arguments.precision, PRECISIONS),
        ("--stand-in", [arguments.stand_in], list(STAND_INS)),
    ):
        if unknown := [value for value in values or () if value not in known]:
            raise options.UsageError(f"{option} takes {', '.join(known)}, not {unknown[0]!r}")
    if not all(0 <= rate < 1 for rate in arguments.dropout or ()):
        raise options.UsageError("--dropout must be at least 0 and below 1")


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.bench import choosing
    from glocal_jax.bench.harness.rows import QUICK, Limits
    from glocal_jax.bench.harness.suite import Suite
    from glocal_jax.bench.report import plots, tables
    from glocal_jax.bench.workloads.workload import ChoiceError

    _check(arguments)
    limits = QUICK if arguments.quick else Limits()
    limits = dataclasses.replace(
        limits,
        row_seconds=arguments.row_seconds or limits.row_seconds,
        together=arguments.together,
        profile=arguments.profile,
    )
    suite = Suite(limits, lambda line: print(printable(line), flush=True), arguments.systems)
    arguments.unread = False
    source = _source(arguments)
    settings = {key: getattr(arguments, key) for key in ("layer", *_SIZES, "dropout", "precision")}
    given = {key: values for key, values in settings.items() if values}
    try:
        cases = dict(choosing.cases(source.case, given))
        tasks = choosing.tasks(source, cases, arguments.measures, arguments.quick)
    except ChoiceError as error:
        raise options.UsageError(str(error)) from error
    results = suite.run(tasks, arguments.out / "bench.json", arguments.add)
    plots.plot(results, arguments.out / "bench.png")
    print("", *map(printable, tables.markdown(results).splitlines()), sep="\n")
    complain(f"wrote bench.json, bench.md and bench.png to {arguments.out}")
    return int(suite.failed or arguments.unread)

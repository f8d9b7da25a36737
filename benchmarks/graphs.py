"""The fixed suite of `glocal bench`: the graph layers beside PyG and jraph, on any device."""

import argparse
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from jraph import GraphsTuple

from benchmarks.workloads import word_graphs
from glocal_jax import InputError
from glocal_jax.bench import report, workloads
from glocal_jax.bench.cases import CALLS, PASSES, Case
from glocal_jax.bench.rows import Limits
from glocal_jax.bench.suite import Suite, Task

_MAIN = Case(measures=CALLS)
_SWEPT = Case(measures=("forward", "step"))
_GRADIENT = Case(measures=("forward", "gradient"))
_EPOCH = ("forward", *PASSES)  # the forward pass checks that the networks are equal
CASES = {
    "main": _MAIN,
    "4 graphs": dataclasses.replace(_SWEPT, batch_size=4),
    "160 graphs": dataclasses.replace(_MAIN, batch_size=160),
    "degree 2": _SWEPT,
    "degree 32": _SWEPT,
    "1 head": dataclasses.replace(_SWEPT, heads=1, width=128),
    "16 heads": dataclasses.replace(_SWEPT, heads=16, width=8),
    "GATv2": dataclasses.replace(_GRADIENT, layer="gatv2"),
    "edge features": dataclasses.replace(_GRADIENT, layer="gat", edge_features=8),
    "small graphs": dataclasses.replace(workloads.STAND_INS["small"][1], measures=_EPOCH),
    "word graphs": Case(measures=_EPOCH),
}
_SEEDED: dict[str, Callable[[], Iterable[GraphsTuple]]] = {
    "degree 2": functools.partial(workloads.zipf_graphs, 16, 2),
    "degree 32": functools.partial(workloads.zipf_graphs, 16, 32),
    "small graphs": workloads.small_graphs,
}


def _task(name: str, data: str | None) -> Task:
    if name in _SEEDED:
        return Task(CASES[name], "synthetic", _SEEDED[name])
    label, graphs = word_graphs(data)
    return Task(CASES[name], label, lambda: graphs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", default=os.environ.get("GLOCAL_DATA"), help="else synthetic graphs"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--systems", nargs="+", help="default: all that can run here")
    parser.add_argument("--seconds", type=float, default=1.0, help="spent on each timing")
    parser.add_argument("--add", action="store_true", help="keep the other rows in --out")
    parser.add_argument("--together", type=int, help="no effect: rows share two processes")
    arguments = parser.parse_args()
    suite = Suite(
        Limits(arguments.seconds), functools.partial(print, flush=True), arguments.systems
    )
    try:
        tasks = {name: _task(name, arguments.data) for name in arguments.cases}
        results = suite.run(tasks, arguments.out / "graphs.json", arguments.add)
    except InputError as error:
        parser.exit(1, f"{error}\n")
    report.plot(results, arguments.out / "graphs.png")
    print("", report.markdown(results), sep="\n")
    parser.exit(int(suite.failed))


if __name__ == "__main__":
    main()

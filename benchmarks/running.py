"""The command line of a fixed suite, which is a list of `glocal bench`'s cases."""

import argparse
import functools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from glocal_jax import InputError
from glocal_jax.bench.harness.rows import Limits
from glocal_jax.bench.harness.suite import Suite
from glocal_jax.bench.report import plots, tables
from glocal_jax.bench.workloads.workload import Task
from glocal_jax.cli.options import positive

Cases = Mapping[str, Callable[[str | None], Task]]  # each is given the folder of corpora, if any


def _seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"expected a time above 0, not {text!r}")
    return float(text)


def main(name: str, about: str | None, cases: Cases, usual: Sequence[str] = ()) -> None:
    """Run the `usual` cases, by default all, and write `name`.json, .md and .png."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--data", default=os.environ.get("GLOCAL_DATA"), help="else synthetic")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(usual or cases))
    parser.add_argument("--systems", nargs="+", help="default: each case's own")
    parser.add_argument("--seconds", type=_seconds, default=1.0, help="spent on each timing")
    parser.add_argument("--total-seconds", type=_seconds, default=math.inf, help="for the run")
    parser.add_argument("--add", action="store_true", help="keep the other rows in --out")
    parser.add_argument("--together", type=positive, default=1, help="rows that compile at once")
    parser.add_argument("--compile-only", action="store_true", help="fill the caches, and stop")
    parser.add_argument("--profile", action="store_true", help="list each step's kernels by time")
    arguments = parser.parse_args()
    limits = Limits(
        arguments.seconds,
        total_seconds=arguments.total_seconds,
        together=arguments.together,
        compile_only=arguments.compile_only,
        profile=arguments.profile,
    )
    suite = Suite(limits, functools.partial(print, flush=True), arguments.systems)
    try:
        tasks = {case: cases[case](arguments.data) for case in arguments.cases}
        results = suite.run(tasks, arguments.out / f"{name}.json", arguments.add)
    except InputError as error:
        parser.exit(1, f"{error}\n")
    if not arguments.compile_only:
        plots.plot(results, arguments.out / f"{name}.png")
        print("", tables.markdown(results), sep="\n")
    parser.exit(int(suite.failed))

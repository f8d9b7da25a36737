"""From a command line to a table's jobs, and from their results to the printed table."""

import argparse
import dataclasses
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jax

from experiments.runner import settings
from experiments.runner.cache import work_folder
from experiments.runner.execution import Execution, say
from experiments.runner.options import Flags, chosen_corpora, chosen_rows, make_parser
from experiments.runner.results import PUBLISHED, Results
from experiments.runner.rows import Job, Result, Row, Table
from experiments.runner.summary import summary
from glocal_jax.errors import InputError

_OUT = Path("runs", "experiments")
# With any of these, a result would not be what its label says in the docs.
_NOT_PUBLISHED = ("quick", "set", "bfloat16", "vectors", "model", "kp20k")
_MOST_SEEDS = 100  # that are looked for among the published results


@dataclasses.dataclass(frozen=True)
class _Plan:
    """The user's choices, checked."""

    table: Table
    options: argparse.Namespace
    corpora: tuple[str, ...]
    changes: settings.Changes

    @property
    def parts(self) -> tuple[str, ...]:
        return ("",) if self.table.pooled else self.corpora

    def label(self, corpus: str, row: str, seed: int) -> str:
        """Name a run. Where the table's pattern leaves out what would tell runs apart, add it."""
        pattern = self.table.label
        if corpus and corpus != self.table.corpora[0] and "{corpus}" not in pattern:
            pattern = "{corpus}/" + pattern
        if seed and "{seed}" not in pattern:
            pattern += "/{seed}"
        return pattern.format(corpus=corpus, row=row, seed=seed)

    def _seeds(self, row: Row, corpus: str) -> int:
        usual = row.seeds if isinstance(row.seeds, int) else row.seeds.get(corpus, 1)
        return (self.options.seeds or (1 if self.options.quick else usual)) if usual else 1

    def jobs(self, rows: Mapping[str, Row], parts: Sequence[str]) -> Iterator[Job]:
        for corpus, (name, row) in itertools.product(parts, rows.items()):
            config = settings.applied(row.configured(corpus, self.options.quick), self.changes)
            first = self.changes.get("training", {}).get("seed", 0) if row.seeds else 0
            first = config.training.seed if hasattr(config, "training") else first
            for seed in range(first, first + self._seeds(row, corpus)):
                seeded = settings.applied(config, {"training": {"seed": seed}})
                label = self.label(corpus, name, seed)
                yield Job(label, name, row, corpus, self.corpora, seeded, seed, self.options)


@dataclasses.dataclass(frozen=True)
class Experiment:
    name: str  # of its module, and of its file of results
    about: str | None
    tables: Mapping[str, Table]  # the first is the default
    flags: Sequence[Flags] = ()  # each adds options of its own to the parser
    corpora: Sequence[str] = ()  # that it knows by name, beside its tables' own

    def main(self, arguments: Sequence[str] | None = None) -> None:
        """Run the command line. A fault in the input ends it with one line and status 2."""
        try:
            self.run(arguments)
        except (InputError, OSError, FloatingPointError) as error:
            print(f"experiments.{self.name}: {error}", file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            print("stopped; the same command goes on from here", file=sys.stderr)
            sys.exit(130)

    def plan(self, arguments: Sequence[str] | None = None) -> tuple[_Plan, dict[str, Row]]:
        options = make_parser(self.name, self.about, self.tables, self.flags).parse_args(arguments)
        options.out = options.out or (_OUT / "quick" if options.quick else _OUT)
        table, tables = self.tables[options.table], self.tables.values()
        alike = {n: row for t in tables if t.label == table.label for n, row in t.rows.items()}
        rows = chosen_rows(table, options.rows, alike)
        known = list(dict.fromkeys([*self.corpora, *(c for t in tables for c in t.corpora)]))
        corpora = chosen_corpora(table, options, known)
        changes = settings.parse(options.set, [row.config for row in rows.values()])
        if options.out.resolve() == PUBLISHED.resolve():
            raise InputError(f"--out: only --publish writes to {PUBLISHED}")
        if options.publish:
            if varied := [name for name in _NOT_PUBLISHED if getattr(options, name, None)]:
                raise InputError(f"--publish takes runs as the docs have them, not --{varied[0]}")
            if set(corpora) - set(table.corpora) or (table.pooled and options.corpora):
                raise InputError("--publish takes runs on the table's own corpora")
        return _Plan(table, options, corpora, changes), rows

    def run(self, arguments: Sequence[str] | None = None) -> dict[str, Result]:
        """Run a table as the command line asks, print it, and give its results by label."""
        plan, rows = self.plan(arguments)
        jobs = list(plan.jobs(rows, plan.parts))
        if plan.options.prepare:
            for job in jobs:
                job.row.prepare(job)
            say(f"the data is prepared in {work_folder()}")
            return {}
        execute = Execution(self.name, plan.options)
        done = execute(jobs)
        if plan.table.then and not (plan.options.rows or plan.options.quick):
            for corpus in plan.parts:
                while more := plan.table.then(_by_row(done, corpus)):
                    done |= execute(list(plan.jobs(more, [corpus])))
        kept = {job: run for job, run in done.items() if job.row.kept}
        if kept and jax.process_index() == 0:
            self._conclude(plan, kept)
        return {job.label: run for job, run in done.items()}

    def _conclude(self, plan: _Plan, done: Mapping[Job, Result]) -> None:
        published = Results(PUBLISHED, self.name)
        recorded = published.read()
        for corpus in plan.parts:
            yours = _by_row(done, corpus)
            labels = {
                row: {plan.label(corpus, row, n) for n in range(_MOST_SEEDS)} for row in yours
            }
            ours = {row: [recorded[n] for n in labels[row] if n in recorded] for row in yours}
            print(summary(plan.table, corpus, yours, ours), flush=True)
        say(f"\nthe results are in {Results(plan.options.out, self.name).path}")
        if plan.options.publish:
            published.add({job.label: run for job, run in done.items()}, replace=True)
            say(f"and in {published.path}; python -m experiments.report rewrites the docs")


def _by_row(done: Mapping[Job, Result], corpus: str) -> dict[str, list[Result]]:
    rows: dict[str, list[Result]] = {}
    for job, run in done.items():
        if job.corpus == corpus:
            rows.setdefault(job.name, []).append(run)
    return rows

"""From a command line to a table's jobs, and from their results to the printed table."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from experiments.runner import settings
from experiments.runner.cache import work_folder
from experiments.runner.execution import Execution, say
from experiments.runner.options import Flags, chosen_corpora, chosen_rows, make_parser
from experiments.runner.plan import Plan
from experiments.runner.results import PUBLISHED, Results
from experiments.runner.rows import Job, Result, Row, Table
from experiments.runner.summary import summary
from glocal_jax.errors import InputError
from glocal_jax.storage.folders import local_path

_OUT = Path("runs", "experiments")
_MOST_SEEDS = 100  # that are looked for among the published results


def _defining_file() -> Path:
    """Give the file that calls `Experiment(...)`, which is two frames up from a field's factory."""
    return Path(sys._getframe(2).f_code.co_filename).absolute()


@dataclasses.dataclass(frozen=True)
class Experiment:
    name: str  # of its module, and of its file of results
    about: str | None
    tables: Mapping[str, Table]  # the first is the default
    flags: Sequence[Flags] = ()  # each adds options of its own to the parser
    corpora: Sequence[str] = ()  # that it knows by name, beside its tables' own
    file: Path = dataclasses.field(default_factory=_defining_file)  # its code is in a run's key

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

    def plan(self, arguments: Sequence[str] | None = None) -> tuple[Plan, dict[str, Row]]:
        options = make_parser(self.name, self.about, self.tables, self.flags).parse_args(arguments)
        options.out = local_path(options.out or (_OUT / "quick" if options.quick else _OUT))
        table = self.tables[options.table]
        rows = chosen_rows(table, options.rows, self._rows_labelled_like(table))
        corpora = chosen_corpora(table, options, self._known_corpora())
        changes = settings.parse(options.set, [row.config for row in rows.values()])
        plan = Plan(table, options, corpora, changes)
        if options.out.resolve() == PUBLISHED.resolve():
            raise InputError(f"--out: only --publish writes to {PUBLISHED}")
        if options.publish:
            if set(corpora) - set(table.corpora) or (table.pooled and options.corpora):
                raise InputError("--publish takes runs on the table's own corpora")
            if varied := plan.variations:
                raise InputError(f"--publish takes runs as the docs have them, not {varied[0]}")
        return plan, rows

    def _rows_labelled_like(self, table: Table) -> dict[str, Row]:
        alike = (other for other in self.tables.values() if other.label == table.label)
        return {name: row for other in alike for name, row in other.rows.items()}

    def _known_corpora(self) -> list[str]:
        of_tables = (corpus for table in self.tables.values() for corpus in table.corpora)
        return list(dict.fromkeys([*self.corpora, *of_tables]))

    def run(self, arguments: Sequence[str] | None = None) -> dict[str, Result]:
        """Run a table as the command line asks, print it, and give its results by label."""
        plan, rows = self.plan(arguments)
        jobs = list(plan.jobs(rows, plan.parts))
        if plan.options.prepare:
            for job in jobs:
                job.row.prepare(job)
            say(f"the data is prepared in {work_folder()}")
            return {}
        shared = vars(make_parser(self.name, self.about, self.tables, ()).parse_args([]))
        own_options = sorted(vars(plan.options).keys() - shared.keys())
        execute = Execution(self.name, plan.options, self.file, own_options)
        done = execute(jobs)
        if plan.table.then and not (plan.options.rows or plan.options.quick):
            for corpus in plan.parts:
                while more := plan.table.then(_by_row(done, corpus)):
                    done |= execute(list(plan.jobs(more, [corpus])))
        kept = {job: run for job, run in done.items() if job.row.kept}
        if kept and jax.process_index() == 0:
            self._conclude(plan, kept)
        return {job.label: run for job, run in done.items()}

    def _conclude(self, plan: Plan, done: Mapping[Job, Result]) -> None:
        published = Results(PUBLISHED, self.name)
        recorded = published.read()
        for corpus in plan.parts:
            yours = _by_row(done, corpus)
            labels = {
                row: {plan.label(corpus, row, n) for n in range(_MOST_SEEDS)} for row in yours
            }
            ours = {row: [recorded[n] for n in labels[row] if n in recorded] for row in yours}
            print(summary(plan.table, corpus, yours, ours, plan.variations), flush=True)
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

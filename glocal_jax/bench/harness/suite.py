"""Measure a list of cases. Each measure of a case is printed and saved as it ends."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from glocal_jax.bench.harness.measuring import Job
from glocal_jax.bench.harness.pool import Pool, compile_ahead
from glocal_jax.bench.harness.rounds import take_measure
from glocal_jax.bench.harness.rows import Limits, Row
from glocal_jax.bench.report import ratios, tables
from glocal_jax.bench.report.ratios import Results
from glocal_jax.bench.workloads.cases import PASSES
from glocal_jax.bench.workloads.kinds import case_of, settings, workload_of
from glocal_jax.bench.workloads.systems import TORCH, System
from glocal_jax.bench.workloads.workload import Description, Task
from glocal_jax.errors import InputError

_CACHED = "Compiled programs are kept on disk, so compile times may be with a warm cache."
_AHEAD_SHARE = 0.45  # of the run's time, the most that compiling side by side may take


class Saved(NamedTuple):
    folder: Path  # where the workers read a task's examples
    description: Description


def save_examples(tasks: Mapping[str, Task], scratch: Path) -> dict[str, Saved]:
    """Write each task's examples under `scratch`. Tasks that need the same ones share a folder."""
    folders: dict[tuple[Any, ...], Path] = {}
    saved = {}
    for name, task in tasks.items():
        case, workload = task.case, workload_of(task.case)
        needed = "all" if set(PASSES) & set(case.measures) else case.batch_size
        key = task.examples, case.inputs, case.edge_features, needed
        if key not in folders:
            folders[key] = scratch / f"examples-{len(folders)}"
            workload.save(task, folders[key])
        sizes = workload.sizes(task, folders[key])
        saved[name] = Saved(folders[key], sizes | settings(case) | {"note": task.note})
    return saved


class Suite:
    """Runs tasks one after another.

    Args:
        limits: how long to time, and what else to do.
        say: is given each line to print.
        only: the names of the systems to run; by default each task's own.
    """

    def __init__(
        self, limits: Limits, say: Callable[[str], None], only: Sequence[str] | None = None
    ) -> None:
        self._limits, self._say, self._only = limits, say, tuple(only or ())
        self._deadline = time.monotonic() + limits.total_seconds
        self.failed = False

    def run(self, tasks: Mapping[str, Task], path: Path, add: bool = False) -> Results:
        """Write the results to `path`, and with `add` keep the other rows that it holds."""
        held = tables.results_at(path)
        earlier = held if add else None
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="glocal-")))
            saved = save_examples(tasks, self._scratch)
            self._pool = Pool(self._scratch, cached=self._limits.together > 1)
            stack.callback(self._pool.close)
            self._pool.start(self._deadline)
            results = self._first_results(tasks, earlier, path)
            self._check_names(tasks)
            if self._limits.together > 1 or self._limits.compile_only:
                self._compile_ahead(tasks, saved)
            if self._limits.compile_only:
                return results
            for name, task in tasks.items():
                self._run_case(name, task, saved[name], results, path)
        return results

    def _first_results(
        self, tasks: Mapping[str, Task], earlier: Results | None, path: Path
    ) -> Results:
        machine, notes = self._pool.describe(), list(self._pool.notes)
        for field in ("host", "device", "versions", "PyG's extensions"):
            if earlier and earlier.get(field) != machine[field]:
                raise InputError(f"{path}: its {field!r} is not this run's; choose another --out")
        for workload in dict.fromkeys(workload_of(task.case) for task in tasks.values()):
            notes += workload.advice(machine["PyG's extensions"])
        if self._limits.together > 1 or os.environ.get("JAX_COMPILATION_CACHE_DIR"):
            notes.append(_CACHED)
        for note in notes:
            self._say(note)
        cases = earlier["cases"] if earlier else {}
        return {"format": tables.FORMAT, **machine, "notes": notes, "cases": cases}

    def _check_names(self, tasks: Mapping[str, Task]) -> None:
        known = {name for task in tasks.values() for name in self._pool.systems(task.case)}
        if unknown := [name for name in self._only if name not in (*known, "auto")]:
            raise InputError(f"{unknown[0]} cannot run; these can: {', '.join(sorted(known))}")

    def _chosen(self, task: Task) -> dict[str, System]:
        systems = self._pool.systems(task.case)
        default = next(iter(systems))
        named = [default if name == "auto" else name for name in self._only or task.systems]
        return {
            name: system
            for name, system in systems.items()
            if (name in named if named else system.quick or not self._limits.quick)
            and self._pool.worker(system)
            and set(system.measures) & set(task.case.measures)
        }

    def _compile_ahead(self, tasks: Mapping[str, Task], saved: Mapping[str, Saved]) -> None:
        jobs = [
            Job(key, system, task.case, saved[name].folder, measure)
            for name, task in tasks.items()
            for key, system in self._chosen(task).items()
            for measure in task.case.measures
            if system.compiles and measure in system.measures
        ]
        limits = self._limits
        self._say(f"compiling {len(jobs)} functions, {limits.together} at a time")
        share = 1 if limits.compile_only else _AHEAD_SHARE
        deadline = min(time.monotonic() + share * limits.total_seconds, self._deadline)
        compile_ahead(jobs, self._pool, limits.together, limits.row_seconds, deadline)

    def _run_case(self, name: str, task: Task, saved: Saved, results: Results, path: Path) -> None:
        case = results["cases"][name] = _continued(results["cases"].get(name), saved.description)
        self._say(tables.heading(name, case))
        rows = self._rows(task, saved)
        case["systems"] |= {row.name: row.figures for row in rows}
        outputs = Path(tempfile.mkdtemp(dir=self._scratch))
        for measure in task.case.measures:
            taking = [row for row in rows if measure in row.system.measures and not row.failed]
            take_measure(
                taking, task.case, measure, outputs / measure, self._limits, self._deadline
            )
            self._pool.release(runners=measure == task.case.measures[-1])
            on_cpu = results["device"] == "cpu"
            case["fastest peer"] = ratios.fastest_peers(case["systems"], on_cpu)
            tables.save(results, path)
            for row in taking:
                self._say(tables.line(row.figures, measure))
        self.failed |= any(row.is_fault for row in rows)

    def _rows(self, task: Task, saved: Saved) -> list[Row]:
        systems = self._chosen(task)
        has_peers = any(system.library == TORCH for system in systems.values())
        passive = has_peers and time.monotonic() < self._deadline and self._pool.spinning_hurts()
        if passive:
            self._say(f"  {tables.PASSIVE}")
        rows = []
        for name, system in systems.items():
            worker = self._pool.worker(system, passive)
            assert worker is not None
            row = Row(name, system, task.case, saved.folder, worker, self._limits.row_seconds)
            if system.library == TORCH:
                row.figures["spinning hurt"] = passive
            rows.append(row)
        return rows


def _continued(earlier: Results | None, description: Results) -> Results:
    """Keep a case's earlier rows, if they are of the same work."""
    if earlier:
        kept = {"note": ""} | earlier | settings(case_of(earlier))
        if all(kept.get(key) == value for key, value in description.items()):
            return kept
    return description | {"fastest peer": {}, "systems": {}}

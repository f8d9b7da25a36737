"""Measure cases row by row. Each row is printed and saved as it ends."""

import contextlib
import importlib.metadata
import importlib.util
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glocal_jax import __version__
from glocal_jax.bench import report, rows, timing, workloads
from glocal_jax.bench.cases import BILSTM, PASSES, Case
from glocal_jax.bench.systems import JAX, TORCH, System, systems_for
from glocal_jax.bench.workers import Worker, WorkerError
from glocal_jax.errors import InputError

_PACKAGES = ("jax", "jraph", "torch", "torch-geometric")
_INSTALL = "pip install torch torch-geometric"


class Task(NamedTuple):
    case: Case
    source: str  # what the results call its graphs
    graphs: Callable[[], Iterable[Any]]


class Suite:
    """`say` is given each line to print. `only` names the systems to run; by default all."""

    def __init__(
        self, limits: rows.Limits, say: Callable[[str], None], only: Sequence[str] | None = None
    ) -> None:
        self._limits, self._say, self._only = limits, say, only or ()
        self._deadline = time.monotonic() + limits.total_seconds
        self._workers: dict[str, Worker] = {}
        self.failed = False

    def run(self, tasks: Mapping[str, Task], path: Path, add: bool = False) -> report.Results:
        """Write the results to `path`, and with `add` keep the other rows that it holds."""
        earlier = report.read(path) if add and path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="glocal-")))
            results = self._start(scratch, stack)
            for field in ("host", "device", "versions", "PyG's extensions"):
                if earlier and earlier.get(field) != results[field]:
                    raise InputError(
                        f"{path}: its {field!r} is not this run's; choose another --out"
                    )
            results["cases"] = earlier["cases"] if earlier else {}
            known = {name for task in tasks.values() for name in self._possible(task.case)}
            if unknown := [name for name in self._only if name not in known]:
                raise InputError(f"{unknown[0]} cannot run; these can: {', '.join(sorted(known))}")
            for number, (name, task) in enumerate(tasks.items()):
                self._run_case(name, task, scratch / str(number), results, path)
        return results

    def _run_case(
        self, name: str, task: Task, folder: Path, results: report.Results, path: Path
    ) -> None:
        described, kept = _prepare(task, folder), results["cases"].get(name, {})
        same = all(kept.get(key) == value for key, value in described.items())
        case = kept if same else described | {"fastest peer": {}, "systems": {}}
        results["cases"][name] = case
        self._say(report.heading(name, case))
        for key, system in self._possible(task.case).items():
            wanted = key in self._only if self._only else system.quick or not self._limits.quick
            worker = self._workers.get(system.library)
            if not (wanted and worker and set(system.measures) & set(task.case.measures)):
                continue
            row = rows.measure(
                task.case, system, worker, folder / key, self._limits, self._deadline
            )
            self.failed |= rows.is_fault(row)
            case["systems"][key] = row
            case["fastest peer"] = report.fastest_peers(case, results)
            report.save(results, path)
            self._say(report.line(row))
        shutil.rmtree(folder)

    def _start(self, scratch: Path, stack: contextlib.ExitStack) -> report.Results:
        """Start the workers, and describe the machine."""

        def started(library: str, platform: str | None = None) -> dict[str, Any]:
            worker = stack.enter_context(contextlib.closing(Worker(library, scratch, platform)))
            worker.start(self._deadline)
            self._workers[library] = worker
            return worker.facts

        try:
            ours, theirs = started(JAX), {}
        except (WorkerError, TimeoutError) as error:
            raise InputError(f"JAX does not start: {error}") from error
        notes = [f"warning: {ours['warning']}"] if ours["warning"] else []
        try:
            if not _has_pyg():
                notes.append(f"PyG is not installed, so it is left out; to add it: {_INSTALL}")
            elif (theirs := started(TORCH, ours["platform"]))["platform"] != ours["platform"]:
                notes.append("PyTorch cannot use this accelerator, so no ratio is given")
        except (WorkerError, TimeoutError) as error:
            notes.append(f"PyG is left out, since {error}; to add it: {_INSTALL}")
        for note in notes:
            self._say(note)
        return {
            "format": report.FORMAT,
            "host": timing.host(),
            "device": ours["device"],
            "precision": "float32, highest",
            "versions": {"glocal_jax": __version__} | {name: _version(name) for name in _PACKAGES},
            "PyG's extensions": theirs.get("extensions", []),
            "back ends that cannot run": ours["unavailable"],
            "notes": notes,
        }

    def _possible(self, case: Case) -> dict[str, System]:
        """List a case's systems that can run here, or could if PyG were installed."""
        backends = self._workers[JAX].facts["lstm backends" if case.layer == BILSTM else "backends"]
        return {
            name: system
            for name, system in systems_for(case, backends).items()
            if system.library not in self._workers
            or system.needs in ("", *self._workers[system.library].facts["has"])
        }


def _has_pyg() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "torch_geometric")))


def _version(package: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return None


def _prepare(task: Task, folder: Path) -> dict[str, Any]:
    """Save a case's graphs for the workers, and describe it."""
    folder.mkdir()
    settings = {name: value for name, value in vars(task.case).items() if name != "measures"}
    if task.case.layer == BILSTM:
        return settings
    whole = set(PASSES) & set(task.case.measures)
    graphs = task.graphs() if whole else workloads.first_batch(task.graphs(), task.case)
    dataset = workloads.workload(graphs, task.case)
    dataset.save(folder / rows.GRAPHS)
    sizes = dataset.packed.sizes[:, 0]
    n_node, n_edge, _ = sizes[np.arange(task.case.batch_size) % len(sizes)].sum(axis=0).tolist()
    return {
        "graphs": task.source,
        "n_graph": len(dataset),
        "n_node": n_node,
        "n_edge": n_edge,
    } | settings

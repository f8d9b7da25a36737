"""One row, which is one system on one case: its requests, its time limit and its figures."""

import dataclasses
import math
import statistics
import time
from pathlib import Path
from typing import Any

from glocal_jax.bench.harness.workers import Worker, WorkerError
from glocal_jax.bench.report import ratios
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.systems import TORCH, System


@dataclasses.dataclass(frozen=True)
class Limits:
    seconds: float = 1.0  # spent on timing each measure of a row, over all its rounds
    row_seconds: float = 600.0
    total_seconds: float = math.inf  # after which no further measure is begun
    quick: bool = False  # leave out the systems that take long and seldom win
    together: int = 1  # processes that compile side by side before anything is timed
    compile_only: bool = False  # stop after that, with the caches on disk filled
    profile: bool = False  # list the kernels of each row's last call


QUICK = Limits(0.3, row_seconds=90, total_seconds=265, quick=True)


def job(name: str, system: System, case: Case, folder: Path, measure: str) -> dict[str, Any]:
    """Describe one measure of a row to a worker. `folder` holds the case's examples."""
    return {
        "row": name,
        "runner": system.runner,
        "options": system.options,
        "case": vars(case),
        "folder": str(folder),
        "measure": measure,
    }


class Row:
    """`figures` is what the results hold. A row that fails keeps the figures that it had."""

    def __init__(
        self, name: str, system: System, case: Case, folder: Path, worker: Worker, seconds: float
    ) -> None:
        self.name, self.system, self.worker = name, system, worker
        self._case, self._folder, self._seconds_left = case, folder, seconds
        self._first_seconds = 0.0
        self.figures: dict[str, Any] = {"label": system.label, "peer": system.library == TORCH}

    @property
    def failed(self) -> bool:
        return "error" in self.figures

    @property
    def is_fault(self) -> bool:
        """Say whether it differs, or is ours and failed for another cause than time."""
        ours_broke = self.failed and not self.figures["peer"] and "late" not in self.figures
        return ours_broke or "differs" in self.figures

    def _ask(self, action: str, measure: str, deadline: float, **arguments: Any) -> dict[str, Any]:
        """Give the worker's answer, or note why there is none and give nothing."""
        if self.failed:
            return {}
        if time.monotonic() >= deadline:
            self.figures |= {"error": "the run was out of time", "late": True}
            return {}
        arguments["job"] = job(self.name, self.system, self._case, self._folder, measure)
        try:
            self.worker.start(deadline)
            begun = time.monotonic()
            answer = self.worker.ask(action, min(begun + self._seconds_left, deadline), **arguments)
            self._seconds_left -= time.monotonic() - begun
            return answer
        except TimeoutError:
            self.figures |= {"error": "out of time", "late": True}
        except WorkerError as error:
            self.figures["error"] = str(error)
        return {}

    def prepare(self, measure: str, output: Path, deadline: float) -> None:
        """Compile a measure and run it once, which writes `output` if there is one to compare."""
        if answer := self._ask("prepare", measure, deadline, output=str(output)):
            self._first_seconds = answer["seconds"]
            self.figures["device"] = self.worker.facts["device"]

    def round(self, measure: str, seconds: float, deadline: float) -> None:
        """Time one more round. A measure's time is the median of its rounds."""
        if answer := self._ask("round", measure, deadline, seconds=seconds):
            rounds = [*self.figures.get(measure, {}).get("rounds", ()), answer.pop("ms")]
            ms = statistics.median(rounds)
            self.figures[measure] = {
                "ms": ms,
                "spread": ratios.spread(rounds),
                "rounds": rounds,
                "compile_s": max(self._first_seconds - ms / 1e3, 0),
                **answer,
            }
            ratios.mark_doubts(self.figures)

    def add(self, action: str, measure: str, deadline: float) -> None:
        """Add the "memory" or the "profile" of a measure that has been timed."""
        if answer := self._ask(action, measure, deadline):
            self.figures[measure] |= answer

    def refuse(self, cause: str) -> None:
        """Drop all figures: the row computes something else."""
        kept = {key: self.figures[key] for key in ("label", "peer", "device")}
        self.figures.clear()
        self.figures |= kept | {"error": cause, "differs": True}

"""One row, which is one system on one case: its requests, its time limit and its figures."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from glocal_jax.bench.harness.measuring import Bench, Job
from glocal_jax.bench.harness.workers import Worker, WorkerError
from glocal_jax.bench.report import ratios
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.systems import TORCH, System

Work = Callable[[Bench, Job], dict[str, Any]]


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


class Row:
    """Measures one system on one case. `figures` goes into the results.

    A row that fails keeps the figures that it had.
    """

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

    def _ask(self, measure: str, deadline: float, work: Work) -> dict[str, Any]:
        """Give the worker's answer, or note why there is none and give nothing."""
        if self.failed:
            return {}
        if time.monotonic() >= deadline:
            self.figures |= {"error": "the run was out of time", "late": True}
            return {}
        job = Job(self.name, self.system, self._case, self._folder, measure)
        try:
            self.worker.start(deadline)
            begun = time.monotonic()
            deadline = min(begun + self._seconds_left, deadline)
            answer = self.worker.ask(lambda bench: work(bench, job), deadline)
            self._seconds_left -= time.monotonic() - begun
            return answer
        except TimeoutError:
            self.figures |= {"error": "out of time", "late": True}
        except WorkerError as error:
            self.figures["error"] = str(error)
        return {}

    def prepare(self, measure: str, output: Path, deadline: float) -> None:
        """Compile a measure and run it once, which writes `output` if there is one to compare."""
        if answer := self._ask(measure, deadline, lambda bench, job: bench.prepare(job, output)):
            self._first_seconds = answer["seconds"]
            self.figures["device"] = self.worker.facts["device"]

    def round(self, measure: str, seconds: float, deadline: float) -> None:
        """Time one more round. A measure's time is the median of its rounds."""
        if answer := self._ask(measure, deadline, lambda bench, job: bench.round(job, seconds)):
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

    def add_memory(self, measure: str, deadline: float) -> None:
        if answer := self._ask(measure, deadline, lambda bench, job: bench.memory(job)):
            self.figures[measure] |= answer

    def add_profile(self, measure: str, deadline: float) -> None:
        if answer := self._ask(measure, deadline, lambda bench, job: bench.profile(job)):
            self.figures[measure] |= answer

    def refuse(self, cause: str) -> None:
        """Drop all figures: the row computes something else."""
        kept = {key: self.figures[key] for key in ("label", "peer", "device")}
        self.figures.clear()
        self.figures |= kept | {"error": cause, "differs": True}

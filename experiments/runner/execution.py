"""Run jobs: skip those that the output folder has, and record the others."""

import argparse
import contextlib
import dataclasses
import shutil
import sys
import time
from collections.abc import Hashable, Sequence
from pathlib import Path

import jax

from experiments.runner import devices, results
from experiments.runner.cache import digest
from experiments.runner.rows import Job, Result
from glocal_jax.bench.harness.kernel import warn_of_fallback
from glocal_jax.training.checkpoints.places import checkpoints_in, claimed


def say(message: str) -> None:
    if jax.process_index() == 0:
        print(message, file=sys.stderr, flush=True)


def _groups(jobs: Sequence[Job]) -> list[list[Job]]:
    """Put jobs that run in one call together."""
    groups: dict[Hashable, list[Job]] = {}
    for job in jobs:
        together = job.row.together
        groups.setdefault((job.name, together(job)) if together else job, []).append(job)
    return list(groups.values())


def _speed(job: Job, seconds: float) -> float:
    """Give examples a second: in training steps as `fit` times them, or else in the whole run."""
    speeds = [epoch.speed for epoch in job.history if epoch.speed]
    if not speeds:
        return job.examples / seconds
    return sum(speed.examples for speed in speeds) / sum(speed.seconds for speed in speeds)


class Execution:
    """One command's runs, on one mesh and into one folder."""

    def __init__(self, experiment: str, options: argparse.Namespace) -> None:
        self.options, self.mesh = options, devices.connect(options)
        self.provenance = results.provenance()
        if warning := warn_of_fallback():
            self.provenance["warning"] = warning
        self.results = results.Results(options.out, experiment)

    def _identity(self, job: Job) -> Result:
        """Give all that a result depends on, with its digest as the key."""
        identity = {
            "format": results.FORMAT,
            "label": job.label,
            "config": dataclasses.asdict(job.config),
            "data": digest(job.row.data(job)),
            "seed": job.seed,
            "quick": self.options.quick,
        } | devices.describe(self.options, job.mesh)
        return identity | {"key": digest(self.results.path.stem, identity)}

    def __call__(self, jobs: Sequence[Job]) -> dict[Job, Result]:
        for job in jobs:
            job.mesh = None if job.row.one_device else self.mesh
        # First of all, so that a missing corpus fails before anything is trained.
        identities = {job: self._identity(job) for job in jobs}
        found: dict[Job, Result] = {}
        for group in _groups(jobs):
            folder = self.options.out / "unfinished" / identities[group[0]]["key"]
            with claimed(folder, wait=True):  # a second command can then skip these runs
                found |= self._recorded(group, identities)
                if pending := [job for job in group if job not in found]:
                    found |= self._run(pending, identities, folder)
            with contextlib.suppress(OSError):  # it is not empty if another command is at work
                folder.rmdir()
        return found

    def _recorded(self, jobs: list[Job], identities: dict[Job, Result]) -> dict[Job, Result]:
        """Give the runs that the folder has already."""
        found = {}
        for job in (job for job in jobs if job.row.kept):
            run = devices.from_first_host(self.results.find(identities[job]["key"]))
            if run:
                is_old = run.get("commit") != self.provenance["commit"]
                note = f", from other code (commit {run.get('commit')})" if is_old else ""
                say(f"{job.label}: skipped, since {self.results.path} has this run{note}")
                found[job] = run
        return found

    def _run(
        self, jobs: list[Job], identities: dict[Job, Result], folder: Path
    ) -> dict[Job, Result]:
        row = jobs[0].row
        keys = [identities[job]["key"] for job in jobs]
        checkpoints = folder / (keys[0] if len(keys) == 1 else digest(keys))
        resumed = bool(checkpoints_in(checkpoints))
        labels = ", ".join(job.label for job in jobs)
        say(f"{labels}: {'resuming' if resumed else 'running'}")
        for job in jobs:
            is_bystander = job.mesh is None and jax.process_index() > 0  # it trains alone, unheard
            job.checkpoints = None if is_bystander else checkpoints
            row.prepare(job)
        start = time.monotonic()
        figures = row.run(jobs) if row.together else [row.run(jobs[0])]
        seconds = time.monotonic() - start

        runs = {}
        for job, own in zip(jobs, figures, strict=True):
            run = own | identities[job] | self.provenance
            if job.history:
                run["epochs"], run["loss"] = len(job.history), job.history[-1].loss
                run["history"] = [[epoch.loss, epoch.score] for epoch in job.history]
            run |= {"seconds": round(seconds, 1), "resumed": resumed, "runs together": len(jobs)}
            runs[job] = results.rounded(run | {"examples a second": _speed(job, seconds)})
        if row.kept and jax.process_index() == 0:
            self.results.add({job.label: run for job, run in runs.items()})
        if jax.process_index() == 0:
            shutil.rmtree(checkpoints, ignore_errors=True)
        say(f"{labels}: done in {seconds:.0f} s")
        return runs

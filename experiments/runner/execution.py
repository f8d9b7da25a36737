"""Run jobs: skip those that the output folder has, and record the others."""

import argparse
import contextlib
import dataclasses
import os
import shutil
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

import jax

from experiments.runner import code, devices, results
from experiments.runner.rows import Job, Result
from glocal_jax.bench.harness.kernel import warn_of_fallback
from glocal_jax.storage.digests import content_digest, digest
from glocal_jax.training import timing
from glocal_jax.training.checkpoints.identity import vouched_for
from glocal_jax.training.checkpoints.places import checkpoints_in, claimed
from glocal_jax.training.hosts import check_hosts_are_joined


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


def _as_content(option: object) -> object:
    """Let a file stand for its content, so that a result is the same wherever the file lies."""
    if isinstance(option, str | Path) and os.path.exists(option):  # noqa: PTH110  any text may come
        return content_digest(option)
    return option


class Execution:
    """One command's runs, on one mesh and into one folder."""

    def __init__(
        self, experiment: str, options: argparse.Namespace, file: Path, own_options: Iterable[str]
    ) -> None:
        """`file` defines the experiment, and `own_options` names those that it adds."""
        self.options, self.mesh = options, devices.connect(options)
        check_hosts_are_joined()
        self._file, self._library = file, code.library_digest()
        self._own_options = {name: _as_content(getattr(options, name)) for name in own_options}
        self._code: dict[Callable, str] = {}  # by a row's `run`
        self.provenance = results.provenance()
        if warning := warn_of_fallback():
            self.provenance["warning"] = warning
        self.results = results.Results(options.out, experiment)

    def _identity(self, job: Job) -> Result:
        """Give all that a result depends on, with its digest as the key."""
        row = job.row
        if row.run not in self._code:
            own = code.own_code_digest(row.run, files=[self._file])
            self._code[row.run] = digest(own, self._library, self.provenance["versions"])
        identity = {
            "format": results.FORMAT,
            "label": job.label,
            "config": dataclasses.asdict(job.config),
            "data": digest(row.data(job), self._own_options),
            "code": self._code[row.run],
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
            # A second command waits, and can then skip these runs.
            with claimed(folder, wait=True), vouched_for(folder):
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
                say(f"{job.label}: skipped, since {self.results.path} has this run")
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
        with timing.Stopwatch() as watch:
            for job in jobs:
                is_bystander = job.mesh is None and jax.process_index() > 0  # it trains unheard
                job.checkpoints = None if is_bystander else checkpoints
                with timing.phase("preprocessing"):
                    row.prepare(job)
            start = time.monotonic()
            figures = row.run(jobs) if row.together else [row.run(jobs[0])]
            seconds = time.monotonic() - start
        phases = {name: round(spent, 2) for name, spent in watch.seconds.items()}

        runs = {}
        for job, own in zip(jobs, figures, strict=True):
            run = own | identities[job] | self.provenance
            if job.history:
                run["epochs"], run["loss"] = len(job.history), job.history[-1].loss
                run["history"] = [[epoch.loss, epoch.score] for epoch in job.history]
            run |= {"seconds": round(seconds, 1), "resumed": resumed, "runs together": len(jobs)}
            run |= {"seconds by phase": phases, "compilations": len(watch.compilations)}
            runs[job] = results.rounded(run | {"examples a second": _speed(job, seconds)})
        if row.kept and jax.process_index() == 0:
            self.results.add({job.label: run for job, run in runs.items()})
        if jax.process_index() == 0:
            shutil.rmtree(checkpoints, ignore_errors=True)  # its name is this run's key
        say(f"{labels}: done in {seconds:.0f} s")
        return runs

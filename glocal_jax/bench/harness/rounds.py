"""Time the rows of a case in alternating rounds, so that a slow spell falls on them all."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from glocal_jax.bench.harness.rows import Limits, Row
from glocal_jax.bench.report import ratios
from glocal_jax.bench.workloads.cases import CALLS, Case

_USUAL_ROUNDS, _MOST_ROUNDS = 5, 9
_SLOW, _VERY_SLOW = 10, 40  # in `Limits.seconds`, for all rows together
_GRACE_SECONDS = 15  # after the run's deadline, to time the rows that were ready by then
# The largest difference allowed in outputs and in gradients, as a share of the largest value.
# A ReLU or LeakyReLU input within rounding of 0 may fall either side, which gradients show.
_TOLERANCES = {"highest": (1e-4, 1e-3), "default": (1e-2, 5e-2), "bfloat16": (5e-2, 2e-1)}


def take_measure(
    rows: Sequence[Row], case: Case, measure: str, outputs: Path, limits: Limits, deadline: float
) -> None:
    """Compile and check each row, then time them in turn. `outputs` is a new folder."""
    outputs.mkdir()
    _prepare(rows, measure, outputs, deadline)
    _check(rows, case, measure, outputs)
    deadline += _GRACE_SECONDS
    begun = time.monotonic()
    for done in range(1, _MOST_ROUNDS + 1):
        for row in rows:
            row.round(measure, limits.seconds / _USUAL_ROUNDS, deadline)
        spent = (time.monotonic() - begun) / limits.seconds
        if done >= ratios.FEWEST_ROUNDS and _is_enough(rows, measure, done, spent):
            break
    if measure in ("gradient", "step"):
        for row in rows:
            row.add_memory(measure, deadline)
    calls = [name for name in case.measures if name in CALLS]
    if limits.profile and measure in calls[-1:]:
        _profile(rows, measure, deadline)


def _prepare(rows: Sequence[Row], measure: str, outputs: Path, deadline: float) -> None:
    """Compile the rows. On an accelerator, both libraries do so at the same time."""

    def in_turn(some: Sequence[Row]) -> None:
        for row in some:
            row.prepare(measure, outputs / f"{row.name}.npy", deadline)

    if all(row.worker.facts.get("platform", "cpu") == "cpu" for row in rows):
        return in_turn(rows)
    peers = [row for row in rows if row.figures["peer"]]
    beside = threading.Thread(target=in_turn, args=(peers,), daemon=True)
    beside.start()
    in_turn([row for row in rows if row not in peers])
    return beside.join()


def _is_enough(rows: Sequence[Row], measure: str, done: int, spent: float) -> bool:
    """Say whether to stop: sooner if rows are slow, later if ours or the best peer is unsteady."""
    timed = [row.figures for row in rows if not row.failed]
    ours = [row[measure] for row in timed if not row["peer"]]
    peers = sorted((row[measure] for row in timed if row["peer"]), key=lambda peer: peer["ms"])
    if any(figures.get("doubt") == "unsteady" for figures in ours[:1] + peers[:1]):
        return spent > _VERY_SLOW
    return done >= _USUAL_ROUNDS or spent > _SLOW


def _profile(rows: Sequence[Row], measure: str, deadline: float) -> None:
    for row in rows:
        row.add_profile(measure, deadline)
    for row in rows:
        if row.worker.facts.get("platform") != "cpu":
            row.worker.close()  # a GPU's profiler stays attached, and would slow later launches


def _check(rows: Sequence[Row], case: Case, measure: str, outputs: Path) -> None:
    """Compare each row's output with that of the first row that gave a finite one."""
    tolerance = _TOLERANCES[case.precision][measure == "gradient"]
    reference, expected = None, np.zeros(0)
    for row in rows:
        path = outputs / f"{row.name}.npy"
        if row.failed or not path.exists():
            continue
        found = np.load(path)
        if not np.isfinite(found).all():
            row.refuse(f"its {measure} is not finite")
        elif reference is None:
            reference, expected = row.name, found
        elif found.shape != expected.shape:
            row.refuse(f"its {measure} has another shape than that of {reference}")
        elif (error := _difference(found, expected)) > tolerance:
            row.refuse(f"it differs from the {measure} of {reference} by {error:.1e} of its size")
        else:
            row.figures["equal to"] = reference


def _difference(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(found - expected).max() / np.abs(expected).max().clip(1e-30))

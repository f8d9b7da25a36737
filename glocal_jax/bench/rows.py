"""Measure one row, which is one system on one case, and check its outputs."""

import dataclasses
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from glocal_jax.bench.cases import Case
from glocal_jax.bench.systems import TORCH, System
from glocal_jax.bench.workers import Worker, WorkerError

GRAPHS = "graphs"  # a case's folder holds this data set, and a folder of outputs for each system
# A ReLU or LeakyReLU input within rounding of 0 may fall either side, which gradients show.
_TOLERANCES = {"forward": 1e-4, "gradient": 1e-3}


@dataclasses.dataclass(frozen=True)
class Limits:
    seconds: float = 1.0  # spent on timing each call
    passes: int = 2  # timed epochs, after one that warms up
    row_seconds: float = 600.0
    total_seconds: float = math.inf
    quick: bool = False  # leave out the systems that take long and seldom win


QUICK = Limits(0.2, passes=1, row_seconds=90, total_seconds=270, quick=True)


def measure(
    case: Case, system: System, worker: Worker, outputs: Path, limits: Limits, deadline: float
) -> dict[str, Any]:
    """Give a row's figures. One that fails keeps those it had; one that differs keeps none."""
    row = {"label": system.label, "peer": system.library == TORCH, "device": worker.facts["device"]}
    if time.monotonic() >= deadline:
        return row | {"error": "out of time before it began", "late": True}
    outputs.mkdir()
    job = {
        "runner": system.runner,
        "options": system.options,
        "case": vars(case),
        "folder": str(outputs.with_name(GRAPHS)),
        "outputs": str(outputs),
        "measures": [measure for measure in case.measures if measure in system.measures],
        "seconds": limits.seconds,
        "passes": limits.passes,
    }
    figures: dict[str, Any] = {}
    try:
        worker.start(deadline)
        for answer in worker.measure(job, min(time.monotonic() + limits.row_seconds, deadline)):
            figures |= answer
    except TimeoutError:
        figures |= {"error": "out of time", "late": True}
    except WorkerError as error:
        figures["error"] = str(error)
    return row | _checked(figures, outputs)


def _checked(figures: dict[str, Any], outputs: Path) -> dict[str, Any]:
    """Compare a row's outputs with those of the case's first row that gave any."""
    for measure, tolerance in _TOLERANCES.items():
        path = outputs / f"{measure}.npy"
        if measure not in figures or not path.exists():
            continue
        reference = next(outputs.parent.glob(f"{measure} of *"), None)
        if reference is None:
            path.rename(outputs.with_name(f"{measure} of {outputs.name}"))
            continue
        found, expected = np.load(path), np.load(reference)
        error = float(np.abs(found - expected).max() / np.abs(expected).max().clip(1e-30))
        if not error <= tolerance:
            cause = f"it differs from the {reference.name} by {error:.1e} of the largest value"
            return {"error": cause, "differs": True}
        figures["equal to"] = reference.name.partition(" of ")[2]
    return figures


def is_fault(row: dict[str, Any]) -> bool:
    """Say whether a row differs, or is ours and failed for another cause than time."""
    return "differs" in row or ("error" in row and not row["peer"] and "late" not in row)

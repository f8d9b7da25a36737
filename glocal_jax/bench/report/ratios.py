"""Speed-ups over the fastest peer, and the figures that are too doubtful to give one."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from glocal_jax.bench.workloads.cases import CALLS, MEASURES

FEWEST_ROUNDS = 3
_UNSTEADY = 0.2  # the spread above which a time gives no ratio
_SLACK = 1.1  # how far a forward pass may outlast work that includes it, by noise alone

Results = dict[str, Any]  # as saved: those of a run, of one of its cases, or of one row


def spread(rounds: Sequence[float]) -> float | None:
    """Give the range of the middle half of the rounds' times, as a share of their median."""
    if len(rounds) < FEWEST_ROUNDS:
        return None
    low, median, high = statistics.quantiles(rounds, n=4, method="inclusive")
    return (high - low) / median


def mark_doubts(row: Results) -> None:
    """Set the "doubt" of each measure whose rounds disagree, or whose row contradicts itself."""
    calls = [row[measure]["ms"] for measure in CALLS if measure in row]
    contradictory = "forward" in row and row["forward"]["ms"] > _SLACK * min(calls)
    for measure in row.keys() & set(MEASURES):
        figures = row[measure]
        figures.pop("doubt", None)
        if contradictory:
            figures["doubt"] = "contradictory"
        elif figures["spread"] is None or figures["spread"] > _UNSTEADY:
            figures["doubt"] = "unsteady"


def fastest_peers(rows: Mapping[str, Results], on_cpu: bool) -> dict[str, str]:
    """Name, for each measure, the fastest peer on the same kind of device as JAX."""
    fastest = {}
    for measure in MEASURES:
        times = {
            name: row[measure]["ms"]
            for name, row in rows.items()
            if measure in row and row["peer"] and (row["device"] == "cpu") == on_cpu
        }
        if times:
            fastest[measure] = min(times, key=times.__getitem__)
    return fastest


def ratio(slower: Results, faster: Results) -> float | None:
    """Divide one measure's time by another's, unless either is in doubt."""
    if "doubt" in slower or "doubt" in faster:
        return None
    return slower["ms"] / faster["ms"]


def speed_up(case: Results, system: str, measure: str) -> float | None:
    """Give the ratio to the fastest peer. If that one is in doubt, no slower one stands in."""
    if (peer := case["fastest peer"].get(measure)) is None:
        return None
    return ratio(case["systems"][peer][measure], case["systems"][system][measure])

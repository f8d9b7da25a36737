"""The tables of docs/benchmarks.md that draw on the graph and feed suites' results."""

from collections.abc import Sequence

from glocal_jax.bench.markdown import table
from glocal_jax.bench.ratios import Results
from glocal_jax.bench.report import timed


def _cell(case: Results, system: str, measure: str) -> str:
    if measure != "peak MB":
        return timed(case, system, measure)
    peak = case["systems"].get(system, {}).get("gradient", {}).get("peak_mb")
    return f"{peak:.0f}" if peak else ""


def side_by_side(results: Results, names: Sequence[str], measures: Sequence[str]) -> str:
    """Lay out some measures of several cases. "peak MB" is the gradient's."""
    cases = [results["cases"][name] for name in names]
    systems = {name: row for case in cases for name, row in case["systems"].items()}
    rows = [
        [row["label"], *(_cell(case, name, measure) for case in cases for measure in measures)]
        for name, row in sorted(systems.items(), key=lambda item: item[1]["peer"])
    ]
    header = [f"{name}: {measure}" for name in names for measure in measures]
    return table(["", *header], [row for row in rows if any(row[1:])])


def scaling_table(feed: Results) -> str:
    rows = [
        [
            name,
            f"{figures['packing']:.2f}" if "packing" in figures else "",
            f"{figures['seconds']:.2f}",
            figures["shapes"],
            ", ".join(map(str, figures["compilations"])),
            f"{figures['padding']:.1%}",
        ]
        for name, figures in feed["scaling"].items()
    ]
    header = ["packing, s", "epoch, s", "shapes", "compilations, epoch by epoch", "padding"]
    return table(["", *header], rows)


def memory_table(feed: Results) -> str:
    rows = [
        [f"{figures[field]:,.0f}" for field in ("stored", "writing", "epoch")]
        for figures in feed["memory"].values()
    ]
    return table(["the saved set, MB", "private MB, writing it", "for an epoch"], rows)


def papers_table(feed: Results) -> str:
    speed = feed["papers"]
    row = [
        f"{speed['examples_per_second']:.0f}",
        f"{speed['waiting']:.1%}",
        f"{speed['padding']:.1%}",
    ]
    return table(
        ["", "documents/s", "waiting for data", "padding"], [["`papers` on SemEval", *row]]
    )

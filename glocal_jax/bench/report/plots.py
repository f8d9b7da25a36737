"""Results as bar charts."""

from pathlib import Path

from matplotlib.figure import Figure

from glocal_jax.bench.report.ratios import Results
from glocal_jax.bench.report.tables import number
from glocal_jax.bench.workloads.cases import MEASURES

_COLUMNS = 3


def plot(results: Results, path: Path) -> None:
    """Draw a panel for each case's step and epoch, or else for its last measure."""
    panels = []
    for name, case in results["cases"].items():
        found = [m for m in MEASURES if any(m in row for row in case["systems"].values())]
        chosen = [measure for measure in found if measure in ("step", "epoch")] or found[-1:]
        panels += [(name, case, measure) for measure in chosen]
    n_column = max(min(len(panels), _COLUMNS), 1)
    n_row = max(-(-len(panels) // n_column), 1)
    figure = Figure(figsize=(5.4 * n_column, 2.9 * n_row), layout="constrained")
    for position, (name, case, measure) in enumerate(panels, 1):
        rows = [row for row in case["systems"].values() if measure in row]
        rows.sort(key=lambda row: -row[measure]["ms"])
        axes = figure.add_subplot(n_row, n_column, position)
        bars = axes.barh(
            [row["label"].replace("`", "") for row in rows],
            [row[measure]["ms"] for row in rows],
            color=["tab:gray" if row["peer"] else "tab:blue" for row in rows],
            hatch=["//" if "doubt" in row[measure] else "" for row in rows],
        )
        axes.bar_label(bars, fmt=number, padding=2, fontsize="small")
        axes.margins(x=0.18)
        axes.set_title(name, fontsize="medium", loc="right")
        axes.set_xlabel(f"{measure}, ms")
    figure.savefig(path, dpi=70)

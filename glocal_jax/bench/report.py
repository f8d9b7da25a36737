"""Results as JSON, Markdown tables and a plot."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glocal_jax.bench import timing
from glocal_jax.bench.cases import BILSTM, MEASURES
from glocal_jax.bench.markdown import table
from glocal_jax.errors import InputError

FORMAT = 1

Results = dict[str, Any]


def read(path: Path) -> Results:
    try:
        results = json.loads(path.read_bytes())
        if (
            results["format"] == FORMAT
            and {"host", "device", "versions", "cases"} <= results.keys()
        ):
            return results
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path}: not results that this version can add to; choose another --out")


def fastest_peers(case: Results, results: Results) -> dict[str, str]:
    """Name, for each measure, the fastest peer on the same kind of device as JAX."""
    on_cpu = results["device"] == "cpu"
    peers = {
        n: r for n, r in case["systems"].items() if r["peer"] and (r["device"] == "cpu") == on_cpu
    }
    return {
        measure: min((row[measure]["ms"], name) for name, row in peers.items() if measure in row)[1]
        for measure in MEASURES
        if any(measure in row for row in peers.values())
    }


def speed_up(case: Results, system: str, measure: str) -> float | None:
    if (peer := case["fastest peer"].get(measure)) is None:
        return None
    return case["systems"][peer][measure]["ms"] / case["systems"][system][measure]["ms"]


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def timed(case: Results, system: str, measure: str) -> str:
    """Give a cell: the time, and the speed-up over the fastest peer."""
    if measure not in case["systems"].get(system, ()):
        return ""
    ratio = speed_up(case, system, measure)
    return _number(case["systems"][system][measure]["ms"]) + (f" ({ratio:.1f}x)" if ratio else "")


def heading(name: str, case: Results) -> str:
    if case["layer"] == BILSTM:
        return f"{name}: {case['inputs']} inputs, seeded sequences"
    sizes = f"{case['n_node']:,} nodes and {case['n_edge']:,} edges in the timed batch"
    return (
        f"{name}: {case['inputs']} inputs, {case['n_graph']:,} graphs ({case['graphs']}), {sizes}"
    )


def line(row: Results) -> str:
    cells = [
        f"{measure} {_number(row[measure]['ms'])} ms" for measure in MEASURES if measure in row
    ]
    cells += [f"failed: {row['error']}"] if "error" in row else []
    return f"  {row['label'].replace('`', ''):26}{', '.join(cells)}"


def case_table(case: Results, measures: Sequence[str] = MEASURES) -> str:
    """Lay out a case, ours first. Compile time and memory are of the last call that was timed."""
    rows = {n: r for n, r in case["systems"].items() if "error" in r or r.keys() & set(measures)}
    measures = [measure for measure in measures if any(measure in row for row in rows.values())]
    last = next((m for m in ("step", "gradient") if m in measures), None)
    extras = {"compile_s": "compile, s", "peak_mb": "peak MB"} if last else {}
    lines = [
        [
            row["label"] + " (failed)" * ("error" in row),
            *(timed(case, name, measure) for measure in measures),
            *(
                "" if (x := row.get(last, {}).get(field)) is None else _number(x)
                for field in extras
            ),
        ]
        for name, row in sorted(rows.items(), key=lambda item: item[1]["peer"])
    ]
    return table(["", *(f"{measure}, ms" for measure in measures), *extras.values()], lines)


def markdown(results: Results) -> str:
    blocks = [
        f"{results['device']}; {results['host']}; {results['precision']}. "
        "In brackets is the speed-up over the fastest peer.",
        *results["notes"],
    ]
    for name, case in results["cases"].items():
        failures = [
            f"{r['label']} failed: {r['error']}" for r in case["systems"].values() if "error" in r
        ]
        blocks += [heading(name, case), case_table(case), *failures]
    return "\n\n".join(blocks) + "\n"


def save(results: Results, path: Path) -> None:
    timing.save(path, results)
    path.with_suffix(".md").write_text(markdown(results), encoding="utf-8")


def plot(results: Results, path: Path) -> None:
    """Draw a panel for each case's step and epoch, or else for its last measure."""
    from matplotlib.figure import Figure

    panels = []
    for name, case in results["cases"].items():
        found = [m for m in MEASURES if any(m in row for row in case["systems"].values())]
        chosen = [measure for measure in found if measure in ("step", "epoch")] or found[-1:]
        panels += [(name, case, measure) for measure in chosen]
    n_column = max(min(len(panels), 3), 1)
    n_row = max(-(-len(panels) // n_column), 1)
    figure = Figure(figsize=(4.8 * n_column, 2.9 * n_row), layout="constrained")
    for number, (name, case, measure) in enumerate(panels, 1):
        rows = [row for row in case["systems"].values() if measure in row]
        rows.sort(key=lambda row: -row[measure]["ms"])
        axes = figure.add_subplot(n_row, n_column, number)
        bars = axes.barh(
            [row["label"].replace("`", "") for row in rows],
            [row[measure]["ms"] for row in rows],
            color=["tab:gray" if row["peer"] else "tab:blue" for row in rows],
        )
        axes.bar_label(bars, fmt=_number, padding=2, fontsize="small")
        axes.margins(x=0.18)
        axes.set_title(name, fontsize="medium")
        axes.set_xlabel(f"{measure}, ms")
    figure.savefig(path, dpi=70)

"""Results as JSON, as lines to print and as Markdown tables."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from glocal_jax.bench.harness import timing
from glocal_jax.bench.report.markdown import escaped, table
from glocal_jax.bench.report.ratios import Results, speed_up
from glocal_jax.bench.workloads.cases import MEASURES
from glocal_jax.bench.workloads.kinds import case_of, workload_of
from glocal_jax.errors import InputError
from glocal_jax.storage.folders import write_text_whole

FORMAT = 1
PASSIVE = (
    "Spinning slows PyTorch here, so its threads wait passively. "
    "That is a sign of a busy machine, on which any ratio is rough."
)
_KERNELS = 15  # listed for each row; the JSON has them all
_KERNEL_NAME = 90  # characters
_LEGEND = (
    "In brackets is the speed-up over the fastest peer. The spread is the row's largest. "
    "No speed-up is given where the row's time or that peer's is unsteady or contradictory."
)


def results_at(path: Path) -> Results | None:
    """Read the results that a run would replace. Refuse files of that name that are not ours."""
    if not path.exists():
        for beside in (path.with_suffix(".md"), path.with_suffix(".png")):
            if beside.exists():
                raise InputError(f"{beside}: would be replaced; choose another --out")
        return None
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        results = json.loads(path.read_bytes())
        if results["format"] == FORMAT and {"host", "device", "cases"} <= results.keys():
            return results
    raise InputError(f"{path}: not results that this version wrote; choose another --out")


def save(results: Results, path: Path) -> None:
    timing.save(path, results)
    write_text_whole(path.with_suffix(".md"), markdown(results))


def number(value: float | None) -> str:
    """Write about three digits."""
    if value is None:
        return ""
    decimals = sum(value < bound for bound in (100, 10, 1))
    return f"{value:,.{decimals}f}"


def timed(case: Results, system: str, measure: str) -> str:
    """Give a cell: the time, and the speed-up over the fastest peer or the doubt that bars it."""
    figures = case["systems"].get(system, {}).get(measure)
    if figures is None:
        return ""
    ratio = speed_up(case, system, measure)
    remark = f"{ratio:.1f}x" if ratio else figures.get("doubt")
    return number(figures["ms"]) + (f" ({remark})" if remark else "")


def heading(name: str, case: Results) -> str:
    parts = [f"{name}: {case['inputs']} inputs", workload_of(case_of(case)).in_words(case)]
    if (precision := case.get("precision", "highest")) not in name:
        parts.append(f"{precision} precision")
    return ", ".join(parts) + (f"; {case['note']}" if case.get("note") else "")


def line(row: Results, measure: str) -> str:
    """Say how one measure of a row ended."""
    cells = []
    if figures := row.get(measure):
        cells.append(f"{number(figures['ms'])} ms")
        cells += [] if figures["spread"] is None else [f"spread {figures['spread']:.0%}"]
        cells += [figures["doubt"]] if "doubt" in figures else []
    cells += [f"failed: {row['error']}"] if "error" in row else []
    return f"  {measure:9}{row['label'].replace('`', ''):36} {', '.join(cells)}"


def largest_spread(figures: Sequence[Results]) -> str:
    spreads = [each["spread"] for each in figures if each.get("spread") is not None]
    return f"{max(spreads):.0%}" if spreads else ""


def case_table(case: Results, measures: Sequence[str] = MEASURES) -> str:
    """Lay out a case, ours first. Compile time and memory are of the last call that was timed."""
    rows = {n: r for n, r in case["systems"].items() if "error" in r or r.keys() & set(measures)}
    measures = [measure for measure in measures if any(measure in row for row in rows.values())]
    last = next((m for m in ("step", "gradient") if m in measures), None)
    extras = {"compile_s": "compile, s", "peak_mb": "peak MB"} if last else {}
    lines = [
        [
            row["label"] + (" (failed)" if "error" in row else ""),
            *(timed(case, name, measure) for measure in measures),
            largest_spread([row[measure] for measure in measures if measure in row]),
            *(number(row.get(last, {}).get(field)) for field in extras),
        ]
        for name, row in sorted(rows.items(), key=lambda item: item[1]["peer"])
    ]
    times = [f"{measure}, ms" for measure in measures]
    return table(["system", *times, "spread", *extras.values()], lines)


def _kernel_table(row: Results, measure: str) -> str:
    kernels = row[measure]["kernels"]
    total = sum(kernel["us"] for kernel in kernels)
    lines = [
        [
            escaped(kernel["name"][:_KERNEL_NAME]),
            f"{kernel['launches']:g}",
            number(kernel["us"]),
            f"{kernel['us'] / total:.0%}",
        ]
        for kernel in kernels[:_KERNELS]
    ]
    launches = sum(kernel["launches"] for kernel in kernels)
    lines.append(["all", f"{launches:g}", number(total), ""])
    return table([f"kernels of the {measure}: {row['label']}", "launches", "µs", "share"], lines)


def _blocks(name: str, case: Results) -> Iterator[str]:
    yield escaped(heading(name, case))
    yield case_table(case)
    if any(row.get("spinning hurt") for row in case["systems"].values()):
        yield PASSIVE
    for row in case["systems"].values():
        if "error" in row:
            yield f"{row['label']} failed: {escaped(row['error'])}"
        yield from (_kernel_table(row, m) for m in MEASURES if "kernels" in row.get(m, ()))


def markdown(results: Results) -> str:
    blocks = [escaped(f"{results['device']}; {results['host']}. {_LEGEND}")]
    blocks += map(escaped, results["notes"])
    for name, case in results["cases"].items():
        blocks += _blocks(name, case)
    return "\n\n".join(blocks) + "\n"

"""The graph benchmark's results as JSON, Markdown tables and a plot."""

import importlib.util
from pathlib import Path
from typing import Any

from glocal_jax.bench import timing
from glocal_jax.bench.markdown import table

LABELS = {
    "native": "`native`",
    "gather": "`gather`",
    "segment": "`segment`",
    "jraph": "jraph's GAT",
    "pyg": "PyG, eager",
    "pyg-compiled": "PyG, compiled",
    "pyg-graphed": "PyG, CUDA graphs",
    "dense": "dense products alone",
}
_MODES = {"forward": "forward", "gradient": "gradient", "step": "training step"}


def over_pyg(case: dict[str, Any], system: str, mode: str, field: str = "ms") -> float | None:
    """Give the speed-up over the faster PyG on the same kind of device."""
    systems = case["systems"]
    on_cpu = systems[system]["device"] == "cpu"
    peers = [s for name, s in systems.items() if "pyg" in name and (s["device"] == "cpu") == on_cpu]
    return min(s[mode][field] for s in peers) / systems[system][mode][field] if peers else None


def _timed(case: dict[str, Any], system: str, mode: str, field: str = "ms") -> str:
    if system not in case["systems"]:
        return ""
    ratio = over_pyg(case, system, mode, field)
    digits = 1 if case["systems"][system]["device"] == "cpu" else 2
    return f"{case['systems'][system][mode][field]:.{digits}f}" + (
        f" ({ratio:.1f}x)" if ratio else ""
    )


def main_table(case: dict[str, Any]) -> str:
    modes = [mode for mode in _MODES if mode in case["systems"]["segment"]]
    header = ["", *(f"{_MODES[mode]}, ms" for mode in modes), "graphs/s", "M edges/s"]
    rows = [
        [
            label,
            *(_timed(case, name, mode) for mode in modes),
            f"{figures['step']['graphs_per_s']:,.0f}",
            f"{figures['step']['edges_per_s'] / 1e6:.2f}",
            f"{figures['step']['compile_s']:.1f}",
            f"{figures['peak_mb']:.0f}" if figures["peak_mb"] else "",
            _timed(case, name, "step", "untuned_ms"),
        ]
        for name, label in LABELS.items()
        if (figures := case["systems"].get(name))
    ]
    return table([*header, "compile, s", "peak MB", "step, default allocator"], rows)


def sweep_table(results: dict[str, Any]) -> str:
    cases = results["cases"]
    first = next(iter(cases.values()))["systems"]
    ours = "native" if "native" in first else "gather" if "gather" in first else "segment"
    others = [
        name for name in ("gather", "segment", "jraph", "dense") if name in first and name != ours
    ]
    header = ["", "graphs", "nodes", "edges", f"{LABELS[ours]} forward", "step", "peak MB"]
    rows = [
        [
            name,
            case["graphs"],
            f"{case['n_node']:,}",
            f"{case['n_edge']:,}",
            *(_timed(case, ours, mode) for mode in ("forward", "step")),
            f"{case['systems'].get(ours, {}).get('peak_mb') or 0:.0f}",
            *(_timed(case, other, "step") for other in others),
        ]
        for name, case in cases.items()
    ]
    return table([*header, *(f"{LABELS[other]}, step" for other in others)], rows)


def plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    cases = results["cases"]
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, mode in zip(figure.subplots(2, 1), ("forward", "step"), strict=True):
        for number, (name, label) in enumerate(LABELS.items()):
            found = [
                (i, c["systems"][name])
                for i, c in enumerate(cases.values())
                if name in c["systems"]
            ]
            if found and name != "dense":
                places = [i + (number - 2.5) * 0.14 for i, _ in found]
                speeds = [figures[mode]["graphs_per_s"] for _, figures in found]
                axes.bar(places, speeds, 0.14, label=label.replace("`", ""))
        axes.set_xticks(range(len(cases)), [f"{name}\n{c['graphs']}" for name, c in cases.items()])
        axes.set_ylabel(f"graphs/s, {_MODES[mode]}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.savefig(path, dpi=80)


def write(results: dict[str, Any], folder: Path) -> None:
    timing.save(folder / "graphs.json", results)
    text = f"{main_table(next(iter(results['cases'].values())))}\n\n{sweep_table(results)}\n"
    (folder / "graphs.md").write_text(text)
    print(text, results["epoch"], sep="\n")
    if importlib.util.find_spec("matplotlib"):
        plot(results, folder / "graphs.png")

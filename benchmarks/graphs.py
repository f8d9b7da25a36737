"""The two-layer attention network beside PyG and jraph, on whatever device is present."""

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graph_report, workloads
from benchmarks.graph_worker import Worker
from benchmarks.workloads import Case
from glocal_jax import ops
from glocal_jax.bench import timing

_WORKLOAD = "workload.npz"
CASES = {
    "main": Case(),
    "4 graphs": Case(n_graph=4),
    "160 graphs": Case(n_graph=160),
    "degree 2": Case(degree=2),
    "degree 32": Case(degree=32),
    "1 head": Case(heads=1),
    "16 heads": Case(heads=16),
}


def _systems() -> list[str]:
    """List the systems that can run here. The first is the reference for outputs."""
    probe = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    platform = subprocess.run(probe, capture_output=True, text=True, check=True).stdout.split()[-1]
    native = ["native"] if ops.default_backend(platform) == "native" else []
    pyg = ["pyg", "pyg-compiled", *["pyg-graphed"] * (platform == "gpu")]
    if not importlib.util.find_spec("torch_geometric"):
        print("PyG is not installed, so it is left out; install the bench extra", file=sys.stderr)
        pyg = []
    return ["segment", *native, "gather", "jraph", *pyg, "dense"]


def _check_equal(folder: Path, name: str, mode: str, n_node: int) -> None:
    ours, theirs = (np.load(folder / f"{n}-{mode}.npy") for n in ("segment", name))
    rows = n_node if mode == "forward" else None
    # A ReLU or LeakyReLU input within rounding of 0 may fall either side, which gradients show.
    tolerance = (1e-5 if mode == "forward" else 1e-3) * np.abs(ours).max()
    np.testing.assert_allclose(theirs[:rows], ours[:rows], rtol=0, atol=tolerance, err_msg=name)


def _measure(
    jobs: list[tuple[str, Path, list[str]]], budget: float, together: int
) -> Iterator[Any]:
    """Yield each job's figures, or its error. Workers compile in groups and are timed alone."""
    for at in range(0, len(jobs), together):
        workers = [Worker(*job, budget) for job in jobs[at : at + together]]
        for worker in workers:
            worker.wait_until_ready()
        for worker in workers:
            try:
                yield worker.figures()
            except RuntimeError as error:
                yield error


def run_cases(
    cases: dict[str, dict], folder: Path, systems: list[str], budget: float, together: int
) -> None:
    """Add the systems' figures to each case. Its workload is in the subfolder of its name."""
    jobs = [
        (system, folder / name / _WORKLOAD, ["forward", *["gradient"] * (name == "main"), "step"])
        for name in cases
        for system in systems
    ]
    for (system, path, modes), figures in zip(jobs, _measure(jobs, budget, together), strict=True):
        name, case = path.parent.name, cases[path.parent.name]
        if isinstance(figures, RuntimeError):
            if system == systems[0]:
                raise figures
            print(f"{name}: {system} failed and is left out: {figures}", file=sys.stderr)
            continue
        for mode in modes:
            if mode != "step" and system != "dense":
                _check_equal(path.parent, system, mode, case["n_node"])
            figures[mode]["graphs_per_s"] = 1e3 * case["n_graph"] / figures[mode]["ms"]
            figures[mode]["edges_per_s"] = 1e3 * case["n_edge"] / figures[mode]["ms"]
        case["systems"][system] = figures
        print(
            f"{name}:", system, *(f"{m} {figures[m]['ms']:.3g} ms" for m in modes), file=sys.stderr
        )


def _word_graphs(data: str | None) -> tuple[str, list]:
    try:
        if data:
            return "SemEval-2010", workloads.semeval_graphs(data)
    except ImportError as error:
        print(f"no word graphs without {error.name}; synthetic ones stand in", file=sys.stderr)
    return "synthetic", workloads.zipf_graphs(144, 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", default=os.environ.get("GLOCAL_DATA"), help="else synthetic graphs"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--systems", nargs="+", help="default: all that can run here")
    parser.add_argument("--seconds", type=float, default=1.0, help="spent on each timing")
    parser.add_argument(
        "--together", type=int, default=1, help="workers that compile at once; each is timed alone"
    )
    arguments = parser.parse_args()
    import jax

    jax.config.update("jax_platforms", "cpu")  # only the workers take the accelerator
    systems = ["segment", *(s for s in arguments.systems or _systems() if s != "segment")]
    label, word_graphs = _word_graphs(arguments.data)
    installed = {d.name.replace("_", "-"): d.version for d in importlib.metadata.distributions()}
    results: dict[str, Any] = {
        "host": timing.host(),
        "precision": "float32, highest",
        "versions": {p: installed.get(p) for p in ("jax", "jraph", "torch", "torch-geometric")},
        "compiled together": arguments.together,
        "epoch": workloads.epoch_shapes(word_graphs),
        "cases": {},
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in dict.fromkeys(arguments.cases):
            case = CASES[name]
            source = (
                workloads.zipf_graphs(case.n_graph, case.degree) if case.degree else word_graphs
            )
            Path(folder, name).mkdir()
            n_node, n_edge = workloads.write_workload(Path(folder, name, _WORKLOAD), case, source)
            results["cases"][name] = {
                "graphs": "synthetic" if case.degree else label,
                **dataclasses.asdict(case),
                "n_node": n_node,
                "n_edge": n_edge,
                "systems": {},
            }
        together = max(arguments.together, 1)
        run_cases(results["cases"], Path(folder), systems, arguments.seconds, together)
    graph_report.write(results, arguments.out)


if __name__ == "__main__":
    main()

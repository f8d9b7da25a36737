"""The two-layer attention network beside PyG and jraph, on whatever device is present."""

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graph_report, timing, workloads
from benchmarks.workloads import Case

CASES = {
    "main": Case(),
    "4 graphs": Case(n_graph=4),
    "160 graphs": Case(n_graph=160),
    "degree 2": Case(degree=2),
    "degree 32": Case(degree=32),
    "1 head": Case(heads=1),
    "16 heads": Case(heads=16),
}


def _python(*arguments: Any) -> str:
    """Run Python in a process that has the accelerator, and the allocator, to itself."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"exit {done.returncode}")
    return done.stdout.strip().rpartition("\n")[2]


def _systems() -> list[str]:
    """List the systems that can run here. The first is the reference for outputs."""
    probe = "import jax, glocal_jax.ops as o; print(o.default_backend(jax.default_backend()))"
    native = ["native"] if _python("-c", probe) == "native" else []
    pyg = ["pyg", "pyg-compiled"] if importlib.util.find_spec("torch_geometric") else []
    if not pyg:
        print("PyG is not installed, so it is left out; install the bench extra", file=sys.stderr)
    return ["segment", *native, "gather", "jraph", *pyg, "dense"]


def _check_equal(folder: Path, name: str, mode: str, n_node: int) -> None:
    ours, theirs = (np.load(folder / f"{n}-{mode}.npy") for n in ("segment", name))
    rows = n_node if mode == "forward" else None
    # A ReLU or LeakyReLU input within rounding of 0 may fall either side, which gradients show.
    tolerance = (1e-5 if mode == "forward" else 1e-3) * np.abs(ours).max()
    np.testing.assert_allclose(theirs[:rows], ours[:rows], rtol=0, atol=tolerance, err_msg=name)


def run_case(case: Case, source: list, systems: list[str], modes: list[str], budget: float) -> dict:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "workload.npz")
        n_node, n_edge = workloads.write_workload(path, case, source)
        found: dict[str, Any] = {}
        for system in systems:
            try:
                figures = json.loads(
                    _python("-m", "benchmarks.graph_worker", system, path, budget, *modes)
                )
            except RuntimeError as error:
                if system == systems[0]:
                    raise
                print(f"{system} failed and is left out: {error}", file=sys.stderr)
                continue
            for mode in modes:
                if mode != "step" and system != "dense":
                    _check_equal(path.parent, system, mode, n_node)
                figures[mode]["graphs_per_s"] = 1e3 * case.n_graph / figures[mode]["ms"]
                figures[mode]["edges_per_s"] = 1e3 * n_edge / figures[mode]["ms"]
            found[system] = figures
            print(system, *(f"{m} {figures[m]['ms']:.1f} ms" for m in modes), file=sys.stderr)
    return dataclasses.asdict(case) | {"n_node": n_node, "n_edge": n_edge, "systems": found}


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
        "epoch": workloads.epoch_shapes(word_graphs),
        "cases": {},
    }
    for name in arguments.cases:
        print(f"-- {name}", file=sys.stderr)
        case = CASES[name]
        source = workloads.zipf_graphs(case.n_graph, case.degree) if case.degree else word_graphs
        modes = ["forward", "gradient", "step"] if name == "main" else ["forward", "step"]
        result = run_case(case, source, systems, modes, arguments.seconds)
        results["cases"][name] = {"graphs": "synthetic" if case.degree else label} | result
    graph_report.write(results, arguments.out)


if __name__ == "__main__":
    main()

"""Result files: a JSON object of runs by name, one a line."""

import contextlib
import json
import platform
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import glocal_jax
from experiments.runner.rows import Result
from glocal_jax.errors import InputError
from glocal_jax.storage.folders import locked, write_text_whole

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "experiments" / "results"
FORMAT = 2  # a run with no "format" has no key either, and so matches no job
_ALL_BUT_CODE = ("config", "data", "seed", "quick", "device", "backend", "precision of products")
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "gensim")


def provenance() -> dict[str, Any]:
    """Name the code that is running. The commit ends in "-dirty" if a tracked file has changed."""
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    try:
        commit = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        commit = None
    versions = {"python": platform.python_version(), "glocal_jax": glocal_jax.__version__}
    for name in _PACKAGES:
        with contextlib.suppress(PackageNotFoundError):  # gensim is absent on Python 3.14
            versions[name] = version(name)
    return {"commit": commit, "versions": versions}


def rounded(result: Result) -> Result:
    """Give a result as it will be read back, with seven significant digits."""
    return json.loads(json.dumps(result), parse_float=lambda x: float(f"{float(x):.7g}"))


class Results:
    """An experiment's file in a folder. Several processes may add to it."""

    def __init__(self, folder: Path, experiment: str) -> None:
        self.path = folder / f"{experiment}.json"

    def read(self) -> dict[str, Result]:
        if not self.path.exists():
            return {}
        try:
            runs = json.loads(self.path.read_bytes())
            if not isinstance(runs, dict) or not all(isinstance(r, dict) for r in runs.values()):
                raise ValueError("it is not an object of runs")
        except ValueError as error:
            raise InputError(
                f"{self.path}: not a file of results ({error}); move it, or choose another --out"
            ) from error
        return runs

    def find(self, key: str) -> Result | None:
        return next((run for run in self.read().values() if run.get("key") == key), None)

    def add(self, runs: dict[str, Result], replace: bool = False) -> None:
        """Add runs by label. Unless they `replace`, no run is lost.

        Of two runs with one label, the later has its key added to it. But if they differ only in
        their code, the earlier one does, so that the label gives today's figures.
        """
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.path.with_name(f".{self.path.name}.glocal.lock"), wait=True):
            kept = self.read()
            for label, run in runs.items():
                earlier = kept.get(label, run)
                if replace or earlier.get("key") == run["key"]:
                    kept[label] = run
                elif all(earlier.get(name) == run[name] for name in _ALL_BUT_CODE):
                    kept[f"{label} [{earlier['key']}]"], kept[label] = earlier, run
                else:
                    kept[f"{label} [{run['key']}]"] = run
            lines = (
                f"{json.dumps(label)}: {json.dumps(run, separators=(',', ':'))}"
                for label, run in kept.items()
            )
            write_text_whole(self.path, "{\n" + ",\n".join(lines) + "\n}\n")

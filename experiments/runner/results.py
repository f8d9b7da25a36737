"""Options and result files that all experiments share."""

import argparse
import json
import platform
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from experiments.runner.cache import work_folder

RESULTS = Path(__file__).parents[1] / "results"


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="the folder of corpora; default: GLOCAL_DATA, else download")
    parser.add_argument("--quick", action="store_true", help="a smoke run on a few documents")
    parser.add_argument("--out", type=Path, help="the folder for results; default: see the docs")
    return parser


def environment() -> dict[str, Any]:
    import jax

    packages = ("jax", "jaxlib", "flax", "optax", "numpy", "gensim")
    return {
        "device": f"{jax.device_count()} x {jax.devices()[0].device_kind} ({platform.machine()})",
        "versions": {"python": platform.python_version(), **{p: version(p) for p in packages}},
    }


class Results:
    """A JSON file of named runs. A run that is in it is not run again, so a table resumes."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        import jax

        jax.config.update("jax_compilation_cache_dir", str(work_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        folder = arguments.out or (work_folder() / "quick" if arguments.quick else RESULTS)
        self.path = folder / f"{name}.json"

    @property
    def runs(self) -> dict[str, Any]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def once(
        self, name: str, run: Callable[..., dict[str, Any]], *arguments: Any
    ) -> dict[str, Any]:
        if name not in self.runs:
            start = time.monotonic()
            result = json.loads(
                json.dumps(run(*arguments)), parse_float=lambda x: round(float(x), 6)
            )
            seconds = round(time.monotonic() - start)
            self._add(name, result | {"seconds": seconds, **environment()})
            print(f"{name}: done in {seconds} s", file=sys.stderr, flush=True)
        return self.runs[name]

    def _add(self, name: str, result: dict[str, Any]) -> None:
        """Write one run a line, and keep those that other processes have added meanwhile."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(work_folder() / "results.lock"):
            lines = (
                f"{json.dumps(k)}: {json.dumps(v, separators=(',', ':'))}"
                for k, v in (self.runs | {name: result}).items()
            )
            partial = self.path.with_suffix(".partial")
            partial.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            partial.replace(self.path)

"""What the docs' tables share: their register, and the recorded results."""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
TABLES: dict[str, Callable[[], str]] = {}


def register(function: Callable[[], str]) -> Callable[[], str]:
    TABLES[function.__name__] = function
    return function


@functools.cache
def load(name: str, folder: str = "experiments") -> dict[str, Any]:
    return json.loads((ROOT / folder / "results" / f"{name}.json").read_text())


def seeds(file: str, prefix: str) -> list[dict[str, Any]]:
    return [run for name, run in load(file).items() if name.rpartition("/")[0] == prefix]


def spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.1f}" + (
        f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    )

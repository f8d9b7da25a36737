"""What the docs' tables share: their register, and the recorded results."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
TABLES: dict[str, Callable[[], str]] = {}


def register(function: Callable[[], str]) -> Callable[[], str]:
    TABLES[function.__name__] = function
    return function


@functools.cache
def load(name: str, folder: str = "experiments") -> dict[str, Any]:
    return json.loads((ROOT / folder / "results" / f"{name}.json").read_text())


def seeds(file: str, prefix: str) -> list[dict[str, Any]]:
    return [run for name, run in load(file).items() if name.rpartition("/")[0] == prefix]

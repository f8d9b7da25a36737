"""Posts as lists of words: seeded ones, and the file in which the runners find them."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_FILE = "posts.json"


def seeded_posts(count: int, shortest: int = 13, longest: int = 20) -> list[list[str]]:
    random = np.random.default_rng(0)
    lengths = random.integers(shortest, longest + 1, count)
    return [[f"w{rank}" for rank in random.zipf(1.2, length)] for length in lengths]


def write_posts(posts: Iterable[list[str]], folder: Path) -> None:
    folder.mkdir()
    (folder / _FILE).write_text(json.dumps(list(posts)))


def read_posts(folder: Path) -> list[list[str]]:
    return json.loads((folder / _FILE).read_bytes())

"""The table at the end of a run: the user's figures beside ours and the paper's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments.runner.rows import Result, Table

Runs = Mapping[str, Sequence[Result]]  # by row, one for each seed


def spread(values: Sequence[float]) -> str:
    """Give the mean, and the deviation if there are several values."""
    if not len(values):
        return ""
    deviation = f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    return f"{np.mean(values):.1f}{deviation}"


def figures(runs: Sequence[Result], path: Sequence[str]) -> list[float]:
    found: list[Any] = list(runs)
    for step in path:
        found = [part[step] for part in found if step in part]
    return found


def summary(
    table: Table, corpus: str, yours: Runs, ours: Runs, variations: Sequence[str] = ()
) -> str:
    """Lay out one corpus's figures. A column that nobody has is left out."""
    quoted = table.paper.get(corpus, {})
    columns = [["", "", *yours]]
    for number, (heading, path) in enumerate(table.columns.items()):
        sources = {
            "yours": [spread(figures(runs, path)) for runs in yours.values()],
            "ours": [spread(figures(ours[row], path)) for row in yours],
            "paper": [spread(quoted.get(row, ())[number : number + 1]) for row in yours],
        }
        columns += [
            [heading if source == "yours" else "", source, *cells]
            for source, cells in sources.items()
            if any(cells) and any(sources["yours"])
        ]
    widths = [max(map(len, column)) for column in columns]
    lines = ("  ".join(map(str.ljust, line, widths)) for line in zip(*columns, strict=True))
    title = f"{corpus}: {table.about}" if corpus else table.about
    notes = [f"Only yours were run with {' '.join(variations)}"] if variations else []
    return "\n".join(["", title, *map(str.rstrip, lines), *notes])

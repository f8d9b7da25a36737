"""A PDF page as runs of text, and the furniture among them: headers, and numbers of lines."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_MARGIN = 0.12  # of the page's height, at each end, where running headers are sought
_TITLE_SIZE = 18  # points of line height; a running header is smaller


class Run(NamedTuple):
    """Text on one baseline with no wide gap in it."""

    text: str
    left: float
    right: float
    baseline: float  # down from the top of the page
    size: float  # the height of its line
    opens_block: bool = False


class Page(NamedTuple):
    height: float
    runs: list[Run]


def without_headers(pages: list[Page]) -> Iterator[list[Run]]:
    """Drop page numbers, and text that recurs at one place in the margins, its digits aside."""

    def key(run: Run, height: float) -> tuple[str, int] | None:
        foot = run.baseline + 0.2 * run.size
        in_margin = run.size < _TITLE_SIZE and not _MARGIN < foot / height < 1 - _MARGIN
        return (re.sub(r"\d+", "0", run.text), round(foot / 8)) if in_margin else None

    seen = Counter(k for height, runs in pages for k in {key(run, height) for run in runs} if k)
    least = 2 if len(pages) < 8 else 3
    for height, runs in pages:
        yield [r for r in runs if not (k := key(r, height)) or (seen[k] < least and k[0] != "0")]


def _counts_lines(column: list[Run], runs: list[Run]) -> bool:
    """Line numbers rise in even steps, in a strip that the prose keeps clear of."""
    column = sorted(column, key=lambda run: run.baseline)
    steps = Counter(int(b.text) - int(a.text) for a, b in itertools.pairwise(column))
    if max(steps[1], steps[5], steps[10]) < max(2, 0.7 * (len(column) - 1)):
        return False
    left, right = min(run.left for run in column), max(run.right for run in column)
    top, foot = column[0].baseline, column[-1].baseline
    words = [run for run in runs if not run.text.isdecimal()]
    beside = [run for run in words if top - 3 < run.baseline < foot + 3]
    prose = [run for run in beside if len(run.text) > 25]
    ends = {(round(run.baseline), x) for run in column for x in (run.left, run.right)}
    within = [
        run
        for run in words
        if run.left < right
        and run.right > left
        and ends.isdisjoint((round(run.baseline), x) for x in (run.left, run.right))
    ]
    return len(within) <= 0.15 * len(words) and len(prose) >= 0.3 * max(len(column), len(beside))


def line_numbers(numbers: Iterable[Run], runs: list[Run]) -> Iterator[Run]:
    """Pick, of the numbers that stand alone or at a run's end, those that count the lines."""
    columns: list[list[Run]] = []
    edge = float("-inf")
    for number in sorted(numbers, key=lambda run: run.left):
        if number.text.isdecimal():
            if number.left > edge:
                columns.append([])
            columns[-1].append(number)
            edge = max(edge, number.right)
    return (number for column in columns if _counts_lines(column, runs) for number in column)

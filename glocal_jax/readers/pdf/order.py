"""Put the runs of a PDF's pages in reading order, without running headers, and join them."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator

from glocal_jax.readers.pdf.page import Page, Run

_MARGIN = 0.12  # of the page's height, at each end, where running headers are sought
_TITLE_SIZE = 18  # points of line height; a running header is smaller
_PROSE = 35  # characters that a line of running text has at least
_DEEPEST = 12  # of columns within columns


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


def _by_line(runs: list[Run]) -> list[Run]:
    lines: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.baseline):
        if not lines or run.baseline - lines[-1][0].baseline > min(0.3 * run.size, 3):
            lines.append([])
        lines[-1].append(run)
    return [run for line in lines for run in sorted(line, key=lambda run: run.left)]


def _places(runs: list[Run], steps: range) -> list[float]:
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    return [left + (right - left) * step / 100 for step in steps] if right - left > 250 else []


def _gutter(runs: list[Run]) -> float | None:
    """Find an x that few runs cross and that has a fair share of the text on each side."""
    total = sum(len(run.text) for run in runs)
    sides = {
        x: (
            sum([len(run.text) for run in runs if run.right <= x]),
            sum([len(run.text) for run in runs if run.left >= x]),
        )
        for x in _places(runs, range(28, 73))
    }
    places = [x for x in sides if min(sides[x]) > 0.08 * total]
    return max(places, key=lambda x: sum(sides[x]), default=None)


def _width(runs: list[Run]) -> float:
    return max(run.right for run in runs) - min(run.left for run in runs)


def _is_side_column(narrow: list[Run], wide: list[Run], page_width: float) -> bool:
    """Tell a block beside a paragraph from a list's labels, or from a table's first column."""
    words = [run for run in narrow if sum(map(str.isalpha, run.text)) > 3]
    width = statistics.median_high(run.right - run.left for run in wide)
    if len(words) < 3 or width < 0.53 * page_width:
        return False
    stacked = [
        below
        for above, below in itertools.pairwise(words)
        if 0.5 * below.size < below.baseline - above.baseline < 1.8 * max(below.size, wide[-1].size)
    ]
    flowing = [
        below
        for above, below in itertools.pairwise(wide)
        if above.right - above.left > 0.8 * width
        and len(above.text) >= _PROSE
        and below.text[:1].islower()
    ]
    return len(stacked) >= max(2, len(words) / 2) and len(flowing) >= max(2, 0.4 * len(wide))


def _side_by_side(runs: list[Run]) -> tuple[int, list[Run], list[Run]] | None:
    """Find a narrow block beside a paragraph, as keywords stand beside an abstract.

    Give the index of their first run, and the two blocks with the wide one last.
    """
    found, page_width = [], _width(runs)
    # A blank band across the page ends both blocks, as does a run that crosses between them.
    gaps = [
        (i, i)
        for i, (above, below) in enumerate(itertools.pairwise(runs), 1)
        if below.baseline - above.baseline > 2.2 * max(above.size, below.size)
    ]
    for x in _places(runs, range(8, 46, 2)) + _places(runs, range(56, 94, 2)):
        crossing = [(i, i + 1) for i, run in enumerate(runs) if run.left < x < run.right]
        bounds = sorted([(0, 0), *gaps, *crossing, (len(runs), len(runs))])
        for (_, start), (end, _) in itertools.pairwise(bounds):
            band = runs[start:end] if end - start >= 6 else []
            sides = [run for run in band if run.right <= x], [run for run in band if run.left >= x]
            if min(map(len, sides)) >= 3:
                narrow, wide = sorted(sides, key=_width)
                found += [(start, narrow, wide)] * _is_side_column(narrow, wide, page_width)
    return max(found, key=lambda band: len(band[1]) + len(band[2]), default=None)


def _block(runs: list[Run], depth: int) -> list[Run]:
    ordered = list(reading_order(runs, depth))
    return [run._replace(opens_block=True) for run in ordered[:1]] + ordered[1:]


def reading_order(runs: list[Run], depth: int = 0) -> Iterator[Run]:
    """Read down the left column and then the right, between the runs that span both."""
    runs, depth = _by_line(runs), depth + 1
    if len(runs) <= 3 or depth > _DEEPEST:
        yield from runs
    elif beside := _side_by_side(runs):
        start, narrow, wide = beside
        yield from reading_order(runs[:start], depth)
        for part in (narrow, wide, runs[start + len(narrow) + len(wide) :]):
            yield from _block(part, depth)
    elif (gutter := _gutter(runs)) is None:
        yield from runs
    else:
        for spans, group in itertools.groupby(runs, lambda run: run.left < gutter < run.right):
            band = list(group)
            if spans:
                yield from band
            else:
                yield from reading_order([run for run in band if run.left < gutter], depth)
                yield from reading_order([run for run in band if run.left >= gutter], depth)


def _usual_drop(runs: list[Run]) -> float:
    """Give the distance between the lines of a paragraph, which a manuscript doubles."""
    drops = [
        below.baseline - above.baseline
        for above, below in itertools.pairwise(runs)
        if len(above.text) >= _PROSE and below.baseline - above.baseline > 0.5 * below.size
    ]
    return statistics.median_low(drops or [0.0])


def joined(pages: list[list[Run]]) -> Iterator[str]:
    """Yield the text of each run, with a space, a line end or a blank line between runs."""
    previous = None
    for runs in pages:
        usual = _usual_drop(runs)
        for run in runs:
            if previous:
                yield _between(previous, run, usual)
            yield run.text
            previous = run


def _between(above: Run, run: Run, usual_drop: float) -> str:
    drop = run.baseline - above.baseline
    if abs(drop) < 0.5 * run.size and not run.opens_block:
        return " "
    is_full = len(above.text) >= _PROSE and above.right > run.right - 0.2 * (run.right - run.left)
    runs_on = drop < min(1.15 * usual_drop, 4 * run.size) and (is_full or run.text[:1].islower())
    resized = abs(run.size - above.size) > 0.2 * run.size and not (
        is_full and run.text[:1].islower()
    )
    apart = ((drop > 1.7 * run.size and not runs_on) or resized) and not above.text.endswith("-")
    return "\n\n" if apart or run.opens_block else "\n"

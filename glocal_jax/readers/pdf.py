"""A PDF's text in reading order, without running headers."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from glocal_jax.errors import InputError
from glocal_jax.readers.limits import check_length

_MARGIN = 0.12  # of the page's height, at each end, where running headers are sought
_TITLE_SIZE = 18  # points of line height; a running header is smaller
_LEAST_A_PAGE = 20  # characters, on average
_LINE_END_HYPHENS = "\x02\ufffe"  # as PDFium marks them


class _Run(NamedTuple):
    """Text on one baseline with no wide gap in it. Coordinates grow rightwards and downwards."""

    text: str
    left: float
    right: float
    bottom: float
    size: float


def _runs(page: Any) -> Iterator[_Run]:
    import pypdfium2.raw as pdfium

    textpage, top = page.get_textpage(), page.get_bbox()[3]
    count = textpage.count_chars()
    angles = [round(pdfium.FPDFText_GetCharAngle(textpage, i) / 1.5708) % 4 for i in range(count)]
    upright = max(set(angles), key=angles.count, default=0)
    if upright:  # a page set sideways is taken in the order it was written
        lines = textpage.get_text_range().splitlines()
        yield from (_Run(line, 0, 1, top / 2 + n, 1) for n, line in enumerate(lines) if line)
        return
    run, space = None, ""
    for i in range(count):
        character = chr(min(pdfium.FPDFText_GetUnicode(textpage, i), 0x10FFFF))
        if character.isspace() or angles[i]:  # sideways text is a stamp or an axis label
            space = " "
            continue
        character = "-" if character in _LINE_END_HYPHENS else character
        left, bottom, right, head = textpage.get_charbox(i, loose=True)
        size, bottom = max(head - bottom, 1.0), top - bottom
        if (
            run
            and abs(bottom - run.bottom) < 0.7 * run.size
            and -run.size < left - run.right < run.size
        ):
            run = run._replace(text=run.text + space + character, right=right)
        else:
            yield from [run] if run else []
            run = _Run(character, left, right, bottom, size)
        space = ""
    yield from [run] if run else []


def _gutter(runs: list[_Run]) -> float | None:
    """Find an x that few runs cross and that has a fair share of the text on each side."""
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    total = sum(len(run.text) for run in runs)

    def sides(x: float) -> tuple[int, int]:
        return sum(len(r.text) for r in runs if r.right <= x), sum(
            len(r.text) for r in runs if r.left >= x
        )

    places = [left + (right - left) * step / 100 for step in range(28, 73)]
    places = [x for x in places if min(sides(x)) > 0.08 * total]
    return max(places, key=lambda x: sum(sides(x)), default=None) if right - left > 250 else None


def _reading_order(runs: list[_Run]) -> Iterator[_Run]:
    """Read down the left column and then the right, between the runs that span both."""
    runs = sorted(runs, key=lambda run: (round(run.bottom / 3), run.left))
    gutter = _gutter(runs) if len(runs) > 3 else None
    if gutter is None:
        yield from runs
        return
    columns: tuple[list[_Run], list[_Run]] = ([], [])
    for run in [*runs, None]:
        if run and not run.left < gutter < run.right:
            columns[run.left >= gutter].append(run)
            continue
        for column in columns:
            yield from _reading_order(column)
            column.clear()
        yield from [run] if run else []


def _without_headers(pages: list[tuple[float, list[_Run]]]) -> Iterator[list[_Run]]:
    """Drop page numbers, and text that recurs at one place in the margins, its digits aside."""

    def key(run: _Run, height: float) -> tuple[str, int] | None:
        in_margin = run.size < _TITLE_SIZE and not _MARGIN < run.bottom / height < 1 - _MARGIN
        return (re.sub(r"\d+", "0", run.text), round(run.bottom / 8)) if in_margin else None

    seen = Counter(k for height, runs in pages for k in {key(run, height) for run in runs} if k)
    least = 2 if len(pages) < 8 else 3
    for height, runs in pages:
        yield [r for r in runs if not (k := key(r, height)) or (seen[k] < least and k[0] != "0")]


def _join(runs: Iterator[_Run]) -> Iterator[str]:
    previous = None
    for run in runs:
        if previous:
            drop, resized = (
                run.bottom - previous.bottom,
                abs(run.size - previous.size) > 0.2 * run.size,
            )
            if abs(drop) < 0.5 * run.size:
                yield " "
            else:
                apart = (drop > 1.7 * run.size or resized) and not previous.text.endswith("-")
                yield "\n\n" if apart else "\n"
        yield run.text
        previous = run


def pdf_text(data: bytes, name: str) -> str:
    """Extract the text. A word broken across lines keeps its hyphen, which the tokeniser mends."""
    import pypdfium2

    pages, length = [], 0
    try:
        with pypdfium2.PdfDocument(data) as document:
            for page in document:
                pages.append((max(page.get_bbox()[3] - page.get_bbox()[1], 1), list(_runs(page))))
                page.close()
                length += sum(len(run.text) for run in pages[-1][1])
                check_length(length, name)
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise InputError(
            f"{name}: the PDF is {'locked with a password' if locked else 'damaged'}"
        ) from error
    text = "".join(_join(run for runs in _without_headers(pages) for run in _reading_order(runs)))
    # A scan often has a cover page, or a stamp on each page, that is real text.
    if not any(map(str.isalpha, text)) or (
        len(pages) > 3 and len(text) < _LEAST_A_PAGE * len(pages)
    ):
        raise InputError(f"{name}: the PDF has little or no text; if it is scanned, run OCR on it")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") + "\n"

"""Split CSV lines into cells.

The csv module refuses a cell over 131,072 characters, which many papers are, unless its limit is
raised for the whole process.
"""

import functools
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from glocal_jax.readers.limits import MAX_CHARACTERS

_QUOTED = re.compile(r'[^"]*+(?:""[^"]*+)*+')  # up to the closing quote or the line's end


class TableRow(NamedTuple):
    number: int  # of its first line
    cells: list[str]
    n_line: int
    n_character: int


@functools.cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Give the start of a cell, whole unless it is quoted, and the end of a quoted one."""
    mark = re.escape(delimiter)
    start = re.compile(rf' *+(?:"|([^{mark}\r\n]*+)({mark})?)')
    end = re.compile(rf'" *+(?:({mark})|\s*\Z)')
    return start, end


def _cells(line: str, delimiter: str, more: Callable[[], str]) -> list[str] | None:
    """Split a row, with `more` lines if a cell is still open. Give None if a quote is amiss."""
    start, end = _patterns(delimiter)
    cells, at = [], 0
    while found := start.match(line, at):
        if found[1] is not None:
            cells.append(found[1])
        else:
            pieces, at = [], found.end()
            while (inside := _QUOTED.match(line, at)) and inside.end() == len(line):
                pieces.append(inside[0])
                line, at = more(), 0
                if not line:
                    return None
            if not inside or not (found := end.match(line, inside.end())):
                return None
            cells.append("".join([*pieces, inside[0]]).replace('""', '"'))
        if not found[found.re.groups]:
            break
        at = found.end()
    return cells


def _as_written(line: str, delimiter: str, width: int) -> list[str]:
    """Split a line whose quotes are amiss. Some vendors fail to double those within a cell."""
    if len(literal := line.split(delimiter)) == width:
        return literal
    mark = re.escape(delimiter)
    cell = re.compile(rf'{mark}(?:"(.*?)"(?={mark}|$)|([^{mark}]*))')
    found = list(itertools.islice(cell.finditer(delimiter + line), width + 1))
    cells = [c[1].replace('""', '"') if c[1] else c[2] or "" for c in found]
    return cells if len(cells) == width else literal


def split_rows(lines: Iterable[str], delimiter: str, width: int = 0) -> Iterator[TableRow]:
    """Read rows as RFC 4180 has them, but a quote that opens no proper cell is just text.

    Tab-separated files are often written without quoting, so there, lines that each have `width`
    cells are rows even if quotes enclose them.
    """
    lines = iter(lines)
    number, size = 1, 0
    again: deque[str] = deque()  # lines that were read for a quote which never closed
    raw: list[str] = []  # the lines of the current row

    def next_line() -> str:
        nonlocal size
        if line := again.popleft() if again else next(lines, ""):
            raw.append(line)
            size += len(line)
        return line

    def continuation() -> str:
        """A quote that is open for long, or into lines where one failed, will never close."""
        return "" if again or size > MAX_CHARACTERS else next_line()

    def are_rows() -> bool:
        full = (line.count("\t") == width - 1 > 0 and line[0].isalnum() for line in raw)
        return delimiter == "\t" and len(raw) > 1 and all(full) and '""' not in "".join(raw)

    while first := next_line():
        cells = _cells(first, delimiter, continuation)
        if cells is None or are_rows():
            again.extendleft(reversed(raw[1:]))
            del raw[1:]
            cells, size = _as_written(first.rstrip("\r\n"), delimiter, width), len(first)
        yield TableRow(number, cells, len(raw), size)
        number, size = number + len(raw), 0
        raw.clear()


def split_line(line: str, delimiter: str) -> list[str]:
    """Split a row that is known to be one line."""
    return _cells(line, delimiter, str) or line.rstrip("\r\n").split(delimiter)

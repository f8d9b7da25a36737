"""Read CSV and TSV.

The csv module refuses a cell over 131,072 characters, which many papers are, unless its limit is
raised for the whole process. So the lines are split into cells here.
"""

import functools
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.limits import MAX_CHARACTERS
from glocal_jax.readers.source import Source
from glocal_jax.readers.tables.table import (
    HEADER_ROWS,
    Table,
    TableRow,
    is_full,
    is_header,
    no_header,
)

_QUOTED = re.compile(r'[^"]*+(?:""[^"]*+)*+')  # up to the closing quote or the line's end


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


def _as_written(line: str, delimiter: str, width: int) -> list[str] | None:
    """Split a line whose quotes are amiss. Some vendors fail to double those within a cell.

    Give None if it has cells that are properly quoted, and still does not fit the header.
    """
    literal, mark = line.split(delimiter), re.escape(delimiter)
    cell = re.compile(rf'{mark}(?:"(.*?)"(?={mark}|$)|([^{mark}]*))')
    found = list(itertools.islice(cell.finditer(delimiter + line), width + 1))
    cells = [c[1].replace('""', '"') if c[1] else c[2] or "" for c in found]
    uses_quoting = delimiter != "\t" and any(delimiter in cell for cell in cells)
    if len(cells) == width and (uses_quoting or len(literal) != width):
        return cells
    return None if uses_quoting and width else literal


def split_rows(lines: Iterable[str], delimiter: str, width: int = 0) -> Iterator[TableRow]:
    """Read rows as RFC 4180 has them, but a quote that opens no proper cell is just text.

    Tab-separated files are often written without quoting, so there, lines that look like rows
    of `width` cells are rows even if quotes enclose them.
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
        """Give the next line of a quoted cell, or "" if its quote will never close."""
        return "" if again or size > MAX_CHARACTERS else next_line()

    def are_rows(cells: list[str]) -> bool:
        """Say whether a quote that seems to hold tabs is only the text of rows without quoting."""
        if delimiter != "\t" or width < 2 or '""' in "".join(raw):
            return False
        if len(raw) == 1:
            return len(cells) < width == raw[0].count("\t") + 1
        filled = [line for line in raw if line.strip()]
        is_indented = all(line[0].isspace() for line in filled[1:]) and not raw[0][0].isspace()
        n_tabbed = sum(0 < line.count("\t") < width for line in filled)
        holds_tabs = any("\t" in cell for cell in cells) and not is_indented
        return n_tabbed > 0.8 * len(filled) and (holds_tabs or len(cells) > width)

    while first := next_line():
        cells = _cells(first, delimiter, continuation)
        if cells is None or are_rows(cells):
            again.extendleft(reversed(raw[1:]))
            del raw[1:]
            cells, size = _as_written(first.rstrip("\r\n"), delimiter, width), len(first)
        if cells is None:
            yield TableRow(number, [], 1, size, {width: "a quote that is never closed"})
        else:
            yield TableRow(number, cells, len(raw), size)
        number, size = number + len(raw), 0
        raw.clear()


def split_line(line: str, delimiter: str) -> list[str]:
    """Split a row that is known to be one line."""
    return _cells(line, delimiter, str) or line.rstrip("\r\n").split(delimiter)


def _header(top: list[str], source: Source) -> tuple[TableRow, str]:
    """Find the first row that names the text, and the delimiter that splits it most finely."""
    delimiters = "\t,;|" if ".tsv" in source.path else ",;\t|"
    splits = [(row, delimiter) for delimiter in delimiters for row in split_rows(top, delimiter)]
    splits.sort(key=lambda split: (split[0].number, -len(split[0].cells)))
    for _, group in itertools.groupby(splits, lambda split: split[0].number):
        of_one_line = list(group)
        for row, delimiter in of_one_line:
            if is_header(row.cells, source.how):
                return row, delimiter
        if any(is_full(row.cells) for row, _ in of_one_line):
            break
    first_line = next(filter(None, map(str.strip, top)), "")
    raise no_header(source.path, first_line, source.how)


def read(source: Source) -> Iterator[Document | InputError]:
    """Yield a document or an error for each row. The delimiter is that of the header."""
    lines = source.lines()
    top = list(itertools.islice(lines, HEADER_ROWS))
    header, delimiter = _header(top, source)
    n_above = header.number + header.n_line - 1
    rows = split_rows(itertools.chain(top[n_above:], lines), delimiter, len(header.cells))
    numbered = (row._replace(number=n_above + row.number) for row in rows)
    above = split_rows(top[: header.number - 1], delimiter)
    return Table(header, source.how, source.path, "line").documents(above, numbered)

"""Excel's and LibreOffice's workbooks: a document for each row of each visible sheet."""

import datetime
import io
import itertools
import re
from collections.abc import Iterator

import python_calamine as calamine

from glocal_jax.errors import InputError, Note
from glocal_jax.readers import limits
from glocal_jax.readers.documents import Document
from glocal_jax.readers.office.zipped import opened_zip, unpacked_part
from glocal_jax.readers.source import Source
from glocal_jax.readers.tables.table import (
    HEADER_ROWS,
    Table,
    TableRow,
    is_full,
    is_header,
    no_header,
)

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*+(?<!/)>')


def _check_span(sheet: bytes, path: str) -> None:
    """calamine makes room for every cell up to the farthest, and aborts if there is none."""
    n_row, columns = 0, set()
    for cell in _FILLED_CELL.finditer(sheet):
        n_row = max(n_row, int(cell[2]))
        columns.add(cell[1])
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    n_column = sum(26**place * (letter - 64) for place, letter in enumerate(reversed(last)))
    if n_row * n_column > limits.MAX_CELLS:
        raise InputError(
            f"{path}: a sheet reaches to {last.decode()}{n_row}, over the limit of "
            f"{limits.MAX_CELLS:,} cells; clear any stray cell, or save it as CSV"
        )


def _check_sizes(data: bytes, path: str) -> None:
    limit = limits.MAX_ARCHIVE_BYTES
    with opened_zip(data, path, "a workbook") as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        limits.check_size(sum(part.file_size for part in parts), limit, path, unpacked=True)
        for part in parts:
            if "worksheets/" in part.filename:
                _check_span(unpacked_part(archive, part.filename, path, limit), path)


def _as_shown(cell: object) -> str:
    """A workbook keeps every number as a float, even a year or an id."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell)


def _sheets(source: Source) -> dict[str, list[list]]:
    """Give the cells of each visible sheet that has any."""
    data = source.data(limits.MAX_ARCHIVE_BYTES)
    if data.startswith(b"PK"):
        _check_sizes(data, source.path)
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheets = {
                sheet.name: workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                for sheet in workbook.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            }
    except calamine.CalamineError as error:
        raise InputError(
            f"{source.path}: not a workbook, or one that is damaged or locked with a password"
        ) from error
    return {name: cells for name, cells in sheets.items() if cells}


def _rows(cells: list[list]) -> Iterator[TableRow]:
    for number, values in enumerate(cells, 1):
        texts = list(map(_as_shown, values))
        yield TableRow(number, texts, 1, sum(map(len, texts)))


def _header(cells: list[list], source: Source) -> TableRow | None:
    for row in itertools.islice(_rows(cells), HEADER_ROWS):
        if is_header(row.cells, source.how):
            return row
        if is_full(row.cells):
            break
    return None


def read(source: Source) -> Iterator[Document | InputError]:
    sheets = _sheets(source)
    headers = {name: _header(cells, source) for name, cells in sheets.items()}
    n_table = sum(header is not None for header in headers.values())
    if n_table == 0:
        rows = (row.cells for cells in sheets.values() for row in _rows(cells))
        raise no_header(source.path, ",".join(next(filter(any, rows), [])), source.how)
    for sheet, header in headers.items():
        if header is None:
            yield Note(f"{source.path}: the sheet {sheet!r} has no column of text, and is left out")
            continue
        name = f"{source.path}:{sheet}" if n_table > 1 else source.path
        below = itertools.islice(_rows(sheets[sheet]), header.number, None)
        yield from Table(header, source.how, name, "row").documents(below)

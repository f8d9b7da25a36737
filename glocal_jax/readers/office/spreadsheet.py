"""Read a workbook of Excel or LibreOffice: a document for each row of each visible sheet.

calamine gives the cells' values. It gives a cell with an error or with an uncomputed formula as
an empty one, and it makes room for every cell up to the farthest. So the XML of an .xlsx or .ods
file is first surveyed for such cells. The binary .xls and .xlsb are not, so of those, each row with
no text is reported.
"""

import datetime
import functools
import io
import itertools
import posixpath
import string
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import python_calamine as calamine

from glocal_jax.errors import InputError, Note
from glocal_jax.readers import limits
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import field_key
from glocal_jax.readers.markup.html import tables_in
from glocal_jax.readers.markup.xml import Element, attribute, parse_xml, stream_elements
from glocal_jax.readers.office.zipped import opened_zip
from glocal_jax.readers.records import text_fields
from glocal_jax.readers.source import Source
from glocal_jax.readers.tables.table import (
    HEADER_ROWS,
    Table,
    TableRow,
    is_full,
    is_header,
    no_header,
)

_LARGEST_EXACT = 2**53  # of the whole numbers that a float holds
_UNCOMPUTED = "a formula that was never computed; open and save the file in a spreadsheet program"
_ROUNDED = "a number so long that workbooks round it; store such numbers as text"
_OUT_OF_RANGE = "a date or a duration that is out of range"

_Faults = dict[int, dict[int, str]]  # by row and column, both from 0


class _Cell(NamedTuple):
    """A cell that is not empty. Where an .ods file repeats one, this is the last of them."""

    sheet: str
    row: int
    column: int
    fault: str
    n_row: int = 1
    n_column: int = 1


@functools.lru_cache(maxsize=1024)
def _column_at(name: str) -> int:
    """Give the number of a column such as "AB", from 0."""
    letters = name.upper().encode()
    return sum(26**place * (letter - 64) for place, letter in enumerate(reversed(letters))) - 1


def _column_name(column: int) -> str:
    return (_column_name(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)


def _xlsx_fault(cell: Element, is_stale: bool) -> str:
    """Say why a formula or an error has no value. With `is_stale`, 0 stands for any result."""
    if cell.get("t") == "e":
        return f"the error {cell.findtext('{*}v')}"
    value = cell.findtext("{*}v")
    is_uncomputed = (is_stale and value == "0") or (not value and cell.get("t") != "str")
    return _UNCOMPUTED if is_uncomputed else ""


def _xlsx_cells(archive: zipfile.ZipFile, path: str) -> Iterator[_Cell]:
    """Yield the formulas, the errors, and each cell that lies lower or farther right than any."""
    book = parse_xml(archive.read("xl/workbook.xml"), path)
    links = parse_xml(archive.read("xl/_rels/workbook.xml.rels"), path)
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    is_stale = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in book)
    for sheet in book.iterfind("{*}sheets/*"):
        part = posixpath.normpath(posixpath.join("/xl", targets.get(attribute(sheet, "id"), "")))
        if sheet.get("state", "visible") != "visible" or part[1:] not in archive.namelist():
            continue
        number, last_row, last_column = 0, 0, 0
        for row in stream_elements(archive.open(part[1:]), "row", path):
            number, column = int(row.get("r", number + 1)), -1
            formulas = {formula.getparent() for formula in row.iter("{*}f")}
            for cell in row:
                place = cell.get("r")
                column = _column_at(place.rstrip(string.digits)) if place else column + 1
                may_fail = cell in formulas or cell.get("t") == "e"
                if (may_fail or number > last_row or column > last_column) and len(cell):
                    last_row, last_column = max(last_row, number), max(last_column, column)
                    fault = _xlsx_fault(cell, is_stale) if may_fail else ""
                    yield _Cell(sheet.get("name"), number - 1, column, fault)


def _ods_fault(cell: Element) -> str:
    if any(key.endswith("}value-type") and value == "error" for key, value in cell.items()):
        return f"the error {''.join(cell.itertext()).strip()}"
    return _UNCOMPUTED if attribute(cell, "formula") and not len(cell) else ""


def _ods_cells(archive: zipfile.ZipFile, path: str) -> Iterator[_Cell]:
    last_rows: defaultdict[str, int] = defaultdict(lambda: -1)
    for row in stream_elements(archive.open("content.xml"), "table-row", path):
        sheet = attribute(next(row.iterancestors("{*}table"), row), "name")
        n_row, column = int(attribute(row, "number-rows-repeated") or 1), -1
        last_rows[sheet] += n_row
        for cell in row:
            n_column = int(attribute(cell, "number-columns-repeated") or 1)
            column += n_column
            if len(cell) or attribute(cell, "value-type") or attribute(cell, "formula"):
                yield _Cell(sheet, last_rows[sheet], column, _ods_fault(cell), n_row, n_column)


def _faults_of(cells: Iterable[_Cell], path: str) -> dict[str, _Faults]:
    """Gather each sheet's faults, and refuse a sheet that reaches too far."""
    faults: dict[str, _Faults] = {}
    for sheet, own in itertools.groupby(cells, lambda cell: cell.sheet):
        rows = faults[sheet] = defaultdict(dict)
        last_row = last_column = 0
        for cell in own:
            last_row, last_column = max(last_row, cell.row), max(last_column, cell.column)
            if (last_row + 1) * (last_column + 1) > limits.MAX_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches to {_column_name(last_column)}{last_row + 1}, over "
                    f"the limit of {limits.MAX_CELLS:,} cells; clear any stray cell, or save as CSV"
                )
            if cell.fault:
                for up, left in itertools.product(range(cell.n_row), range(cell.n_column)):
                    rows[cell.row - up][cell.column - left] = cell.fault
    return faults


def _surveyed(data: bytes, path: str) -> dict[str, _Faults] | None:
    """Check a zipped workbook's sizes, and find the cells that hold no value, if it is XML."""
    with opened_zip(data, path, "a workbook") as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        size = sum(part.file_size for part in parts)
        limits.check_size(size, limits.MAX_ARCHIVE_BYTES, path, unpacked=True)
        if "content.xml" in archive.namelist():
            return _faults_of(_ods_cells(archive, path), path)
        if "xl/workbook.xml" in archive.namelist():
            return _faults_of(_xlsx_cells(archive, path), path)
        return None


def _is_rounded(value: object) -> bool:
    return isinstance(value, float) and abs(value) >= _LARGEST_EXACT


def _as_shown(value: object) -> str:
    """Spell a cell's value. A workbook keeps every number as a float, even a year or an id."""
    if isinstance(value, float) and value.is_integer() and not _is_rounded(value):
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def _row(number: int, values: list, faults: dict[int, str]) -> TableRow:
    texts = list(map(_as_shown, values))
    rounded = {at: _ROUNDED for at, value in enumerate(values) if _is_rounded(value)}
    return TableRow(number, texts, 1, sum(map(len, texts)), rounded | faults)


def _rows(sheet: calamine.CalamineSheet, faults: _Faults) -> Iterator[TableRow]:
    """Yield the rows that hold anything, and the last, which may hold errors alone."""
    n_row = sheet.end[0] + 1 if sheet.end else 0
    rows = sheet.iter_rows() if n_row else iter([])
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    for at in range(max(n_row, max(faults, default=-1) + 1)):
        own = faults.get(at, {})
        try:
            values = next(rows, [])
        except BaseException as error:  # a panic of calamine's is no Exception, and has no class
            if type(error).__name__ not in ("OverflowError", "PanicException"):
                raise
            values, own = [], {limits.MAX_CELLS: _OUT_OF_RANGE}  # in a column that is not known
        if own or values.count("") < len(values) or at == n_row - 1:
            yield _row(at + 1, margin + values, own)


def _sheets(source: Source) -> tuple[dict[str, list[TableRow]], bool]:
    """Give the rows of each visible sheet, and whether errors in them look like empty cells.

    Of a page that poses as a workbook, each table is a sheet.
    """
    if source.opening().lstrip().startswith("<"):
        if not (tables := tables_in(source.markup(), source.path)):
            raise InputError(f"{source.path}: not a workbook, but a page or XML with no table")
        return {
            f"table {n}": [_row(number, cells, {}) for number, cells in enumerate(table, 1)]
            for n, table in enumerate(tables, 1)
        }, False
    data = source.data(limits.MAX_ARCHIVE_BYTES)
    faults = _surveyed(data, source.path) if data.startswith(b"PK") else None
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            rows = {}
            for name in names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                rows[name] = list(_rows(sheet, (faults or {}).get(name, {})))
            return rows, faults is None
    except calamine.CalamineError as error:
        raise InputError(
            f"{source.path}: not a workbook, or one that is damaged or locked with a password"
        ) from error


def _header_at(rows: list[TableRow], source: Source) -> int | None:
    for at, row in enumerate(rows[:HEADER_ROWS]):
        if is_header(row.cells, source.how):
            return at
        if is_full(row.cells):
            break
    return None


def _without_text(rows: list[TableRow], column: str | None) -> list[int]:
    """Give the numbers of the rows that have no text. The first of `rows` is the header."""
    names = text_fields(rows[0].cells, column)
    of_text = [at for at, name in enumerate(rows[0].cells) if field_key(name) in names]
    filled = {row.number for row in rows if row.faults or any(row.cells[at] for at in of_text)}
    return [number for number in range(rows[0].number, rows[-1].number + 1) if number not in filled]


def read(source: Source) -> Iterator[Document | InputError]:
    """Yield a document or an error for each row, and a note for a sheet with no column of text."""
    sheets, hides_errors = _sheets(source)
    sheets = {name: rows for name, rows in sheets.items() if rows}
    headers = {name: _header_at(rows, source) for name, rows in sheets.items()}
    n_table = sum(at is not None for at in headers.values())
    if n_table == 0:
        cells = (row.cells for rows in sheets.values() for row in rows)
        raise no_header(source.path, ",".join(next(filter(any, cells), [])), source.how)
    for sheet, at in headers.items():
        if at is None:
            yield Note(f"{source.path}: the sheet {sheet!r} has no column of text, and is left out")
            continue
        name, rows = f"{source.path}:{sheet}" if n_table > 1 else source.path, sheets[sheet]
        if hides_errors and (numbers := _without_text(rows[at:], source.how.text_column)):
            listed = ", ".join(map(str, numbers[:10])) + f" ({len(numbers):,} in all)"
            yield Note(f"{name}: the text is empty or an error, such as #N/A, in rows {listed}")
        yield from Table(rows[at], source.how, name, "row").documents(rows[:at], rows[at + 1 :])

"""Files with one document a record: JSON Lines, CSV and TSV, and plain lines."""

import ast
import contextlib
import csv
import itertools
import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.limits import MAX_CHARACTERS

_DELIMITERS = ",;\t|"
_CELL_LINES = 200_000  # a quote that is open for longer was never meant to close
_TITLE_ROWS = 20  # the header is sought this far down


def plain_lines(lines: Iterable[str], path: str) -> Iterator[Document]:
    """Make each line a document. Blank ones are kept, so that output lines up with input."""
    return (Document(f"{path}:{n}", line.rstrip("\r\n")) for n, line in enumerate(lines, 1))


def _listed(cell: str) -> Any:
    """Read phrases separated by ";", or a list as pandas writes it."""
    if cell.lstrip().startswith("["):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell.strip())
    return cell.split(";")


def _document(record: Mapping[str, Any], column: str, default_id: str) -> Document:
    if not isinstance(record.get(column), str):
        raise ValueError(f'expected a string under "{column}"')
    id_ = default_id if record.get("id") in (None, "") else record["id"]
    if not isinstance(id_, str | int):
        raise ValueError('"id" must be a string or a whole number')
    phrases = record.get("keyphrases")
    phrases = _listed(phrases) if isinstance(phrases, str) else phrases
    is_list = isinstance(phrases, list) and all(isinstance(phrase, str) for phrase in phrases)
    return Document(id_, record[column], phrases=tuple(phrases or ()) if is_list else None)


def _parse_json(line: str) -> Mapping[str, Any]:
    try:
        record = json.loads(line.lstrip("\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error.msg} (column {error.colno})") from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error
    if not isinstance(record, dict):
        raise ValueError("expected one JSON object on each line")
    return record


def json_lines(lines: Iterable[str], path: str, column: str) -> Iterator[Document | InputError]:
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t\r\n\x1a"):
            continue
        if number == 1 and (line.strip() == "{" or line.lstrip().startswith("[")):
            raise InputError(f"{path}: one JSON value, where JSON Lines has an object on each line")
        try:
            yield _document(_parse_json(line), column, f"{path}:{number}")
        except ValueError as error:
            yield InputError(f"{path}, line {number}: {error}")


def _names(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [" ".join(cell.split()).lower() for cell in cells]


def table_rows(lines: Iterable[str], path: str, column: str) -> Iterator[Document | InputError]:
    """Read the column of that name, in any case. The header shows the delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    lines, wanted, first = iter(lines), " ".join(column.split()).lower(), ""
    for above, line in enumerate(itertools.islice(lines, _TITLE_ROWS), 1):
        first = first or line.strip()
        if found := [d for d in _DELIMITERS if wanted in _names(line, d)]:
            delimiter = max(found, key=lambda d: (line.count(d), d == "\t" and ".tsv" in path))
            yield from _rows(lines, _names(line, delimiter), delimiter, wanted, path, above)
            return
        if any(len(cells := _names(line, d)) > 2 and all(cells) for d in _DELIMITERS):
            break  # a full row is the header, not a title, and a later "text" is only a value
    if not first:
        raise InputError(f"{path}: the table is empty")
    raise InputError(
        f'{path}: no column "{column}" in {first[:100]!r}; name one with --text-column'
    )


def _cells(
    lines: Iterator[str], delimiter: str, width: int, above: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells. A quote that opens no proper cell is just text."""
    again: deque[str] = deque()
    raw: list[str] = []  # the lines of the current row

    def source() -> Iterator[str]:
        while len(raw) < _CELL_LINES and (line := again.popleft() if again else next(lines, "")):
            raw.append(line)
            yield line

    def are_rows() -> bool:
        """Tab-separated files are often written without quoting, so full rows are rows."""
        full = (line.count("\t") == width - 1 > 0 and line[0].isalnum() for line in raw)
        return delimiter == "\t" and len(raw) > 1 and all(full) and '""' not in "".join(raw)

    while True:
        raw.clear()
        reader = csv.reader(source(), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader, None)
            literal = are_rows()
        except csv.Error:
            literal = True
        if literal:
            again.extendleft(reversed(raw[1:]))
            del raw[1:]
            cells = raw[0].rstrip("\r\n").split(delimiter)
        if cells is None:
            return
        yield above + 1, cells
        above += len(raw)


def _rows(
    lines: Iterator[str], names: list[str], delimiter: str, column: str, path: str, above: int
) -> Iterator[Document | InputError]:
    if names.count(column) > 1:
        raise InputError(f'{path}, line {above}: two columns are named "{column}"')
    for number, cells in _cells(lines, delimiter, len(names), above):
        if (
            not any(cell.strip(" \x1a") for cell in cells)
            or [c.strip().lower() for c in cells] == names
        ):
            continue
        if any(cells[len(names) :]) or len(cells) <= names.index(column):
            yield InputError(
                f"{path}, line {number}: {len(cells)} fields under a header of {len(names)}"
            )
        else:
            record = dict(zip(names, cells, strict=False))
            yield _document(
                record | {"id": record.get("id", "").strip()}, column, f"{path}:{number}"
            )

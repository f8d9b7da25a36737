"""Files with one document a record: JSON Lines, CSV and TSV, and plain lines."""

import csv
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from glocal_jax.errors import InputError
from glocal_jax.text.documents import Document
from glocal_jax.text.limits import MAX_CHARACTERS

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20  # the header is sought this far down


def plain_lines(lines: Iterable[str], path: str) -> Iterator[Document]:
    """Make each line a document. Blank ones are kept, so that output lines up with input."""
    return (Document(f"{path}:{n}", line.rstrip("\r\n")) for n, line in enumerate(lines, 1))


def _document(record: Mapping[str, Any], column: str, default_id: str) -> Document:
    if not isinstance(record.get(column), str):
        raise ValueError(f'expected a string under "{column}"')
    id_ = default_id if record.get("id") in (None, "") else record["id"]
    if not isinstance(id_, str | int):
        raise ValueError('"id" must be a string or a whole number')
    phrases = record.get("keyphrases")
    phrases = phrases.split(";") if isinstance(phrases, str) else phrases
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
    raise InputError(
        f'{path}: no column "{column}" in {first[:100]!r}; name one with --text-column'
    )


def _rows(
    lines: Iterator[str], names: list[str], delimiter: str, column: str, path: str, above: int
) -> Iterator[Document | InputError]:
    if names.count(column) > 1:
        raise InputError(f'{path}, line {above}: two columns are named "{column}"')
    raw: list[str] = []  # the lines of the current row

    def remembered() -> Iterator[str]:
        for line in lines:
            raw.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = above + reader.line_num + 1
        raw.clear()
        try:
            cells = next(reader, None)
        except csv.Error:
            if len(raw) > 1:
                yield InputError(
                    f"{path}, lines {number} to {number + len(raw) - 1}: unbalanced quotes"
                )
                continue
            cells = raw[0].rstrip("\r\n").split(delimiter)  # quotes that are part of the text
        if cells is None:
            return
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

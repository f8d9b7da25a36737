"""JSON Lines, or one JSON list of records."""

import io
import json
import re
from collections.abc import Iterable, Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import field_key
from glocal_jax.readers.records import exported_record, is_export, own_record
from glocal_jax.readers.source import Reading, Source

_OPENS_A_VALUE = re.compile(
    r"""(?:(?://|```)[^\r\n]*+)?  # a comment above a list is one error, not one for each line
    \s*(?: \{(?:[^\r\n]*[\[{,])?[ \t]*[\r\n] | \[\s*[{"\]] )""",
    re.VERBOSE,
)
_OBJECT_ON_A_LINE = re.compile(r"[\r\n]\{[^\r\n]*\}[ \t]*(?:[\r\n]+\{|\s*\Z)")
# The keys under which web services put their list of records.
_LISTS = (
    "results",
    "data",
    "items",
    "records",
    "documents",
    "docs",
    "papers",
    "articles",
    "message",
)


def parse_json(text: str) -> object:
    """Raise any fault as a ValueError that says where it is. NaN is read as no value."""
    try:
        return json.loads(text.strip("\ufeff\x1a"), strict=False, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " * ("\n" in text.rstrip())
        raise ValueError(f"not JSON: {error.msg} ({line}column {error.colno})") from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error


def _uninverted(index: object) -> str:
    """OpenAlex gives an abstract as the positions of each word."""
    words = {
        position: word
        for word, positions in (index.items() if isinstance(index, dict) else ())
        if isinstance(positions, list)
        for position in positions
        if isinstance(position, int)
    }
    return " ".join(words[position] for position in sorted(words))


def _document(value: object, how: Reading, default_id: str) -> Document:
    if not isinstance(value, dict):
        raise ValueError("expected a JSON object")
    if how.text_column in value:
        return own_record(value, how.text_column, default_id)
    record, column = {field_key(key): value[key] for key in value}, field_key(how.text_column)
    if "abstract inverted index" in record:
        record["abstract"] = _uninverted(record.pop("abstract inverted index"))
    if column == Reading.text_column and column not in record and is_export(record):
        return exported_record(record, default_id)
    if column not in record:
        raise ValueError(f'no "{how.text_column}"; name the field of text with --text-column')
    return own_record(record, column, default_id)


def _rows_of_columns(value: dict) -> list | None:
    """pandas writes a table as an object for each column, with the rows' labels as its keys."""
    if not all(isinstance(column, dict) for column in value.values()):
        return None
    labels = dict.fromkeys(label for column in value.values() for label in column)
    return [{name: column.get(label) for name, column in value.items()} for label in labels]


def _listed_in(value: object, how: Reading) -> list | None:
    """Give the records of a list, or of an object that only wraps one."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return None
    if how.text_column in value or is_export(value):
        return _rows_of_columns(value)
    wrapped = [value[key] for key in value if key in _LISTS or len(value) == 1]
    return next((found for inner in wrapped if (found := _listed_in(inner, how))), None)


def _of_list(
    records: list, source: Source, place: str, default_id: str
) -> Iterator[Document | InputError]:
    for number, record in enumerate(records, 1):
        try:
            value = {source.how.text_column: record} if isinstance(record, str) else record
            yield _document(value, source.how, f"{default_id}:{number}")
        except ValueError as error:
            yield InputError(f"{place}, record {number}: {error}")


def _of_lines(lines: Iterable[str], source: Source) -> Iterator[Document | InputError]:
    for number, line in enumerate(lines, 1):
        place, default_id = f"{source.path}, line {number}", f"{source.path}:{number}"
        if len(line) > limits.MAX_CHARACTERS:
            yield limits.too_long(place)
        elif line.strip(" \t\r\n\x1a"):
            try:
                value = parse_json(line)
                if isinstance(value, dict) and (records := _listed_in(value, source.how)):
                    yield from _of_list(records, source, place, default_id)
                else:
                    yield _document(value, source.how, default_id)
            except ValueError as error:
                yield InputError(f"{place}: {error}")


def read(source: Source) -> Iterator[Document | InputError]:
    if not _OPENS_A_VALUE.match(source.opening()):
        return _of_lines(source.lines(), source)
    text = source.text(limits.MAX_ARCHIVE_BYTES)
    try:
        value = parse_json(text)
    except ValueError as error:
        if _OBJECT_ON_A_LINE.search(text):  # JSON Lines after all, with a bad first line
            return _of_lines(io.StringIO(text, newline=""), source)
        raise InputError(f"{source.path}: {error}") from error
    records = _listed_in(value, source.how)
    return _of_list([value] if records is None else records, source, source.path, source.path)

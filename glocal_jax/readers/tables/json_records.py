"""Read JSON Lines, or one JSON value that lists records."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from glocal_jax.errors import InputError, Note
from glocal_jax.readers import limits
from glocal_jax.readers.documents import Document
from glocal_jax.readers.prose import is_prose
from glocal_jax.readers.records import (
    TEXT,
    is_much_more,
    prose_by_field,
    read_record,
    text_fields,
)
from glocal_jax.readers.source import Source

_OPENS_A_VALUE = re.compile(
    r"""(?:(?://|```)[^\r\n]*+)?  # a comment above a list is one error, not one for each line
    \s*(?: \{(?:[^\r\n]*[\[{,])?[ \t]*[\r\n] | \[\s*[{"\]] )""",
    re.VERBOSE,
)
_OBJECT_ON_A_LINE = re.compile(r"[\r\n]\{[^\r\n]*\}[ \t]*(?:[\r\n]+\{|\s*\Z)")
_DEEPEST = 20  # of objects around a list of records


def _number(written: str) -> float | str:
    """Keep a number such as 1e999 as it is written, since JSON could not give back its float."""
    return number if math.isfinite(number := float(written)) else written


_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None, parse_float=_number)


def parse_json(text: str) -> object:
    """Parse JSON, with NaN as no value. Any fault is a ValueError that says where it is."""
    try:
        return _DECODER.decode(text.strip("\ufeff\x1a"))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " * ("\n" in text.rstrip())
        raise ValueError(f"not JSON: {error.msg} ({line}column {error.colno})") from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error


def _declares_text(value: object, column: str | None) -> bool:
    return isinstance(value, dict) and (
        (column or TEXT) in value or bool(text_fields(value, column))
    )


def _rows_of_columns(value: dict) -> list[dict]:
    """Give the rows of a table that pandas wrote as an object for each column, if it is one."""
    first = next(iter(value.values()))
    if not all(isinstance(c, dict) and c.keys() == first.keys() for c in value.values()):
        return []
    return [{name: column[label] for name, column in value.items()} for label in first]


def _lists_in(
    wrapper: dict, column: str | None, is_alone: bool = True, depth: int = 0
) -> tuple[list[tuple[str, list]], list[tuple[str, Any]]]:
    """Part an object's fields, at any depth, into its lists of records and all the others.

    A list holds records if one of its entries declares a text or is prose. So does a list of
    strings that has no other text beside it.
    """
    lists: list[tuple[str, list]] = []
    others: list[tuple[str, Any]] = []
    is_alone &= sum(isinstance(value, str | list | dict) for value in wrapper.values()) == 1
    for name, value in wrapper.items():
        if isinstance(value, dict) and depth < _DEEPEST:
            inner_lists, inner_others = _lists_in(value, column, is_alone, depth + 1)
            lists += inner_lists
            others.append((name, dict(inner_others)))
        elif isinstance(value, list) and any(
            is_alone or is_prose(entry) if isinstance(entry, str) else _declares_text(entry, column)
            for entry in value
        ):
            lists.append((name, value))
        else:
            others.append((name, value))
    return lists, others


def _of_list(
    records: list, column: str | None, place: str, default_id: str
) -> Iterator[Document | InputError]:
    for number, record in enumerate(records, 1):
        own_place = f"{place}, record {number}"
        value = {column or TEXT: record} if isinstance(record, str) else record
        if isinstance(value, dict):
            yield read_record(value.items(), column, own_place, f"{default_id}:{number}")
        else:
            yield InputError(f"{own_place}: expected a JSON object")


def _of_object(
    value: dict, column: str | None, place: str, default_id: str, own_id: str
) -> Iterator[Document | InputError]:
    """Read an object that is one record, with `own_id` as its default, or that wraps records."""
    is_record = _declares_text(value, column)
    if is_record and (rows := _rows_of_columns(value)):
        yield from _of_list(rows, column, place, default_id)
        return
    lists, others = ([], []) if is_record else _lists_in(value, column)
    if not lists:
        yield read_record(value.items(), column, place, own_id)
        return
    if unread := prose_by_field(others):
        [(most, _)] = unread.most_common(1)
        advice = "name the field of text with --text-column"
        if column is None and is_much_more(unread.total(), len(str(lists))):
            yield InputError(f'{place}: most of its prose is in "{most}"; {advice}')
            return
        yield Note(f'{place}: the prose in "{most}" is in no record, and is left out')
    for name, records in lists:
        if len(lists) == 1:
            yield from _of_list(records, column, place, default_id)
        else:
            yield from _of_list(records, column, f'{place}, "{name}"', f"{default_id}:{name}")


def _of_lines(lines: Iterable[str], source: Source) -> Iterator[Document | InputError]:
    column = source.how.text_column
    for number, line in enumerate(lines, 1):
        place, default_id = f"{source.path}, line {number}", f"{source.path}:{number}"
        if not line.strip(" \t\r\n\x1a"):
            continue
        try:
            limits.check_size(len(line), limits.MAX_ARCHIVE_BYTES, place, source.is_compressed)
            value = parse_json(line)
        except ValueError as error:
            yield error if isinstance(error, InputError) else InputError(f"{place}: {error}")
            continue
        if len(line) > limits.MAX_CHARACTERS and _declares_text(value, column):
            yield limits.too_long(place)
        elif isinstance(value, dict):
            yield from _of_object(value, column, place, default_id, default_id)
        else:
            yield InputError(f"{place}: expected a JSON object")


def read(source: Source) -> Iterator[Document | InputError]:
    """Yield a document or an error for each record."""
    path, column = source.path, source.how.text_column
    if not _OPENS_A_VALUE.match(source.opening()):
        return _of_lines(source.lines(limits.MAX_ARCHIVE_BYTES), source)  # one may wrap a list
    text = source.text(limits.MAX_ARCHIVE_BYTES)
    try:
        value = parse_json(text)
    except ValueError as error:
        if _OBJECT_ON_A_LINE.search(text):  # JSON Lines after all, with a bad first line
            return _of_lines(io.StringIO(text, newline=""), source)
        raise InputError(f"{path}: {error}") from error
    if isinstance(value, dict):
        return _of_object(value, column, path, path, f"{path}:1")
    return _of_list(value if isinstance(value, list) else [value], column, path, path)

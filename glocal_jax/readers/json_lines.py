"""JSON Lines."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.records import own_record
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.source import Source

_OPENS_A_VALUE = re.compile(r'\s*(\{\s*$|\[\s*($|[{"]))')
_OBJECT = re.compile(r"\{.*\}\s*")


def parse_json(text: str) -> Any:
    """Raise any fault as a ValueError that says where it is."""
    try:
        return json.loads(text.lstrip("\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " * ("\n" in text.rstrip())
        raise ValueError(f"not JSON: {error.msg} ({line}column {error.colno})") from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error


def read(source: Source) -> Iterator[Document | InputError]:
    path = source.path
    lines = (pair for pair in enumerate(source.lines(), 1) if pair[1].strip(" \t\r\n\x1a"))
    first = list(itertools.islice(lines, 2))
    if first and _OPENS_A_VALUE.match(first[0][1]) and not _OBJECT.fullmatch(first[-1][1]):
        raise InputError(f"{path}: one JSON value, where JSON Lines has an object on each line")
    for number, line in itertools.chain(first, lines):
        if len(line) > MAX_CHARACTERS:
            yield too_long(f"{path}, line {number}")
            continue
        try:
            if not isinstance(record := parse_json(line), dict):
                raise ValueError("expected one JSON object on each line")
            yield own_record(record, source.how.text_column, f"{path}:{number}")
        except ValueError as error:
            yield InputError(f"{path}, line {number}: {error}")

"""A user's list of terms or stop words, one entry a line."""

import io
import re

from glocal_jax.errors import InputError
from glocal_jax.readers.source import Reading, opened
from glocal_jax.readers.tables.rows import split_rows

_NO_ENTRY = re.compile(r"\s*(?:#(?:\W|$)|sep=|```)")  # a comment, but "#tag" is an entry
_BULLET = re.compile(r"\A\s*[-*\u2022]\s+")
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0\x1a\u200b\ufeff]")  # a terminal's colours among them


def _delimiter(text: str, path: str) -> str:
    """A list that was saved from a spreadsheet may have further columns."""
    if not path.lower().removesuffix(".gz").endswith(".csv"):
        return "\t"
    found = re.search(r"\t", text) or re.search(";", text) or re.search(",(?! )", text)
    return found[0] if found else "\t"  # in "flats, tidal" the comma is part of the term


def read_word_list(path: str, encoding: str | None = None) -> tuple[str, ...]:
    """Give each line's entry, or a table's first column, without blank lines and comments."""
    with opened(path, Reading(encoding=encoding)) as source:
        text = _UNSEEN.sub("", source.text())
    lines = [line for line in io.StringIO(text, newline=None) if line.strip()]
    lines = [line for line in lines if not _NO_ENTRY.match(line)]
    if len(lines) == 1 and len(re.findall(r"[,;]\s*\w", lines[0])) > 1:
        raise InputError(f"{path}: the list is all on one line; put each entry on its own")
    cells = (row.cells[0] for row in split_rows(lines, _delimiter(text, path)))
    entries = (" ".join(_BULLET.sub("", cell).split()).rstrip(",; ") for cell in cells)
    return tuple(filter(None, entries))

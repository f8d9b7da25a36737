"""A user's list of terms or stop words, one entry a line."""

import re

from glocal_jax.errors import InputError
from glocal_jax.readers.source import Reading, opened

_COMMENT = re.compile(r"#(?:\W|$)|sep=.$")  # "#tag" is an entry
_BULLET = re.compile(r"\A[-*\u2022]\s+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"\s*(?:[,;\t]|$)')


def _entry(line: str, is_csv: bool) -> str:
    """Take a table's first cell, and drop the quotes and separators that a spreadsheet adds."""
    line = line.strip().strip("\ufeff\x1a\u200b")
    if _COMMENT.match(line):
        return ""
    if quoted := _QUOTED.match(line):
        cell = quoted[1].replace('""', '"')
    else:
        cell = re.split(r"[,;\t]" if is_csv else r"\t", line)[0].rstrip(",; ")
    return " ".join(_BULLET.sub("", cell).split())


def read_word_list(path: str, encoding: str | None = None) -> tuple[str, ...]:
    """Give the entries in order, without blank lines and comments."""
    with opened(path, Reading(encoding=encoding)) as source:
        lines = source.text().splitlines()
    entries = tuple(filter(None, (_entry(line, path.lower().endswith(".csv")) for line in lines)))
    if len(entries) == 1 and len(re.findall("[,;]", entries[0])) > 1:
        raise InputError(f"{path}: the list is all on one line; put each entry on its own")
    return entries

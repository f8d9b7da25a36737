"""Word frequencies from a BNC list or from wordfreq."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from glocal_jax.errors import InputError, require
from glocal_jax.posts.gaze.lexicon import PerMillion
from glocal_jax.readers.archives import numbered_lines
from glocal_jax.readers.tables.rows import split_line

_BNC_WORDS = 100_106_029
_TITLE_ROWS = 20  # a header is sought this far down
_is_count = re.compile(r"\d{1,15}(\.0)?|\d(\.\d+)?e\+?\d\d?").fullmatch  # 300, 300.0 or R's 3e+02


def _fields(line: str, delimiter: str | None) -> list[str]:
    """Split a line. Outside CSV, a quotation mark that encloses nothing is a word itself."""
    if delimiter in (",", ";"):
        fields = split_line(line, delimiter)
    else:
        fields = [re.sub(r'^"(.+)"$', r"\1", field.strip()) for field in line.split(delimiter)]
    return [unicodedata.normalize("NFC", field.strip().lower()) for field in fields]


def _layout(first_line: str) -> tuple[str | None, bool, int, int]:
    """Give the delimiter, whether this line is a header, and the word's and the count's columns."""
    spacing = "\t" if "\t" in first_line else None
    for delimiter in (",", ";", spacing):
        names = _fields(first_line, delimiter)
        if "count" in names and len(names) > 1 and not any(map(str.isdecimal, names)):
            count = names.index("count")
            word = names.index("word") if "word" in names else int(not count)
            return delimiter, True, word, count
    count_first = spacing is None and _fields(first_line, spacing)[0].isdecimal()
    return spacing, False, int(count_first), int(not count_first)


def _names_both(line: str) -> bool:
    delimiter, is_header, *_ = _layout(line)
    return is_header and "word" in _fields(line, delimiter)


def read_frequencies(path: str | Path | None) -> PerMillion:
    """Read a BNC list, or use wordfreq if there is none.

    A list has a header that names "word" and "count", or else lines of "word count ..." or
    Kilgarriff's "count word ...".
    """
    if path is None:
        wordfreq = require("wordfreq", extra="gaze")
        return lambda word: 1e6 * wordfreq.word_frequency(word, "en")
    lines = [(place, line) for place, line in numbered_lines(path) if line.strip(" \t,;")]
    counts: Counter[str] = Counter()
    headers = (at for at, (_, line) in enumerate(lines[:_TITLE_ROWS]) if _names_both(line))
    if lines := lines[next(headers, 0) :]:
        delimiter, has_header, word, count = _layout(lines[0][1])
        for place, line in lines[has_header:]:
            fields = _fields(line, delimiter)
            if len(fields) <= max(word, count) or not (fields[word] and _is_count(fields[count])):
                raise InputError(f"{place}: expected a word and its count")
            counts[fields[word]] += round(float(fields[count]))
    if not counts:
        raise InputError(f"{path}: holds no word counts")
    return lambda word: 1e6 * counts.get(word, 0) / _BNC_WORDS

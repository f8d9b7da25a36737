"""Reading times from GECO and ZuCo, and the gaze lexicon that is made of them."""

import itertools
import math
import re
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from glocal_jax.errors import InputError, require
from glocal_jax.posts.gaze.frequencies import read_frequencies
from glocal_jax.posts.gaze.lexicon import GazeLexicon, gaze_lexicon
from glocal_jax.posts.labelled import plain
from glocal_jax.readers.archives import numbered_lines
from glocal_jax.readers.tables.rows import split_line

_WORKBOOK = ("WORD_ID", "WORD", "WORD_TOTAL_READING_TIME")
_PER_READER = ("sentence_id", "word_id", "word", "TRT")

Row = tuple[str, Sequence[Any]]  # where it is, and its cells


def _columns(rows: Iterable[Row], names: Sequence[str]) -> Iterator[Row]:
    """Pick columns by the first row that names them all. Skip rows above it, and empty ones."""
    columns, place = None, "the file"
    for place, cells in rows:
        if columns is None:
            header = [str(cell).strip().lower() for cell in cells]
            if all(name.lower() in header for name in names):
                columns = [header.index(name.lower()) for name in names]
        elif any(cell is not None and str(cell).strip() for cell in cells):
            if len(cells) <= max(columns):
                raise InputError(f"{place}: the row has only {len(cells)} fields")
            yield place, [cells[column] for column in columns]
    if columns is None:
        raise InputError(f"{place.rpartition(',')[0] or place}: no header names {', '.join(names)}")


def _workbook_rows(path: Path) -> Iterator[Row]:
    openpyxl = require("openpyxl", extra="gaze")
    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)  # streams the sheet
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a workbook: {error}") from error
    try:
        for number, cells in enumerate(book.worksheets[0].iter_rows(values_only=True), 1):
            yield f"{path}, row {number}", cells
    finally:
        book.close()


def _csv_rows(path: Path) -> Iterator[Row]:
    delimiter = ","
    for place, line in numbered_lines(path):
        if "trt" in line.lower() and "word_id" in line.lower():
            delimiter = max(",;\t", key=line.count)
        if delimiter == ";":  # as saved where a decimal mark is a comma; 1,234 could be either
            line = re.sub(r"(?<=;)(\d+),(?!\d{3}\b)(\d+)(?=;|$)", r"\1.\2", line)
        yield place, split_line(line, delimiter)


def _milliseconds(cell: Any, place: str) -> float:
    """A word that was skipped has no time, and counts as 0."""
    try:
        time = 0.0 if cell in (None, "", ".") else float(cell)
    except ValueError:
        time = math.nan
    if not 0 <= time < math.inf:
        raise InputError(f"{place}: {cell!r} is not a reading time")
    return time


def read_reading_times(path: str | Path) -> dict[str, float]:
    """Give each word's total reading time, averaged over readers and then over its occurrences.

    `path` is GECO's workbook, one reader's CSV file of GECO or ZuCo, or a folder of either.
    """
    path = Path(path)
    files = [path]
    if path.is_dir():
        files = sorted(path.rglob("*relfix*.csv*")) or sorted(path.rglob("*ReadingData.xlsx"))
    rows = itertools.chain.from_iterable(
        _columns(_workbook_rows(f), _WORKBOOK)
        if f.suffix.lower() == ".xlsx"
        else _columns(_csv_rows(f), _PER_READER)
        for f in files
    )
    totals: defaultdict[tuple, float] = defaultdict(float)
    readers: Counter[tuple] = Counter()
    for place, (*position, spelling, time) in rows:
        word = (
            "" if spelling is None else unicodedata.normalize("NFC", str(spelling).strip().lower())
        )
        # The workbook, which has no sentence column, keeps the punctuation around a word.
        if word := plain(word) if len(position) == 1 else word:
            totals[word, *position] += _milliseconds(time, place)
            readers[word, *position] += 1
    if not totals:
        raise InputError(f"{path}: holds no reading times")
    by_word = defaultdict(list)
    for occurrence, total in totals.items():
        by_word[occurrence[0]].append(total / readers[occurrence])
    return {word: fmean(times) for word, times in by_word.items()}


def read_lexicon(
    times: str | Path, frequencies: str | Path | None, predict_unseen: bool = False
) -> GazeLexicon:
    return gaze_lexicon(read_reading_times(times), read_frequencies(frequencies), predict_unseen)

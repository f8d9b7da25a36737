"""Reading times from eye-tracking corpora, word frequencies, and the lexicon made of the two."""

import dataclasses
import itertools
import math
import re
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from jaxtyping import Float

from glocal_jax.errors import InputError, require
from glocal_jax.posts.labelled import plain
from glocal_jax.readers.archives import numbered_lines
from glocal_jax.readers.tables.delimited import split_line

PerMillion = Callable[[str], float]  # a word's frequency; 0 if unknown

_RAREST = 0.01  # per million: once in the BNC


def _rarity(per_million: PerMillion, words: Sequence[str]) -> np.ndarray:
    return np.array([-math.log(max(per_million(word), _RAREST)) for word in words])


def _scaled(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    return ((values - like.min()) / max(np.ptp(like), 1e-12)).clip(0, 1)


@dataclasses.dataclass(frozen=True)
class GazeLexicon:
    """A value from 0 to 1 for each word that was read, and a rule for the others."""

    values: Mapping[str, float]
    unseen: Callable[[str], float]

    def __call__(self, words: Sequence[str]) -> Float[np.ndarray, " word"]:
        return np.array(
            [self.values[w] if w in self.values else self.unseen(w) for w in words], np.float32
        )

    @classmethod
    def from_values(cls, words: Sequence[str], values: np.ndarray) -> "GazeLexicon":
        """Give unseen words the mean, as the paper does."""
        mean = float(values.mean())
        return cls(dict(zip(words, values.tolist(), strict=True)), lambda _: mean)

    def shuffled(self, seed: int) -> "GazeLexicon":
        """Deal the same values out to the words at random: a control for whether gaze matters."""
        values = np.random.default_rng(seed).permutation(list(self.values.values()))
        return self.from_values(list(self.values), values)


def gaze_lexicon(
    times: Mapping[str, float], per_million: PerMillion, predict_unseen: bool = False
) -> GazeLexicon:
    """Multiply each word's mean reading time by its negative log frequency, both min-max scaled.

    With `predict_unseen`, a word that nobody read gets the time that a linear fit gives for its
    length and frequency, where the paper gives it the mean.
    """
    words, atrt = list(times), np.array(list(times.values()))
    rarity = _rarity(per_million, words)
    lexicon = GazeLexicon.from_values(words, _scaled(atrt, atrt) * _scaled(rarity, rarity))
    if not predict_unseen:
        return lexicon
    lengths = np.array(list(map(len, words)))
    slopes = np.linalg.lstsq(np.stack([np.ones(len(words)), lengths, rarity], axis=1), atrt)[0]

    def predict(word: str) -> float:
        if not word[:1].isalnum():  # punctuation, emoji, mentions and links
            return 0.0
        own = _rarity(per_million, [word])[0]
        time = slopes @ [1, min(len(word), lengths.max()), own]
        return float(_scaled(time, atrt) * _scaled(own, rarity))

    return GazeLexicon(lexicon.values, predict)


def frequency_lexicon(words: Sequence[str], per_million: PerMillion) -> GazeLexicon:
    """Give the same words their scaled negative log frequency alone: the other control."""
    rarity = _rarity(per_million, words)
    return GazeLexicon.from_values(words, _scaled(rarity, rarity))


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

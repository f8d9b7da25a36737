"""Print results and messages, with users' text kept as text."""

import contextlib
import csv
import dataclasses
import io
import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

from glocal_jax.extraction import Keyphrase, WordGraph, WordWeight

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")
_OWN_COLUMNS = ("id", "rank", "keyphrase", "score", "spans")
_bar: "tqdm | None" = None  # the progress bar on the terminal, if there is one


@dataclasses.dataclass(frozen=True)
class Result:
    """What is printed of one document."""

    id: str | int
    phrases: list[Keyphrase]
    warnings: list[str]
    text: str = ""  # this and the next three are for the report
    graph: WordGraph | None = None
    attention: list[WordWeight] | None = None
    title: str = ""
    fields: Mapping[str, object] = dataclasses.field(default_factory=dict)  # from --fields
    language: str = "en"  # this and the next are for the summary
    acronyms: Mapping[str, str] = dataclasses.field(default_factory=dict)  # and their words


def _is_safe(character: str) -> bool:
    """Say whether a character may be printed. Any space may, and the joiners of emoji."""
    is_joiner = character in "\u200c\u200d"
    return character.isprintable() or is_joiner or unicodedata.category(character) == "Zs"


def printable(text: object) -> str:
    """Spell out control characters, so that text cannot break a line or steer the terminal."""
    return "".join(c if _is_safe(c) else c.encode("unicode_escape").decode() for c in str(text))


def emit(text: str, stream: TextIO | None = None) -> None:
    """Write to stdout or another stream, clear of the progress bar."""
    stream = stream or sys.stdout
    if _bar is not None and stream.isatty():
        with _bar.external_write_mode(stream):
            stream.write(text)
    else:
        stream.write(text)


def silence(stream: TextIO) -> None:
    """Send the rest of a stream that has failed nowhere, so that the flush at exit succeeds."""
    with contextlib.suppress(OSError), Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def complain(message: object) -> None:
    """Write a line to stderr. If nobody reads it any more, the work goes on."""
    try:
        if sys.stderr:
            emit(f"glocal: {printable(message)}\n", sys.stderr)
    except OSError:
        silence(sys.stderr)


def progress(items: Iterable[T], label: str) -> Iterator[T]:
    """Count items on stderr if it is a terminal and they take more than a second."""
    global _bar
    if not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    from tqdm import tqdm

    try:
        with tqdm(items, label, unit=" documents", delay=1, leave=False) as _bar:
            yield from _bar
    finally:
        _bar = None


def field_text(value: object) -> str:
    """Give a field on one line. A JSON record may hold any value in it."""
    if isinstance(value, str):
        return " ".join(value.splitlines())
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _column(field: str) -> str:
    """Give a field's column, with a prefix if the output has a column of that name."""
    return f"record_{field}" if field.lower() in (*_OWN_COLUMNS, "keyphrases") else field


def as_table(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        lines = [str(result.id)]
        lines += [f"  {name}: {field_text(value)}" for name, value in result.fields.items()]
        lines += ["  score  count  keyphrase" if result.phrases else "  no keyphrases"]
        lines += [f"  {p.score:5.2f}  {len(p.spans):5}  {p.text}" for p in result.phrases]
        yield "".join(printable(line) + "\n" for line in lines)


def as_json_lines(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        fields = {_column(name): value for name, value in result.fields.items()}
        phrases = list(map(vars, result.phrases))
        yield json.dumps({"id": result.id, **fields, "keyphrases": phrases}) + "\n"


def csv_cell(value: object) -> str:
    """Put a quote before what a spreadsheet would run as a formula."""
    text = printable(value if isinstance(value, str) else field_text(value))
    is_formula = isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def as_csv(results: Iterable[Result], fields: Sequence[str] = ()) -> Iterator[str]:
    """Give a row for each phrase, with the fields last. A document with none still gets a row."""
    yield csv_lines([[*_OWN_COLUMNS, *(csv_cell(_column(name)) for name in fields)]])
    for result in results:
        values = [result.fields[name] for name in fields]
        copied = [csv_cell(field_text(v) if isinstance(v, str) else v) for v in values]
        phrases: list[list[object]] = [
            [rank, csv_cell(p.text), f"{p.score:.4f}", json.dumps(p.spans)]
            for rank, p in enumerate(result.phrases, 1)
        ]
        yield csv_lines([csv_cell(result.id), *cells, *copied] for cells in phrases or [[""] * 4])

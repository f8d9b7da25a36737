"""Print results and messages, with users' text kept as text."""

import contextlib
import csv
import io
import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from glocal_jax.extraction import Keyphrase, WordGraph, WordWeight

T = TypeVar("T")
_bar: Any = None  # the progress bar on the terminal, if there is one


class Result(NamedTuple):
    id: str | int
    phrases: list[Keyphrase]
    warnings: list[str]
    text: str = ""  # this and the rest are for the report
    graph: WordGraph | None = None
    attention: list[WordWeight] | None = None


def _is_safe(character: str) -> bool:
    """Spaces of any width are safe, as are the joiners of some scripts and of emoji."""
    is_joiner = character in "\u200c\u200d"
    return character.isprintable() or is_joiner or unicodedata.category(character) == "Zs"


def printable(text: object) -> str:
    """Spell out control characters, so that text cannot break a line or steer the terminal."""
    return "".join(c if _is_safe(c) else c.encode("unicode_escape").decode() for c in str(text))


def emit(text: str, stream: Any = None) -> None:
    """Write to stdout or another stream, clear of the progress bar."""
    stream = stream or sys.stdout
    with (
        _bar.external_write_mode(stream)
        if _bar is not None and stream.isatty()
        else contextlib.nullcontext()
    ):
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


def as_table(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        rows = [
            f"  {p.score:5.2f}  {len(p.spans):5}  {printable(p.text)}\n" for p in result.phrases
        ]
        header = "  score  count  keyphrase" if rows else "  no keyphrases"
        yield f"{printable(result.id)}\n{header}\n{''.join(rows)}"


def as_json_lines(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield json.dumps({"id": result.id, "keyphrases": list(map(vars, result.phrases))}) + "\n"


def _cell(value: object) -> str:
    """Put a quote before what a spreadsheet would run as a formula."""
    text = printable(value)
    return (
        f"'{text}"
        if isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
        else text
    )


def as_csv(results: Iterable[Result]) -> Iterator[str]:
    """Give a row for each phrase. A document with none still gets a row."""
    yield "id,rank,keyphrase,score,spans\n"
    for result in results:
        rows = [
            (_cell(result.id), rank, _cell(p.text), f"{p.score:.4f}", json.dumps(p.spans))
            for rank, p in enumerate(result.phrases, 1)
        ]
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(
            rows or [(_cell(result.id), "", "", "", "")]
        )
        yield buffer.getvalue()

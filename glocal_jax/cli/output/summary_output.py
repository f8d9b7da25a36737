"""Print the summary of a collection, in each format."""

import json
import tempfile
from collections.abc import Iterable, Iterator

from glocal_jax.cli.output import report
from glocal_jax.cli.output.html_page import FOOT, HEAD, escaped
from glocal_jax.cli.output.printing import Result, csv_cell, csv_lines, printable
from glocal_jax.cli.summary import Summary, SummaryRow

_CHARTED = 25  # phrases; the rest are in a table that starts folded
_BESIDE_A_TITLE = 4  # phrases, in the contents


def _rows(results: Iterable[Result]) -> list[SummaryRow]:
    summary = Summary()
    for result in results:
        summary.add(result)
    return summary.rows()


def as_table(results: Iterable[Result]) -> Iterator[str]:
    rows = _rows(results)
    yield "documents  score  keyphrase\n" if rows else "no keyphrases\n"
    for row in rows:
        yield f"{row.documents:9}  {row.score:5.2f}  {printable(row.keyphrase)}\n"


def as_json_lines(results: Iterable[Result]) -> Iterator[str]:
    for row in _rows(results):
        yield json.dumps(row._asdict()) + "\n"


def as_csv(results: Iterable[Result]) -> Iterator[str]:
    yield "keyphrase,documents,score\n"
    for row in _rows(results):
        yield csv_lines([[csv_cell(row.keyphrase), row.documents, f"{row.score:.4f}"]])


def _bars(rows: list[SummaryRow], most: int) -> Iterator[str]:
    yield '<table class="chart"><tr><th>keyphrase<th>documents<th>mean score'
    for row in rows:
        acronyms = [form for form in row.variants if form.isupper() and form != row.keyphrase]
        short = [form for form in acronyms if len(form) < len(row.keyphrase) / 2]
        also = f" <small>{escaped(short[0])}</small>" if short else ""
        bar = f'<span class="bar" style="width:{88 * row.documents / most:.1f}%"></span>'
        yield f"<tr><td>{escaped(row.keyphrase)}{also}<td>{bar}{row.documents:,}<td>{row.score:.2f}"
    yield "</table>"


def _chart(summary: Summary) -> Iterator[str]:
    rows = summary.rows()
    documents = f"{summary.n_document:,} document{'s' * (summary.n_document != 1)}"
    yield f'<header id="top"><h1>Keyphrases of {documents}</h1>'
    yield from _bars(rows[:_CHARTED], rows[0].documents) if rows else ["No keyphrases."]
    if rest := rows[_CHARTED:]:
        yield f"<details><summary>{len(rest):,} more</summary>"
        yield from _bars(rest, rows[0].documents)
        yield "</details>"
    yield "</header>\n"


def _entry(result: Result, number: int) -> str:
    phrases = " \u00b7 ".join(phrase.text for phrase in result.phrases[:_BESIDE_A_TITLE])
    link = f'<a href="#document-{number}">{escaped(result.title or result.id)}</a>'
    return f"<li>{link} <small>{escaped(phrases)}</small>\n"


def as_html(results: Iterable[Result]) -> Iterator[str]:
    """The chart comes first but is known last, so the rest waits in temporary files."""
    summary = Summary()
    with tempfile.TemporaryFile("w+") as contents, tempfile.TemporaryFile("w+") as sections:
        for number, result in enumerate(results, 1):
            summary.add(result)
            contents.write(_entry(result, number))
            sections.write(report.section(result, number))
        contents.seek(0)
        sections.seek(0)
        yield HEAD
        yield from _chart(summary)
        yield "<nav><h2>Contents</h2><ol>\n"
        yield from contents
        yield "</ol></nav>\n"
        yield from sections
        yield FOOT

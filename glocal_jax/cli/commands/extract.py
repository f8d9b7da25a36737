"""Print the keyphrases of papers, web pages, exports of records, posts and other files."""

import argparse
import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator

from glocal_jax import InputError
from glocal_jax.cli import options
from glocal_jax.cli.output import printing, report
from glocal_jax.errors import Note
from glocal_jax.extraction.selection import Selection
from glocal_jax.text.languages import LANGUAGES

_FORMATS = ("table", "jsonl", "csv", "html")

_Printer = Callable[[Iterable[printing.Result]], Iterator[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    parser.add_argument("--format", choices=_FORMATS, default="table", help="default: table")
    parser.add_argument(
        "--summary",
        action="store_true",
        help="one table for all the documents: each phrase, and how many have it",
    )
    parser.add_argument(
        "--fields",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="copy these into the output: title, year, doi, authors, journal, file, or any column",
    )
    parser.add_argument(
        "--language",
        default="auto",
        metavar="CODE",
        help=f"{', '.join(LANGUAGES)}; default: that of each document",
    )
    parser.add_argument(
        "--jobs", type=options.positive, metavar="N", help="processes; default: one a core"
    )
    options.add_model(parser)
    options.add_reading(parser)
    group = parser.add_argument_group("choosing phrases")
    group.add_argument("--top", type=options.positive, default=10, metavar="N", help="default: 10")
    group.add_argument("--min-score", type=float, metavar="X")
    group.add_argument("--min-words", type=options.positive, default=1, metavar="N")
    group.add_argument("--max-words", type=options.positive, metavar="N")
    group.add_argument(
        "--exclude", action="append", default=[], metavar="PHRASE", help="may be repeated"
    )
    group.add_argument("--exclude-file", metavar="PATH", help="phrases to exclude, one a line")
    group.add_argument(
        "--vocabulary", metavar="FILE", help="rank only these terms: a list, a table or SKOS"
    )
    group.add_argument("--stop-words", metavar="FILE", help="words for no phrase, one a line")
    group.add_argument(
        "--no-nested",
        dest="nested",
        action="store_false",
        help="drop a phrase within a better one, or around one",
    )
    group.add_argument(
        "--max-overlap",
        type=float,
        default=1.0,
        metavar="X",
        help="drop a phrase with over this share of words in common with a better one",
    )


def _selection(arguments: argparse.Namespace) -> Selection:
    from glocal_jax.readers.word_list import read_word_list

    chosen = {name: getattr(arguments, name) for name in vars(Selection())}
    for name in ("vocabulary", "stop_words"):
        if (path := chosen[name]) is not None:
            chosen[name] = read_word_list(path, arguments.encoding)
    if chosen["vocabulary"] == ():
        raise InputError(f"{arguments.vocabulary}: the vocabulary holds no terms")
    if arguments.exclude_file:
        listed = read_word_list(arguments.exclude_file, arguments.encoding)
        chosen["exclude"] = [*chosen["exclude"], *listed]
    try:
        return Selection(**chosen)
    except ValueError as error:
        raise options.UsageError(str(error).replace("_", "-")) from error


def _fields(arguments: argparse.Namespace) -> tuple[str, ...]:
    """Give the names of `--fields`. "title,year" is two, but "Times Cited, All" is one."""
    names = (name.strip() for listed in arguments.fields for name in re.split(",(?! )", listed))
    fields = tuple(dict.fromkeys(filter(None, names)))
    if fields and arguments.summary and arguments.format != "html":
        raise options.UsageError("a summary shows documents, and so --fields, only in HTML")
    return fields


def _printer(arguments: argparse.Namespace, fields: tuple[str, ...]) -> _Printer:
    printers: tuple[_Printer, ...]
    if arguments.summary:
        from glocal_jax.cli.output import summary

        printers = (summary.as_table, summary.as_json_lines, summary.as_csv, summary.as_html)
    else:
        as_csv = functools.partial(printing.as_csv, fields=fields)
        printers = (printing.as_table, printing.as_json_lines, as_csv, report.as_html)
    return printers[_FORMATS.index(arguments.format)]


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.cli.collection_checks import with_fields_checked, with_warnings_printed
    from glocal_jax.cli.parallel import Task, run_task
    from glocal_jax.readers.files import find_documents

    task = Task(
        options.model_options(arguments),
        vars(_selection(arguments)),
        arguments.style,
        _fields(arguments),
        for_report=arguments.format == "html",
        for_summary=arguments.summary,
    )
    items = find_documents(arguments.paths, options.reading(arguments))
    items = with_fields_checked(items, task.fields)
    # A bad model, or a language that it does not take, is reported before anything is printed.
    task.extractor.language_of("", arguments.language)
    failed = False

    def results() -> Iterator[printing.Result]:
        nonlocal failed
        for result in printing.progress(outcomes, "extracting"):
            if isinstance(result, InputError):
                printing.complain(result)
                failed = failed or not isinstance(result, Note)
            else:
                yield result

    with (
        contextlib.closing(run_task(task, items, arguments.jobs)) as outcomes,
        contextlib.closing(with_warnings_printed(results())) as checked,
    ):
        for piece in _printer(arguments, task.fields)(checked):
            printing.emit(piece)
    return int(failed)

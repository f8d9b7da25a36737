"""Print the keyphrases of papers, web pages, exports of records, posts and other files."""

import argparse
import contextlib
from collections.abc import Iterator

from glocal_jax import InputError
from glocal_jax.cli import options, output, report
from glocal_jax.errors import Note
from glocal_jax.extraction.selection import Selection

_FORMATS = {
    "table": output.as_table,
    "jsonl": output.as_json_lines,
    "csv": output.as_csv,
    "html": report.as_html,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    parser.add_argument("--format", choices=_FORMATS, default="table", help="default: table")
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
    from glocal_jax.readers.files import read_text

    chosen = {name: getattr(arguments, name) for name in vars(Selection()) if name in arguments}
    if arguments.exclude_file:
        listed = read_text(arguments.exclude_file, arguments.encoding)
        chosen["exclude"] = [*chosen["exclude"], *listed.splitlines()]
    try:
        return Selection(**chosen)
    except ValueError as error:
        raise options.UsageError(str(error).replace("_", "-")) from error


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.cli.jobs import Task, run_task
    from glocal_jax.readers.files import find_documents

    task = Task(
        options.model_options(arguments),
        vars(_selection(arguments)),
        arguments.format == "html",
        arguments.style,
    )
    _ = task.extractor  # a bad model is reported before anything is printed
    items = find_documents(arguments.paths, options.reading(arguments))
    failed = False

    def results() -> Iterator[output.Result]:
        nonlocal failed
        for result in output.progress(outcomes, "extracting"):
            if isinstance(result, InputError):
                output.complain(result)
                failed = failed or not isinstance(result, Note)
                continue
            for warning in result.warnings:
                output.complain(f"{result.id}: warning: {warning}")
            yield result

    with contextlib.closing(run_task(task, items, arguments.jobs)) as outcomes:
        for piece in _FORMATS[arguments.format](results()):
            output.emit(piece)
    return int(failed)

"""Print the text that is read from files, which is what spans index."""

import argparse
import io
import json
import sys

from glocal_jax import InputError
from glocal_jax.cli import options
from glocal_jax.cli.output.printing import complain, printable
from glocal_jax.errors import Note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    parser.add_argument("--format", choices=("text", "jsonl"), default="text", help="default: text")
    options.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.readers.files import read_documents

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")  # so that offsets hold on Windows too
    failed, separator = False, ""
    for document in read_documents(arguments.paths, options.reading(arguments)):
        if isinstance(document, InputError):
            complain(document)
            failed = failed or not isinstance(document, Note)
            continue
        for warning in document.warnings:
            complain(f"{document.id}: warning: {warning}")
        if arguments.format == "jsonl":
            print(json.dumps({"id": document.id, "text": document.text}))
        else:
            text = document.text
            if sys.stdout.isatty():
                text = "\n".join(map(printable, text.splitlines())) + "\n"
            print(separator + text, end="")
            separator = "\n"
    return int(failed)

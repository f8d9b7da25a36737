"""Print the keyphrases of text and JSON Lines files."""

import argparse
import warnings
from collections import deque
from collections.abc import Iterator

import glocal_jax
from glocal_jax.cli.output import FORMATS, complain


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    parser.add_argument(
        "--model", default="papers", help="papers (the default) or a model's folder"
    )
    parser.add_argument("--top", type=_positive, default=10, metavar="N", help="default: 10")
    parser.add_argument("--format", choices=FORMATS, default="table", help="default: table")


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.text.files import read_documents

    model = glocal_jax.load(arguments.model)
    ids: deque[str | int] = deque()  # read, and not yet printed
    failed = False

    def texts() -> Iterator[str]:
        nonlocal failed
        for document in read_documents(arguments.paths):
            if isinstance(document, glocal_jax.InputError):
                complain(document)
                failed = True
            else:
                ids.append(document.id)
                yield document.text

    with warnings.catch_warnings():
        # The model checks each text as it takes it, so a warning is about the last one read.
        warnings.filterwarnings("always", category=UserWarning, module="glocal_jax")
        warnings.showwarning = lambda message, *_, **__: complain(
            f"{ids[-1] if ids else arguments.model}: warning: {message}"
        )
        for phrases in model.extract_many(texts(), arguments.top):
            FORMATS[arguments.format](ids.popleft(), phrases)
    return int(failed)

"""Options that several commands take."""

import argparse
from typing import Any

from glocal_jax.readers.formats import FORMATS
from glocal_jax.readers.source import Reading


class UsageError(Exception):
    """A wrong call that argparse cannot see by itself."""


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def encoding(name: str) -> str:
    try:
        "a".encode(name, "replace")
    except (LookupError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"no text encoding is named {name!r}") from error
    return name


def add_reading(parser: argparse.ArgumentParser, lines: bool = True) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--input",
        choices=FORMATS,
        metavar="KIND",
        help=f"{', '.join(FORMATS)}; default: by the file's start and name",
    )
    group.add_argument(
        "--encoding", type=encoding, metavar="NAME", help="as cp1250; default: detected"
    )
    group.add_argument(
        "--text-column",
        metavar="NAME",
        help="the column or field of text, or several as title,body; default: text",
    )
    if lines:
        group.add_argument(
            "--lines", action="store_true", help="each line of a text file is a document"
        )


def _is_english_word(word: str) -> bool:
    from glocal_jax.text.tagging import is_known

    return is_known(word)


def reading(arguments: argparse.Namespace) -> Reading:
    lines = getattr(arguments, "lines", False)
    return Reading(
        arguments.input, arguments.text_column, lines, arguments.encoding, _is_english_word
    )


def add_resources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("resources")
    group.add_argument("--gaze", metavar="PATH", help="GECO or ZuCo reading times")
    group.add_argument(
        "--frequencies", metavar="PATH", help="a BNC list for --gaze; default: wordfreq"
    )
    group.add_argument(
        "--spacy", metavar="PIPELINE", help="tag with this spaCy pipeline, for other languages"
    )


def add_backend(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        default="auto",
        metavar="NAME",
        help="what runs the layers: one that `glocal info` lists; default: auto",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    names = "papers (the default), posts, tfidf, textrank, positionrank, kpminer, hatr"
    parser.add_argument("--model", default="papers", help=f"{names}, or a trained model's folder")
    parser.add_argument(
        "--style",
        metavar="NAME",
        help="for papers: author, a text's topics (the default), or indexer, fuller phrases",
    )
    add_backend(parser)
    add_resources(parser)


def model_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Give the arguments of `glocal_jax.load`."""
    names = ("model", "gaze", "frequencies", "spacy", "backend")
    return {name: getattr(arguments, name) for name in names}

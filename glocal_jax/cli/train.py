"""Train a model on your own labelled documents. Run it again to resume."""

import argparse
import dataclasses
import hashlib
from typing import Any

from glocal_jax.cli import options
from glocal_jax.cli.output import complain
from glocal_jax.cli.startup import cache_compilations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("papers", "posts"))
    parser.add_argument(
        "data",
        metavar="DATA",
        help='JSON Lines with "keyphrases", or a folder of text and .key files',
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder for the model")
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--from", dest="start", metavar="MODEL", help="start from a shipped or trained model"
    )
    start.add_argument(
        "--preset",
        choices=("default", "paper"),
        default="default",
        help="from scratch; default: default",
    )
    parser.add_argument(
        "--validation", metavar="DATA", help="default: a fifth of DATA, up to 1,000 documents"
    )
    parser.add_argument(
        "--vectors",
        metavar="PATH",
        help="GloVe, word2vec or fastText: a file or gensim-data name; default: trained on DATA",
    )
    parser.add_argument("--epochs", type=options.positive, metavar="N", help="the most to run")
    parser.add_argument("--learning-rate", type=float, metavar="X")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    options.add_backend(parser)
    options.add_resources(parser)
    options.add_reading(parser, lines=False)


def _check(arguments: argparse.Namespace) -> None:
    problems = {
        "a model given with --from keeps its own vectors": arguments.start and arguments.vectors,
        "--spacy is for papers": arguments.spacy and arguments.kind != "papers",
        "--gaze is for posts": arguments.gaze and arguments.kind != "posts",
        "DATA is read several times, so it cannot be stdin": "-"
        in (arguments.data, arguments.validation),
        "--seed must be from 0 to 2**31 - 1": not 0 <= arguments.seed < 2**31,
        "--learning-rate must be above 0": arguments.learning_rate is not None
        and not arguments.learning_rate > 0,
    }
    for message, found in problems.items():
        if found:
            raise options.UsageError(message)


def _identity(arguments: argparse.Namespace, *sources: Any) -> dict[str, Any]:
    """Give what must be the same for a run to resume: its options, and its documents' content."""
    digest = hashlib.sha256()
    for source in filter(None, sources):
        for document in source:
            digest.update(repr((document.text, document.phrases)).encode())
    names = (
        "kind",
        "start",
        "preset",
        "vectors",
        "learning_rate",
        "seed",
        "gaze",
        "frequencies",
        "spacy",
    )
    return {name: getattr(arguments, name) for name in names} | {"data": digest.hexdigest()}


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    from glocal_jax.cli.labelled import LabelledData
    from glocal_jax.loading import check_backend
    from glocal_jax.recipes import RECIPES, Request
    from glocal_jax.training.runs import Run

    cache_compilations()
    check_backend(arguments.backend)
    how = options.reading(arguments)
    data = LabelledData(arguments.data, how)
    validation = LabelledData(arguments.validation, how) if arguments.validation else None
    request = Request(
        **{field.name: getattr(arguments, field.name) for field in dataclasses.fields(Request)}
    )
    with Run(arguments.out, lambda: _identity(arguments, data, validation), complain) as run:
        RECIPES[arguments.kind](request, data, validation, run)
    return int(data.failed or bool(validation and validation.failed))

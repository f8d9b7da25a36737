"""Train a model on your own labelled documents. Run it again to resume."""

import argparse

from glocal_jax.cli import options
from glocal_jax.cli.output.printing import complain
from glocal_jax.cli.startup import cache_compilations
from glocal_jax.errors import InputError
from glocal_jax.models.training import KINDS, run_recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS)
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


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.cli.labelled import LabelledData
    from glocal_jax.extraction.requests import Request

    if "-" in (arguments.data, arguments.validation):
        raise options.UsageError("DATA is read several times, so it cannot be stdin")
    try:
        request = Request.of({name: getattr(arguments, name) for name in vars(Request())})
        request.check(arguments.kind)
    except InputError as error:
        raise options.UsageError(str(error)) from error
    cache_compilations()
    how = options.reading(arguments)
    data = LabelledData(arguments.data, how)
    validation = LabelledData(arguments.validation, how) if arguments.validation else None
    run_recipe(arguments.kind, request, data, validation, arguments.out, complain)
    return int(data.failed or bool(validation and validation.failed))

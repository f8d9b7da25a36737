"""Score a model on labelled documents."""

import argparse
import itertools
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import glocal_jax
from glocal_jax.cli import options
from glocal_jax.cli.startup import cache_compilations
from glocal_jax.readers.documents import Document

if TYPE_CHECKING:
    from glocal_jax.extraction.scores import Counts

Pairs = Iterable[tuple[Document, list[glocal_jax.Keyphrase]]]
Rows = dict[str, dict[str, float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help='JSON Lines with "keyphrases", or a folder of text and .key files',
    )
    parser.add_argument(
        "--format", choices=("table", "json"), default="table", help="default: table"
    )
    parser.add_argument(
        "--language", default="auto", metavar="CODE", help="such as fr; default: identified"
    )
    options.add_model(parser)
    options.add_reading(parser, lines=False)


def _row(counts: "Counts") -> dict[str, float]:
    return counts.micro()._asdict() | {"macro f1": counts.macro_f1(), "documents": len(counts.gold)}


def _score_ranked(pairs: Pairs) -> Rows:
    from glocal_jax.extraction.scores import CUTOFFS, count_matches, present_gold
    from glocal_jax.text.stemming import stem

    each = [
        ([stem(p.text) for p in found], d.gold, present_gold(d.text, d.gold)) for d, found in pairs
    ]
    rankings, golds, present = zip(*each, strict=True)
    return {
        f"top {k}": _row(count_matches(rankings, golds, k))
        | {"present-only f1": count_matches(rankings, present, k).micro().f1}
        for k in CUTOFFS
    }


def _score_tagged(pairs: Pairs) -> Rows:
    from glocal_jax.extraction.scores import count_sets
    from glocal_jax.posts.labelled import squeezed

    each = [
        ([squeezed(p.text) for p in found], list(map(squeezed, d.phrases or ())))
        for d, found in pairs
    ]
    return {"tagged": _row(count_sets(*zip(*each, strict=True)))}


def _print_table(rows: Rows) -> None:
    first = next(iter(rows.values()))
    widths = {name: max(len(name), 9) for name in first if name != "documents"}
    print(" " * 6, *(name.rjust(width) for name, width in widths.items()), sep="  ")
    for label, row in rows.items():
        print(f"{label:6}", *(f"{row[name]:{widths[name]}.1f}" for name in widths), sep="  ")
    print(f"scored {first['documents']:,} document{'s' * (first['documents'] != 1)}")


def run(arguments: argparse.Namespace) -> int:
    from glocal_jax.cli.labelled import LabelledData

    cache_compilations()
    model = glocal_jax.load(**options.model_options(arguments)).styled(arguments.style)
    data = LabelledData(arguments.data, options.reading(arguments))
    documents, again = itertools.tee(data)
    found = model.extract_many((d.text for d in again), top=15, language=arguments.language)
    pairs = zip(documents, found, strict=True)
    rows = (_score_tagged if model.for_posts else _score_ranked)(pairs)
    if arguments.format == "json":
        print(json.dumps(rows))
    else:
        _print_table(rows)
    return int(data.failed)

"""The word graphs of the fixed suites."""

import functools
import sys

from glocal_jax.bench import workloads
from glocal_jax.graphs import Dataset


def _semeval(data: str) -> Dataset:
    from glocal_jax.corpora.keyphrases import load_corpora

    splits = load_corpora(["semeval"], data)["semeval"]
    return Dataset(workloads.word_graphs(d.text for d in splits.train + splits.validation))


@functools.cache
def word_graphs(data: str | None) -> tuple[str, Dataset]:
    """Give SemEval's 144 training papers as graphs, or without `data` their seeded stand-ins."""
    try:
        if data:
            return "SemEval-2010", _semeval(data)
    except ImportError as error:
        print(f"no word graphs without {error.name}; synthetic ones stand in", file=sys.stderr)
    return "synthetic", Dataset(workloads.STAND_INS["words"][0]())

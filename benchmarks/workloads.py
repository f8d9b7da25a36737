"""The examples of the fixed suites: real ones where the corpora are at hand, else seeded ones."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.sequences.posts import seeded_posts
from glocal_jax.bench.workloads.workload import Task
from glocal_jax.graphs import Dataset

Maker = Callable[[str | None], Task]  # it is given the folder of corpora, if any
_POSTS, _LONGEST_POST = 768, 64


def _semeval(data: str) -> Dataset:
    from experiments.corpora.keyphrases import load_corpora

    splits = load_corpora(["semeval"], data)["semeval"]
    return Dataset(stand_ins.word_graphs(d.text for d in splits.train + splits.validation))


@functools.cache
def word_graphs(data: str | None) -> tuple[str, Callable[[], Iterable[GraphsTuple]]]:
    """Give SemEval's 144 training papers as graphs, or without `data` their seeded stand-ins."""
    try:
        if data:
            return "SemEval-2010", functools.partial(iter, _semeval(data))
    except ImportError as error:
        print(f"no word graphs without {error.name}; synthetic ones stand in", file=sys.stderr)
    return "synthetic", stand_ins.word_like_graphs


@functools.cache
def _posts(data: str | None) -> tuple[str, Callable[[], list[list[str]]]]:
    if not data:
        return "synthetic", functools.partial(seeded_posts, _POSTS, 5, 26)
    from experiments.corpora.downloads import locate
    from experiments.corpora.posts import read_general_twitter
    from glocal_jax.text.post_tokens import tokenise_post

    posts = itertools.islice(read_general_twitter(locate("general-twitter", (), data)), _POSTS)
    words = [[token.form for token in tokenise_post(post.text)][:_LONGEST_POST] for post in posts]
    return "General-Twitter", lambda: words


def on_words(case: Case, systems: tuple[str, ...] = ()) -> Maker:
    return lambda data: Task(case, *word_graphs(data), systems)


def on_posts(case: Case, systems: tuple[str, ...] = ()) -> Maker:
    return lambda data: Task(case, *_posts(data), systems)


def seeded(
    case: Case, examples: Callable[[], Iterable[Any]], systems: tuple[str, ...] = ()
) -> Maker:
    return lambda _: Task(case, "synthetic", examples, systems)


def with_sparse_graph(case: Case, systems: tuple[str, ...]) -> tuple[str, ...]:
    """Add PyG's sparse product as one CUDA graph, which only layers without attention can use."""
    return systems if LAYERS[case.layer].attends else (*systems, "pyg-sparse-graphed")

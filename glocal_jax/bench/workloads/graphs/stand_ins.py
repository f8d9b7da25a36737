"""Graphs for a benchmark that is given none: seeded graphs, and the word graphs of texts."""

from collections.abc import Iterable, Iterator

import numpy as np
from jraph import GraphsTuple

from glocal_jax.bench.workloads.cases import CALLS, Case
from glocal_jax.graphs.convert.edge_lists import make_graph

_LARGE_NODES = 170_000


def zipf_graphs(
    count: int, degree: int, nodes: tuple[int, int] = (400, 800), draws: int = 4
) -> Iterator[GraphsTuple]:
    """Give seeded undirected graphs with `degree` edges a node, and hubs as word graphs have.

    Repeated pairs are dropped, so `draws` pairs are drawn for each edge.
    """
    random = np.random.default_rng(0)
    for _ in range(count):
        n = int(random.integers(*nodes))
        popularity = random.permutation(1 / (np.arange(n) + 10))
        ends = random.choice(n, (2, draws * n * degree), p=popularity / popularity.sum())
        a, b = np.sort(ends, axis=0)
        pairs, first = np.unique((a * n + b)[a != b], return_index=True)
        a, b = np.divmod(pairs[np.argsort(first)[: n * degree // 2]], n)
        receivers, senders = np.divmod(np.sort(np.append(a * n + b, b * n + a)), n)
        yield make_graph(n, senders, receivers)


def word_like_graphs() -> Iterator[GraphsTuple]:
    return zipf_graphs(144, 8)


def small_graphs(count: int = 20_000) -> Iterator[GraphsTuple]:
    return zipf_graphs(count, 4, (10, 41))


def large_graph(n_node: int = _LARGE_NODES) -> Iterator[GraphsTuple]:
    """Give one graph of 14 edges a node. At the usual size, its largest hubs have over 10,000."""
    return zipf_graphs(1, 14, (n_node, n_node + 1), draws=1)


def word_graphs(texts: Iterable[str]) -> Iterator[GraphsTuple]:
    """Give each text's graph of nouns and adjectives. A paper's has about 8 edges a node."""
    from glocal_jax.papers.config import GraphConfig
    from glocal_jax.papers.word_graph import word_graph
    from glocal_jax.text.tokens import tokenise

    config = GraphConfig(words="nouns", window=5, log_beta=False)
    for tokens in map(tokenise, texts):
        graph = word_graph(tokens, np.ones(len(tokens), bool), config)[0]
        if graph.n_node.sum():
            yield graph._replace(nodes=None, edges=None)


SMALL = Case("gat", inputs=32, heads=4, batch_size=128, dropout=0)
LARGE = Case(inputs=128, batch_size=1, measures=CALLS)

"""The graphs that every system is given: saved, made from documents, or seeded."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from jraph import GraphsTuple

from glocal_jax.bench.cases import Case
from glocal_jax.graphs import Dataset
from glocal_jax.graphs.converters import make_graph
from glocal_jax.graphs.fields import edge_ends
from glocal_jax.graphs.packing import parts_of


def zipf_graphs(
    count: int, degree: int, nodes: tuple[int, int] = (400, 800)
) -> Iterator[GraphsTuple]:
    """Give seeded undirected graphs with `degree` edges a node, and hubs as word graphs have."""
    random = np.random.default_rng(0)
    for _ in range(count):
        n = int(random.integers(*nodes))
        popularity = random.permutation(1 / (np.arange(n) + 10))
        a, b = np.sort(random.choice(n, (2, 4 * n * degree), p=popularity / popularity.sum()), 0)
        pairs, first = np.unique((a * n + b)[a != b], return_index=True)
        a, b = np.divmod(pairs[np.argsort(first)[: n * degree // 2]], n)
        receivers, senders = np.divmod(np.sort(np.append(a * n + b, b * n + a)), n)
        yield make_graph(n, senders, receivers)


def small_graphs(count: int = 20_000) -> Iterator[GraphsTuple]:
    return zipf_graphs(count, 4, (10, 41))


# Each stand-in's graphs, and the network that is usual on such graphs.
STAND_INS: dict[str, tuple[Callable[[], Iterable[GraphsTuple]], Case]] = {
    "words": (lambda: zipf_graphs(144, 8), Case()),
    "small": (small_graphs, Case("gat", inputs=32, heads=4, batch_size=128, dropout=0)),
}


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


def own_features(tree: Any) -> np.ndarray | None:
    """Give a graph's `nodes` or `edges` features as a matrix, if it has any."""
    features = tree.get("features") if isinstance(tree, Mapping) else tree
    if not isinstance(features, np.ndarray) or not (
        width := np.prod(features.shape[1:], dtype=int)
    ):
        return None
    return features.reshape(len(features), width)


def workload(examples: Iterable[Any], case: Case) -> Dataset:
    """Keep what the case's network reads. Features of another width give way to seeded ones.

    Loops are dropped, since each system gives each node one in its own way.
    """
    random = np.random.default_rng(0)

    def features(tree: Any, rows: int, width: int) -> np.ndarray:
        own = own_features(tree)
        if own is None or own.shape[1] != width:
            return random.standard_normal((rows, width), np.float32)
        return own.astype(np.float32)

    def prepared(example: Any) -> GraphsTuple:
        graph = parts_of(example)[0]
        n_node, (senders, receivers) = int(graph.n_node.sum()), edge_ends(graph)
        kept, edges = senders != receivers, None
        if case.edge_features:
            edges = {"features": features(graph.edges, len(kept), case.edge_features)[kept]}
        nodes = {"features": features(graph.nodes, n_node, case.inputs)}
        return make_graph(n_node, senders[kept], receivers[kept], nodes, edges)

    return Dataset(map(prepared, examples))


def first_batch(graphs: Iterable[GraphsTuple], case: Case) -> list[GraphsTuple]:
    return list(itertools.islice(itertools.cycle(graphs), case.batch_size))


def with_loops(graph: GraphsTuple) -> GraphsTuple:
    """Do the peers' preparation for them: add loops, and sort the edges by receiver.

    A loop's features are the mean of those of its node's other edges.
    """
    n_node = int(graph.n_node.sum())
    senders, receivers = (np.append(ends, np.arange(n_node)) for ends in edge_ends(graph))
    order, edges = np.lexsort((senders, receivers)), None
    if graph.edges is not None:
        own = graph.edges["features"]
        sums = np.zeros((n_node, own.shape[1]), np.float32)
        np.add.at(sums, graph.receivers, own)
        means = sums / np.bincount(graph.receivers, minlength=n_node).clip(1)[:, None]
        edges = {"features": np.concatenate([own, means], dtype=np.float32)[order]}
    return make_graph(n_node, senders[order], receivers[order], graph.nodes, edges)


def sequences(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Give one batch of seeded posts and their lengths, 13 to 20 tokens, longest first."""
    random = np.random.default_rng(0)
    lengths = np.sort(random.integers(13, 21, case.batch_size, np.int32))[::-1].copy()
    return random.standard_normal((case.batch_size, 20, case.inputs), np.float32), lengths

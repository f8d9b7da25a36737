"""The graphs and weights that every system is given."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
from jraph import GraphsTuple

from glocal_jax import graphs
from glocal_jax.graphs.converters import make_graph

INPUTS, UNITS = 303, 128


@dataclasses.dataclass(frozen=True)
class Case:
    n_graph: int = 16
    heads: int = 8
    degree: int | None = None  # None takes SemEval's word graphs, if they can be had


def semeval_graphs(data: str) -> list[GraphsTuple]:
    """Give SemEval's training papers as graphs of nouns and adjectives, about 8 edges a node."""
    from glocal_jax.corpora.keyphrases import load_corpora
    from glocal_jax.papers.config import GraphConfig
    from glocal_jax.papers.word_graph import word_graph
    from glocal_jax.text.tokens import tokenise

    config = GraphConfig(words="nouns", window=5, log_beta=False)
    splits = load_corpora(["semeval"], data)["semeval"]
    tokens = (tokenise(document.text) for document in splits.train + splits.validation)
    found = (word_graph(t, np.ones(len(t), bool), config)[0] for t in tokens)
    return [graph._replace(nodes=None, edges=None) for graph in found]


def zipf_graphs(count: int, degree: int) -> list[GraphsTuple]:
    """Give seeded undirected graphs of 400 to 800 nodes, with hubs as word graphs have."""
    random, found = np.random.default_rng(0), []
    for _ in range(count):
        n = int(random.integers(400, 800))
        popularity = random.permutation(1 / (np.arange(n) + 10))
        a, b = np.sort(random.choice(n, (2, 4 * n * degree), p=popularity / popularity.sum()), 0)
        pairs, first = np.unique((a * n + b)[a != b], return_index=True)
        a, b = np.divmod(pairs[np.argsort(first)[: n * degree // 2]], n)
        receivers, senders = np.divmod(np.sort(np.append(a * n + b, b * n + a)), n)
        found.append(make_graph(n, senders, receivers))
    return found


def write_workload(path: Path, case: Case, source: list[GraphsTuple]) -> tuple[int, int]:
    """Save a case for the workers, and give its numbers of real nodes and edges."""
    chosen = list(itertools.islice(itertools.cycle(source), case.n_graph))
    batch = graphs.batch(chosen)
    n_node, n_edge = int(batch.n_node[:-1].sum()), int(batch.n_edge[:-1].sum())
    random = np.random.default_rng(0)

    def normal(*shape: int, scale: float = 0.1) -> np.ndarray:
        return random.standard_normal(shape, np.float32) * np.float32(scale)

    arrays = {
        "features": normal(n_node, INPUTS, scale=1),
        "senders": batch.senders[:n_edge],
        "receivers": batch.receivers[:n_edge],
        "n_node": batch.n_node[:-1],
        "n_edge": batch.n_edge[:-1],
    }
    for layer, inputs in enumerate((INPUTS, UNITS)):
        arrays[f"kernel{layer}"] = normal(inputs, UNITS, scale=inputs**-0.5)
        arrays[f"sender_attention{layer}"] = normal(case.heads, UNITS // case.heads)
        arrays[f"receiver_attention{layer}"] = normal(case.heads, UNITS // case.heads)
        arrays[f"bias{layer}"] = normal(UNITS)
    np.savez(path, allow_pickle=False, **arrays)
    return n_node, n_edge


def epoch_shapes(source: list[GraphsTuple]) -> dict[str, float]:
    """Count the shapes, hence compilations, and the padding of one shuffled epoch."""
    shapes, real, total = set(), 0, 0
    for batch in graphs.Batcher(source, 16, shuffle=True):
        sizes = np.asarray(batch.n_node)
        shapes.add((int(sizes.sum()), len(batch.senders), len(sizes)))
        real, total = real + np.trim_zeros(sizes, "b")[:-1].sum(), total + sizes.sum()
    return {"compilations": len(shapes), "padded_percent": float(100 * (1 - real / total))}

"""One graph for a document: stems are nodes, and words that meet are joined."""

import itertools

import numpy as np
from jaxtyping import Bool, Int
from jraph import GraphsTuple

from glocal_jax.extraction import WordGraph
from glocal_jax.graphs import positionrank, textrank
from glocal_jax.graphs.converters import make_graph
from glocal_jax.papers.config import GraphConfig
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens


def word_graph(
    tokens: Tokens, in_body: Bool[np.ndarray, " token"], config: GraphConfig
) -> tuple[GraphsTuple, Int[np.ndarray, " token"]]:
    """Give the graph, and each token's node or -1.

    Nodes hold "beta", computed on the whole graph before any node is dropped, their stem's "key",
    its "count" and the "first" token it occurs at, counted within the body.
    """
    last_tag = Tag.NUMBER if config.words == "content" else Tag.ADJECTIVE
    at = np.flatnonzero(in_body & (tokens.tags <= last_tag))
    position = (np.cumsum(in_body) - 1)[at]
    keys, first, node, counts = np.unique(
        tokens.keys[at], return_index=True, return_inverse=True, return_counts=True
    )
    n = len(keys)

    pairs = [np.zeros(0, np.int64)]
    for gap in range(1, config.window):
        a, b = node[:-gap], node[gap:]
        meet = (a != b) & (config.filtered | (at[gap:] - at[:-gap] < config.window))
        pairs += [a[meet] * n + b[meet], b[meet] * n + a[meet]]
    edges, meetings = np.unique(np.concatenate(pairs), return_counts=True)
    receivers, senders = np.divmod(edges, max(n, 1))
    weights = (meetings if config.weighted else np.ones(len(edges))).astype(np.float32)

    whole = make_graph(n, senders, receivers, edges={"weight": weights})
    if config.walk == "positionrank":
        beta = positionrank(whole, np.bincount(node, 1 / (position + 1), n), scale=config.scale)
    else:
        beta = textrank(whole, scale=config.scale)

    kept = np.sort(np.lexsort((first, -beta))[: config.max_nodes])
    renumbered = np.full(n, -1, np.int32)
    renumbered[kept] = np.arange(len(kept))
    senders, receivers = renumbered[senders], renumbered[receivers]
    inside = (senders >= 0) & (receivers >= 0)
    nodes = {
        "beta": np.log1p(beta[kept]) if config.log_beta else beta[kept],
        "key": keys[kept],
        "count": counts[kept].astype(np.int32),
        "first": position[first[kept]].astype(np.int32),
    }
    graph = make_graph(
        len(kept), senders[inside], receivers[inside], nodes, {"weight": weights[inside]}
    )
    # By stem, so that "learning" finds the node of "learned" whatever its own tag.
    known = np.array([word.key for word in tokens.words], np.uint64)
    at_key = np.searchsorted(keys, known)
    found = np.append(keys, np.uint64(0))[at_key] == known
    node_of_word = np.where(found, np.append(renumbered, -1)[at_key], -1)
    return graph, np.where(tokens.tags <= Tag.NUMBER, node_of_word[tokens.word], -1)


def central_words(tokens: Tokens, graph: GraphsTuple, weights: np.ndarray, size: int) -> WordGraph:
    """Cut a graph down to the words with the highest β, each in its commonest spelling."""
    beta, keys = graph.nodes["beta"], graph.nodes["key"]
    spelling = {}
    for i in np.argsort(np.bincount(tokens.word), kind="stable"):
        spelling[tokens.words[i].key] = tokens.words[i].text
    ranked = (
        n for n in np.argsort(-beta, kind="stable").tolist() if spelling[int(keys[n])][:1].isalpha()
    )
    index = {node: i for i, node in enumerate(itertools.islice(ranked, size))}
    edges = zip(graph.senders.tolist(), graph.receivers.tolist(), weights.tolist(), strict=True)
    inside = [(index[a], index[b], weight) for a, b, weight in edges if a in index and b in index]
    words = [spelling[int(keys[node])] for node in index]
    return WordGraph(words, beta[list(index)].tolist(), sorted(inside, key=lambda edge: -edge[2]))

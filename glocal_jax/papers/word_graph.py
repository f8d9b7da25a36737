"""Build a document's graph: stems are nodes, and words that occur close together are joined.

The graph may also have a node for each passage: an opening sentence, or a later section.
"""

import itertools
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Int
from jraph import GraphsTuple

from glocal_jax.extraction import WordGraph
from glocal_jax.graphs import walks
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.papers.config import GraphConfig
from glocal_jax.text.compiled import compiled
from glocal_jax.text.keys import find
from glocal_jax.text.layout import headings
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens

# With `edge_features`: the log count of meetings, their mean nearness and mean direction, and for
# an edge of a passage the log count of the word there.
EDGE_FEATURES = 4


def _iterate(*arguments: Any) -> np.ndarray:
    twin = compiled("walk")
    return np.frombuffer(twin(*arguments)) if twin else walks.iterate(*arguments)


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

    whole = _joined(node, at, n, config)
    restart = (
        np.bincount(node, 1 / (position + 1), n) if config.walk == "positionrank" else np.ones(n)
    )
    weights = whole.edges["weight"]
    beta = walks.on_host(whole, weights, restart, walks.DAMPING, config.scale, _iterate)

    kept = np.ones(n, bool)
    if n > config.max_nodes:
        kept[np.lexsort((first, -beta))[config.max_nodes :]] = False
    nodes = {
        "beta": np.log1p(beta) if config.log_beta else beta,
        "key": keys,
        "count": counts.astype(np.int32),
        "first": position[first].astype(np.int32),
    }
    graph, place = subgraph(whole._replace(nodes=nodes), kept)
    # By stem, so that "learning" finds the node of "learned" whatever its own tag.
    node_of_word = place[find(keys, tokens.word_keys)]
    return graph, np.where(tokens.tags <= Tag.NUMBER, node_of_word[tokens.word], -1)


def _joined(node: np.ndarray, at: np.ndarray, n: int, config: GraphConfig) -> GraphsTuple:
    """Join the nodes that meet, given the node and the token of each of the graph's words."""
    meetings, distances = [np.zeros(0, np.int64)], [np.zeros(0)]
    for gap in range(1, config.window):
        a, b, apart = node[:-gap], node[gap:], at[gap:] - at[:-gap]
        meet = (a != b) & (config.filtered | (apart < config.window))
        a, b, apart = a[meet], b[meet], apart[meet]
        meetings += [a * n + b, b * n + a]
        distances += [-apart, apart]
    edges, counts = np.unique(np.concatenate(meetings), return_counts=True)
    fields = {"weight": (counts if config.weighted else np.ones(len(edges))).astype(np.float32)}
    if config.edge_features:
        edge, distance = edges.searchsorted(np.concatenate(meetings)), np.concatenate(distances)
        means = [
            np.bincount(edge, x, len(edges)) / counts
            for x in (1 / abs(distance), np.sign(distance))
        ]
        fields["features"] = np.stack([np.log(counts), *means, 0 * counts], 1, dtype=np.float32)
    receivers, senders = np.divmod(edges, max(n, 1))
    return make_graph(n, senders, receivers, edges=fields)


def subgraph(
    graph: GraphsTuple, kept: Bool[np.ndarray, " node"]
) -> tuple[GraphsTuple, Int[np.ndarray, " node_and_one"]]:
    """Keep some nodes, and give each node's new number: -1 if it is dropped, or was -1."""
    place = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
    if kept.all():
        return graph, place
    senders, receivers = place[graph.senders], place[graph.receivers]
    inside = (senders >= 0) & (receivers >= 0)
    nodes = {name: values[kept] for name, values in graph.nodes.items()}
    edges = {name: values[inside] for name, values in graph.edges.items()}
    return make_graph(int(kept.sum()), senders[inside], receivers[inside], nodes, edges), place


def central_words(tokens: Tokens, graph: GraphsTuple, weights: np.ndarray, size: int) -> WordGraph:
    """Cut a graph down to the words with the highest β, each in its commonest spelling."""
    beta, keys = graph.nodes["beta"], graph.nodes["key"]
    rarest_first = np.argsort(np.bincount(tokens.word), kind="stable")
    spelling = {int(tokens.word_keys[i]): tokens.words[i] for i in rarest_first}
    ranked = (
        n for n in np.argsort(-beta, kind="stable").tolist() if spelling[int(keys[n])][:1].isalpha()
    )
    index = {node: i for i, node in enumerate(itertools.islice(ranked, size))}
    edges = zip(graph.senders.tolist(), graph.receivers.tolist(), weights.tolist(), strict=True)
    inside = [(index[a], index[b], weight) for a, b, weight in edges if a in index and b in index]
    words = [spelling[int(keys[node])] for node in index]
    return WordGraph(words, beta[list(index)].tolist(), sorted(inside, key=lambda edge: -edge[2]))


_OPENING = 300  # tokens in which each sentence is a passage
_SECTION = 500  # the fewest tokens in a later passage; one with no heading ends at twice this
_MOST_PASSAGES = 48  # passages


def find_passages(
    tokens: Tokens, node_of_token: Int[np.ndarray, " token"]
) -> Int[np.ndarray, "3 link"]:
    """Give each passage's number, a word's node, and how often the word occurs there."""
    opens = np.roll(tokens.tags[:_OPENING] == Tag.STOP, 1) | tokens.opens_paragraph[:_OPENING]
    starts = [*np.flatnonzero(opens)[1 : _MOST_PASSAGES // 2], _OPENING]
    titled = np.flatnonzero(tokens.opens_line)[headings(tokens)[1]]
    while starts[-1] < len(tokens) and len(starts) < _MOST_PASSAGES:
        later = titled[titled >= starts[-1] + _SECTION]
        starts.append(later.min(initial=starts[-1] + 2 * _SECTION))
    at = np.flatnonzero(node_of_token >= 0)
    passage = np.searchsorted(starts, at, side="right")
    links, counts = np.unique((passage << 32) + node_of_token[at], return_counts=True)
    return np.array([links >> 32, links & 0xFFFFFFFF, counts], np.int32)


def with_passages(
    graph: GraphsTuple, links: Int[np.ndarray, "3 link"], place: Int[np.ndarray, " node"]
) -> GraphsTuple:
    """Add passages after the words, whose nodes `place` renumbers. A passage has β = 1.

    A node's last feature is 0 for a word, and for a passage falls with its number.
    """
    passage, word, count = links[:, place[links[1]] >= 0]
    n_word, n_passage = graph.n_node[0], passage.max(initial=-1) + 1
    nodes = jax.tree.map(
        lambda x: np.concatenate([x, np.zeros((n_passage, *x.shape[1:]), x.dtype)]), graph.nodes
    )
    nodes["beta"][n_word:] = 1
    order = np.append(np.zeros(n_word), 1 + 2 / np.arange(1, n_passage + 1))
    nodes["features"] = np.column_stack([nodes["features"], order.astype(np.float32)])
    weight = np.tile(count, 2).astype(np.float32)
    added = {
        "weight": weight,
        "features": np.log1p(weight)[:, None]
        * np.eye(1, EDGE_FEATURES, EDGE_FEATURES - 1, np.float32),
    }
    ends = n_word + passage, place[word]
    return make_graph(
        n_word + n_passage,
        np.concatenate([graph.senders, *ends]),
        np.concatenate([graph.receivers, *ends[::-1]]),
        nodes,
        {name: np.concatenate([old, added[name]]) for name, old in graph.edges.items()},
    )

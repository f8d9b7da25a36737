"""Nodes for a document's first sentences and its sections, each joined to its words."""

import jax
import numpy as np
from jaxtyping import Int
from jraph import GraphsTuple

from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.papers.word_graph import EDGE_FEATURES
from glocal_jax.text.layout import headings
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens

_OPENING = 300  # tokens in which each sentence is a passage
_SECTION = 500  # the fewest tokens in a later passage; one with no heading ends at twice this
_MOST = 48


def find_passages(
    tokens: Tokens, node_of_token: Int[np.ndarray, " token"]
) -> Int[np.ndarray, "3 link"]:
    """Give each passage's number, a word's node, and how often the word occurs there."""
    opens = np.roll(tokens.tags[:_OPENING] == Tag.STOP, 1) | tokens.opens_paragraph[:_OPENING]
    starts = [*np.flatnonzero(opens)[1 : _MOST // 2], _OPENING]
    titled = np.flatnonzero(tokens.opens_line)[headings(tokens)[1]]
    while starts[-1] < len(tokens) and len(starts) < _MOST:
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

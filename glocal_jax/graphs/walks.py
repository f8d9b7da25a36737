"""Random-walk scores of nodes, by power iteration: in float64 on the host, and in JAX under `jit`.

A walk that reaches a node with no way out restarts, so that mass comes back in proportion to
`restart`. Scaling the scores at the end does the same, so no step needs a sum over each graph.
"""

import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from jraph import GraphsTuple

from glocal_jax.graphs.fields import (
    check_edges,
    device_ends,
    edge_ends,
    edge_weights,
    graph_of_node,
    is_traced,
)

Scores = np.ndarray | Array
DAMPING = 0.85
Scale = Literal["mean", "sum", "length"]
_TINY = 1e-300  # stands for a divisor of 0, whose dividend is 0 too


def textrank(graph: GraphsTuple, *, damping: float = DAMPING, scale: Scale = "mean") -> Scores:
    """Give each node's TextRank score, which is the β that `GlocalConv` weights neighbours by.

    It is `pagerank` with even restarts (Mihalcea and Tarau, 2004; Eq. 11 of the Glocal paper).

    Args:
        graph: a graph, or a batch of graphs, each of which is scored alone.
        damping: the chance that the walk follows an edge rather than restarts.
        scale: what is set to 1 in each graph: the "mean", the "sum" or the Euclidean "length".

    Returns:
        A float32 score for each node.

    Example:
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> path = graphs.from_scipy(csr_array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]))
        >>> graphs.textrank(path).round(2)
        array([0.77, 1.46, 0.77], dtype=float32)
    """
    return pagerank(graph, damping=damping, scale=scale)


def positionrank(
    graph: GraphsTuple,
    inverse_positions: Float[ArrayLike, " node"],
    *,
    damping: float = DAMPING,
    scale: Scale = "mean",
) -> Scores:
    """Give each word's PositionRank score, which favours words that come early and often.

    It is `pagerank` that restarts by `inverse_positions` (Florescu and Caragea, 2017).

    Args:
        graph: a graph of words, or a batch of them, each of which is scored alone.
        inverse_positions: each word's sum of 1 / position over its occurrences, counted from 1.
        damping: the chance that the walk follows an edge rather than restarts.
        scale: what is set to 1 in each graph: the "mean", the "sum" or the Euclidean "length".

    Returns:
        A float32 score for each node.

    Example:
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> path = graphs.from_scipy(csr_array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]))
        >>> graphs.positionrank(path, [1, 1 / 2, 1 / 3]).round(2)
        array([0.86, 1.44, 0.7 ], dtype=float32)
    """
    return pagerank(graph, inverse_positions, damping=damping, scale=scale)


def pagerank(
    graph: GraphsTuple,
    restart: Float[ArrayLike, " node"] | None = None,
    *,
    damping: float = DAMPING,
    scale: Scale = "sum",
) -> Scores:
    """Give each node's PageRank: how often a random walk is there. Before scaling,

        score[i] = restart[i] + damping * sum(share[e] * score[j] for each edge e from j to i)

    where an edge's share is its part of its sender's outgoing weight. The weights are
    `edges["weight"]`, or `edges` itself if that is one number an edge, or else 1. A walk restarts
    at a node with no way out.

    Args:
        graph: a graph, or a batch of graphs, each of which is scored alone.
        restart: a weight for each node, by which the walk restarts; by default evenly. A graph
            whose weights are all zero, as padding's are, scores zero.
        damping: the chance that the walk follows an edge rather than restarts.
        scale: what is set to 1 in each graph: the "mean", the "sum" or the Euclidean "length".

    Returns:
        A float32 score for each node. It is a NumPy array, computed in float64, unless the call
        is under `jit`, `grad` or `vmap`.

    Example:
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> path = graphs.from_scipy(csr_array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]))
        >>> graphs.pagerank(path).round(2)
        array([0.26, 0.49, 0.26], dtype=float32)
    """
    if not 0 <= damping < 1:
        raise ValueError(f"damping must be at least 0 and below 1, not {damping}")
    if scale not in ("mean", "sum", "length"):
        raise ValueError(f'scale must be "mean", "sum" or "length", not {scale!r}')
    is_under_jit = is_traced((graph, restart))
    n_node = _count_nodes(graph, restart)
    check_edges(graph, n_node)
    if restart is None:
        restart = np.ones(n_node)
    if np.shape(restart) != (n_node,):
        raise ValueError(f"{n_node} nodes need as many weights, not shape {np.shape(restart)}")
    senders, _ = edge_ends(graph)
    given_weights = edge_weights(graph)
    weights = np.ones(len(senders)) if given_weights is None else given_weights
    if is_under_jit:
        return on_device(graph, weights, restart, damping, scale)
    return on_host(graph, weights, restart, damping, scale)


def _count_nodes(graph: GraphsTuple, restart: ArrayLike | None) -> int:
    if not is_traced(graph.n_node):
        return int(np.sum(np.asarray(graph.n_node)))
    leaves = jax.tree.leaves((graph.nodes, restart))
    if not leaves:
        raise ValueError("under jit the graph needs node features, which give the number of nodes")
    return len(leaves[0])


def _steps(damping: float, error: float) -> int:
    return math.ceil(math.log(error) / math.log(damping)) if damping else 0


def iterate(
    senders: np.ndarray, receivers: np.ndarray, shares: np.ndarray, restart: np.ndarray, n_step: int
) -> np.ndarray:
    """Pass `shares` of the scores along the edges and add `restart`, again and again."""
    import scipy.sparse

    n_node = len(restart)
    transition = scipy.sparse.csr_array((shares, (receivers, senders)), shape=(n_node, n_node))
    scores = restart
    for _ in range(n_step):
        scores = transition @ scores + restart
    return scores


def on_host(
    graph: GraphsTuple,
    weights: ArrayLike,
    restart: ArrayLike,
    damping: float,
    scale: Scale,
    iterate: Callable[..., np.ndarray] = iterate,
) -> np.ndarray:
    weights = np.asarray(weights, float)
    restart = np.asarray(restart, float)
    for values in (weights, restart):
        if not (np.isfinite(values).all() and (values >= 0).all()):
            raise ValueError("edge and restart weights must be finite and not negative")
    senders, receivers = (np.asarray(ends, np.int32) for ends in edge_ends(graph))
    outgoing = np.bincount(senders, weights, len(restart))
    shares = damping * weights / outgoing.clip(_TINY)[senders]
    scores = iterate(senders, receivers, shares, restart, _steps(damping, 1e-9))

    sizes = np.asarray(graph.n_node)
    graph_ids = np.repeat(np.arange(len(sizes)), sizes)
    if scale == "length":
        norms = np.sqrt(np.bincount(graph_ids, scores**2, len(sizes)))
    else:
        norms = np.bincount(graph_ids, scores, len(sizes))
    if scale == "mean":
        norms = norms / sizes.clip(1)
    return (scores / norms.clip(_TINY)[graph_ids]).astype(np.float32)


def _divisor(x: Array) -> Array:
    return jnp.where(x > 0, x, 1)


def on_device(
    graph: GraphsTuple, weights: ArrayLike, restart: ArrayLike, damping: float, scale: Scale
) -> Array:
    restart = jnp.asarray(restart, jnp.float32)
    n_node = len(restart)
    senders, receivers = device_ends(graph)
    present = (jnp.minimum(senders, receivers) >= 0) & (jnp.maximum(senders, receivers) < n_node)
    weights = jnp.where(present, jnp.asarray(weights, jnp.float32), 0)
    outgoing = jax.ops.segment_sum(weights, senders, n_node)
    shares = damping * weights / _divisor(outgoing)[senders]

    def step(_: int, scores: Array) -> Array:
        return jax.ops.segment_sum(shares * scores[senders], receivers, n_node) + restart

    scores = jax.lax.fori_loop(0, _steps(damping, 1e-7), step, step(0, restart))

    sizes = jnp.asarray(graph.n_node)
    graph_ids = graph_of_node(graph, n_node)
    if scale == "length":
        norms = jnp.sqrt(_divisor(jax.ops.segment_sum(scores**2, graph_ids, len(sizes))))
    else:
        norms = jax.ops.segment_sum(scores, graph_ids, len(sizes))
    if scale == "mean":
        norms = norms / _divisor(sizes)
    return scores / _divisor(norms)[graph_ids]

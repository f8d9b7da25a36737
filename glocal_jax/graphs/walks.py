"""Random-walk scores: in float64 on the host, and in JAX when called under `jit`, `grad` or `vmap`.

Each graph of a batch is scored on its own. A walk follows edges from sender to receiver, in
proportion to `edges["weight"]` if there is one, and restarts at a node with no way out.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jraph import GraphsTuple

from glocal_jax.graphs.fields import (
    check_edges,
    device_ends,
    edge_ends,
    edge_weights,
    graph_of_node,
    is_traced,
)

Scale = Literal["mean", "sum", "length"]
DAMPING = 0.85


def textrank(graph: GraphsTuple, *, damping: float = DAMPING, scale: Scale = "mean") -> Any:
    """Give each node's TextRank score, the β of Eq. 11. By default a graph's scores average 1."""
    return pagerank(graph, damping=damping, scale=scale)


def positionrank(
    graph: GraphsTuple, inverse_positions: Any, *, damping: float = DAMPING, scale: Scale = "mean"
) -> Any:
    """Give PositionRank scores, from each word's sum of 1 / position, counted from 1."""
    return pagerank(graph, inverse_positions, damping=damping, scale=scale)


def pagerank(
    graph: GraphsTuple, restart: Any = None, *, damping: float = DAMPING, scale: Scale = "sum"
) -> Any:
    """Give PageRank scores, personalised if `restart` gives each node a weight.

    `scale` sets each graph's "sum", "mean" or Euclidean "length" to 1. A graph whose restart
    weights are all zero, as padding's are, scores zero.
    """
    if not 0 <= damping < 1:
        raise ValueError(f"damping must be at least 0 and below 1, not {damping}")
    if scale not in ("mean", "sum", "length"):
        raise ValueError(f'scale must be "mean", "sum" or "length", not {scale!r}')
    traced = is_traced((graph, restart))
    n_node = _count_nodes(graph, restart)
    check_edges(graph, n_node)
    if restart is not None and np.shape(restart) != (n_node,):
        raise ValueError(f"{n_node} nodes need as many weights, not shape {np.shape(restart)}")
    weights = edge_weights(graph)
    weights = np.ones(len(edge_ends(graph)[0])) if weights is None else weights
    restart = np.ones(n_node) if restart is None else restart
    # Mass lost at dead ends would come back in proportion to `restart`, so scaling at the end
    # does the same, and no step needs a sum over each graph.
    return (_on_device if traced else on_host)(graph, weights, restart, damping, scale)


def _count_nodes(graph: GraphsTuple, restart: Any) -> int:
    if not is_traced(graph.n_node):
        return int(np.sum(np.asarray(graph.n_node)))
    leaves = jax.tree.leaves((graph.nodes, restart))
    if not leaves:
        raise ValueError("under jit the graph needs node features, which give the number of nodes")
    return len(leaves[0])


def _steps(damping: float, error: float) -> int:
    return math.ceil(math.log(error) / math.log(damping)) if damping else 0


def iterate(senders: Any, receivers: Any, shares: Any, restart: Any, n_step: int) -> np.ndarray:
    """Pass `shares` of the scores along the edges and add `restart`, again and again."""
    import scipy.sparse

    step = scipy.sparse.csr_array((shares, (receivers, senders)), shape=(len(restart),) * 2)
    scores = restart
    for _ in range(n_step):
        scores = step @ scores + restart
    return scores


def on_host(
    graph: GraphsTuple,
    weights: Any,
    restart: Any,
    damping: float,
    scale: Scale,
    iterate: Callable[..., np.ndarray] = iterate,
) -> Any:
    weights, restart = np.asarray(weights, float), np.asarray(restart, float)
    if not all(np.isfinite(w).all() and (w >= 0).all() for w in (weights, restart)):
        raise ValueError("edge and restart weights must be finite and not negative")
    senders, receivers = (np.asarray(ends, np.int32) for ends in edge_ends(graph))
    n, sizes = len(restart), np.asarray(graph.n_node)
    shares = damping * weights / np.bincount(senders, weights, n).clip(1e-300)[senders]
    scores = iterate(senders, receivers, shares, restart, _steps(damping, 1e-9))
    owner = np.repeat(np.arange(len(sizes)), sizes)
    if scale == "length":
        norms = np.sqrt(np.bincount(owner, scores**2, len(sizes)))
    else:
        norms = np.bincount(owner, scores, len(sizes)) / (sizes.clip(1) if scale == "mean" else 1)
    return (scores / norms.clip(1e-300)[owner]).astype(np.float32)


def _on_device(graph: GraphsTuple, weights: Any, restart: Any, damping: float, scale: Scale) -> Any:
    weights, restart = jnp.asarray(weights, jnp.float32), jnp.asarray(restart, jnp.float32)
    senders, receivers = device_ends(graph)
    n, sizes = len(restart), jnp.asarray(graph.n_node)

    def positive(x: jax.Array) -> jax.Array:
        return jnp.where(x > 0, x, 1)

    exist = (jnp.minimum(senders, receivers) >= 0) & (jnp.maximum(senders, receivers) < n)
    weights = jnp.where(exist, weights, 0)
    shares = damping * weights / positive(jax.ops.segment_sum(weights, senders, n))[senders]

    def step(_: int, scores: jax.Array) -> jax.Array:
        return jax.ops.segment_sum(shares * scores[senders], receivers, n) + restart

    scores = jax.lax.fori_loop(0, _steps(damping, 1e-7), step, step(0, restart))
    owner = graph_of_node(graph, n)
    if scale == "length":
        norms = jnp.sqrt(positive(jax.ops.segment_sum(scores**2, owner, len(sizes))))
    else:
        norms = jax.ops.segment_sum(scores, owner, len(sizes))
        norms = positive(norms / positive(sizes) if scale == "mean" else norms)
    return scores / norms[owner]

"""PageRank by power iteration: in float64 on the host, and in JAX under a transformation.

Mass lost at dead ends would come back in proportion to `restart`. Scaling at the end does the
same, so no step needs a sum over each graph.
"""

import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike
from jraph import GraphsTuple

from glocal_jax.graphs.fields import device_ends, edge_ends, graph_of_node

Scale = Literal["mean", "sum", "length"]
_TINY = 1e-300  # stands for a divisor of 0, whose dividend is 0 too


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

"""GAT and Glocal attention as pure functions."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn.graph_io import project, read_beta, read_edges, read_features, write_features
from glocal_jax.nn.parameters import Params
from glocal_jax.ops.randomness import check_rate


class AttentionWeights(NamedTuple):
    """The α of Eq. 7, before β and dropout. For each node and head they sum to one."""

    edges: Float[Array, "edge head"]  # in input order; 0 for a loop that `nodes` accounts for
    nodes: Float[Array, "node head"]  # each node's attention to itself; 0 without self_loops


@jax.named_scope("glocal_conv")
def glocal_conv(
    params: Params,
    graph: GraphsTuple,
    *,
    beta: Any = None,
    concat: bool = True,
    self_loops: bool = True,
    normalise_beta: bool = False,
    dropout: float = 0.0,
    key: PRNGKeyArray | None = None,
    return_weights: bool = False,
    backend: ops.Backend = "auto",
    dtype: Any = None,
) -> Any:
    """Apply Glocal attention, with no activation: Eq. 13, or Eq. 12 given a "beta_kernel".

    `dropout` applies to the attention weights, and only when there is a `key`. With
    `normalise_beta`, the weights that β enters are rescaled to sum to one at each node.
    """
    check_rate(dropout)
    features = read_features(graph, dtype)
    n_node, (heads, width) = len(features), params["sender_attention"].shape
    beta = read_beta(graph, beta, n_node)
    additive = "beta_kernel" in params
    drops = key is not None and dropout > 0
    a = ops.Attention(
        values=project(features, params["kernel"]).reshape(n_node, heads, width),
        sender_attention=jnp.asarray(params["sender_attention"], jnp.float32),
        receiver_attention=jnp.asarray(params["receiver_attention"], jnp.float32),
        beta=jnp.ones_like(beta) if additive else beta,
        edges=read_edges(graph, n_node, skip_loops=self_loops),
        seed=ops.seed_from(key) if key is not None and drops else jnp.zeros(2, jnp.uint32),
        rate=float(dropout) if drops else 0.0,
    )
    out = ops.attend(a, backend)
    if additive:
        values = project(features, params["beta_kernel"])
        out += _beta_sum(values, beta, a.edges, normalise_beta, backend).reshape(out.shape)
    elif normalise_beta:
        out = _divide(out, _total_weight(a, backend))
    out = out.reshape(n_node, heads * width) if concat else out.mean(axis=1)
    result = write_features(graph, out, params, features.dtype)
    return (result, AttentionWeights(*ops.attention_weights(a))) if return_weights else result


def gat_conv(params: Params, graph: GraphsTuple, **options: Any) -> Any:
    """Apply GAT (Eq. 8 to 10), which is `glocal_conv` with β = 1 and takes its other options."""
    return glocal_conv(params, graph, beta=jnp.ones(len(read_features(graph))), **options)


def _divide(sums: Array, totals: Array) -> Array:
    return sums / jnp.where(totals == 0, 1, totals)


def _beta_sum(
    values: Array, beta: Array, edges: ops.Edges, normalise: bool, backend: ops.Backend
) -> Array:
    """Give the second sum of Eq. 12."""

    def over_neighbours(rows: Array) -> Array:
        total = ops.propagate(rows, jnp.ones(len(edges.senders), jnp.float32), edges, backend)
        return total + rows if edges.skip_loops else total

    sums = over_neighbours(values * beta[:, None])
    return _divide(sums, over_neighbours(beta[:, None])) if normalise else sums


def _total_weight(a: ops.Attention, backend: ops.Backend) -> Float[Array, "node head 1"]:
    """Sum α times β at each node, by attending to a 1 that travels beside the two logits."""
    as_sender, as_receiver = a.logits()
    pick = jnp.broadcast_to(jnp.eye(3, dtype=jnp.float32)[:, None], (3, as_sender.shape[1], 3))
    ones = dataclasses.replace(
        a,
        values=jnp.stack([as_sender, as_receiver, jnp.ones_like(as_sender)], axis=-1),
        sender_attention=pick[0],
        receiver_attention=pick[1],
        rate=0.0,
    )
    return ops.attend(ones, backend)[..., 2:]

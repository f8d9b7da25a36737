"""What all attention layers share, and attention with one's own logits."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.nn.graph_io import (
    as_floats,
    read_beta,
    read_edge_features,
    read_edges,
    write_features,
)
from glocal_jax.nn.parameters import Params
from glocal_jax.ops.randomness import check_rate


class AttentionWeights(NamedTuple):
    """The α of Eq. 7, before β and dropout. For each node and head they sum to one."""

    edges: Float[Array, "edge head"]  # in input order; 0 for a loop that `nodes` accounts for
    nodes: Float[Array, "node head"]  # each node's attention to itself; 0 without self_loops


@jax.named_scope("attend")
def attend(
    graph: GraphsTuple,
    values: Float[Array, "node head width"],
    logits: Float[Array, "edge head"],
    beta: Any = None,
    backend: ops.Backend = "auto",
    *,
    dropout: float = 0.0,
    key: PRNGKeyArray | None = None,
) -> Float[Array, "node head width"]:
    """Sum neighbours' values, weighted by the softmax of `logits` over each receiver's edges.

    No loops are added, and a node with no edges gets zeros. A logit of -inf masks its edge. A
    `beta` scales each sender after the softmax. `dropout` applies only when there is a `key`.
    """
    values, logits = as_floats(values), jnp.asarray(logits, jnp.float32)
    if values.ndim != 3:
        raise ValueError(f"values must be a [node, head, width] array, not of shape {values.shape}")
    edges = read_edges(graph, len(values))
    if logits.shape != (wanted := (len(edges.senders), values.shape[1])):
        raise ValueError(f"logits must be an [edge, head] array, {wanted}, not {logits.shape}")
    beta = None if beta is None else read_beta(graph, beta, len(values))
    a = operands(
        values.astype(jnp.float32), edges, beta, dropout, key, values.dtype, edge_logits=logits
    )
    return ops.attend(a, backend).astype(values.dtype)


def operands(
    values: Float[Array, "node head width"],
    edges: ops.Edges,
    beta: Float[Array, " node"] | None,
    dropout: float,
    key: PRNGKeyArray | None,
    dtype: Any,
    *,
    vectors: tuple[Array, Array] | None = None,
    self_loops: bool = False,
    edge_logits: Float[Array, "message head"] | None = None,
    slope: float = 1.0,
) -> ops.Attention:
    """With no attention `vectors` and a slope of 1, the logits are `edge_logits` as they stand."""
    check_rate(dropout)
    key = key if dropout else None
    sender, receiver = vectors or (None, None)
    return ops.Attention(
        values,
        edges,
        self_loops,
        sender_attention=sender,
        receiver_attention=receiver,
        edge_logits=edge_logits,
        beta=beta,
        seed=None if key is None else ops.seed_from(key),
        rate=0.0 if key is None else float(dropout),
        slope=float(slope),
        bfloat16=dtype == jnp.bfloat16,
    )


def message_features(
    graph: GraphsTuple, size: int, edges: ops.Edges, self_loops: bool, backend: ops.Backend
) -> Float[Array, "message feature"]:
    """Give the edges' features, and for each added loop the mean of its node's incoming ones."""
    edges = edges.without_self_loops() if self_loops else edges
    features = read_edge_features(graph, edges.n_edge, size)
    features = jnp.where(edges.present()[:, None], features, 0)
    if not self_loops:
        return features
    return jnp.vstack([features, ops.collect(edges, features, "mean", backend)])


def finish(
    graph: GraphsTuple,
    out: Float[Array, "node head width"],
    a: ops.Attention,
    params: Params,
    concat: bool,
    return_weights: bool,
    backend: ops.Backend,
    dtype: Any,
) -> Any:
    """Join the heads (Eq. 9) or average them (Eq. 10), and write the result."""
    n_node, heads, width = out.shape
    out = out.reshape(n_node, heads * width) if concat else out.mean(axis=1)
    result = write_features(graph, out, params, dtype)
    if not return_weights:
        return result
    return result, AttentionWeights(*ops.attention_weights(a, backend))

"""Attention with one's own logits."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from jraph import GraphsTuple

from glocal_jax import ops
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.sharding import on_any_mesh
from glocal_jax.nn.common.arrays import as_beta, as_floats, checked_edges, sum_type
from glocal_jax.nn.common.attention import with_dropout
from glocal_jax.nn.common.graph_io import read_edges


@on_any_mesh
@jax.named_scope("attend")
def attend(
    edges: Edges | GraphsTuple,
    values: Float[ArrayLike, "sender head width"],
    logits: Float[ArrayLike, "edge head"],
    beta: Float[ArrayLike, " sender"] | None = None,
    backend: ops.Backend = "auto",
    *,
    dropout: float = 0.0,
    key: PRNGKeyArray | None = None,
) -> Float[Array, "receiver head width"]:
    """Sum the senders' values, weighted by a softmax over each receiver's edges.

        out[i] = sum(softmax(logits)[e] * beta[j] * values[j] for each edge e from j to i)

    Args:
        edges: who sends to whom, as `Edges` or a graph. No self loops are added.
        values: [sender, head, width].
        logits: [edge, head], in the edges' order. A logit of -inf masks its edge.
        beta: [sender], a factor on each sender after the softmax; by default 1.
        backend: what computes it: "auto", "native", "cuda", "flat", "gather" or "segment".
        dropout: the rate of dropout on the softmax's weights.
        key: the key for dropout. Without one nothing is dropped.

    Returns:
        [receiver, head, width], in the values' type. A receiver with no edges, or only masked
        ones, gets zeros.

    Example:
        >>> import jax.numpy as jnp
        >>> from glocal_jax.graphs import Edges
        >>> from glocal_jax.nn import functional as F
        >>> edges = Edges(senders=[0, 1], receivers=[0, 0], n_sender=2, n_receiver=1)
        >>> F.attend(edges, jnp.array([[[1.0]], [[3.0]]]), logits=jnp.zeros((2, 1)))
        Array([[[2.]]], dtype=float32)
    """
    values = as_floats(values)
    if values.ndim != 3:
        raise ValueError(f"values must be a [node, head, width] array, not of shape {values.shape}")
    n_sender, n_head, _ = values.shape
    if isinstance(edges, GraphsTuple):
        edges = read_edges(edges, n_sender)
    edges = checked_edges(edges)
    if n_sender != edges.n_sender:
        raise ValueError(f"the edges have {edges.n_sender} senders, and values has {n_sender} rows")
    wide = sum_type(values.dtype)
    logits = jnp.asarray(logits, wide)
    if logits.shape != (wanted := (edges.n_edge, n_head)):
        raise ValueError(f"logits must be an [edge, head] array, {wanted}, not {logits.shape}")
    operands = ops.Attention(
        values.astype(wide),
        edges,
        edge_logits=logits,
        beta=None if beta is None else as_beta(beta, n_sender, wide),
        bfloat16=values.dtype == jnp.bfloat16,
    )
    return ops.attend(with_dropout(operands, dropout, key), backend).astype(values.dtype)

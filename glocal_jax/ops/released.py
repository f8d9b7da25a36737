"""The primitives as the first two releases exported them, on one set of nodes.

Each hands its work to `ops.graph`, which is what the layers use.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from glocal_jax.ops import graph
from glocal_jax.ops.graph.backends import REFERENCE, Backend
from glocal_jax.ops.graph.operands import static_field


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Edges:
    """Edges with no count of nodes. One with an end out of range is absent."""

    senders: Int[Array, " edge"]
    receivers: Int[Array, " edge"]
    skip_loops: bool = static_field(False)  # for attention, each node then attends to itself once

    def among(self, n_node: int) -> graph.Edges:
        """Give the same edges between `n_node` nodes, less the loops that are skipped."""
        edges = graph.Edges(self.senders, self.receivers, n_node)
        return edges.without_self_loops() if self.skip_loops else edges

    def exist(self, n_node: int) -> Bool[Array, " edge"]:
        return self.among(n_node).present()

    def reversed(self) -> "Edges":
        return Edges(self.receivers, self.senders, self.skip_loops)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Attention:
    """The operands of `attend`. `terms` are the `edge_logits` of `graph.Attention`."""

    values: Float[Array, "node head width"]
    sender_attention: Float[Array, "head width"]
    receiver_attention: Float[Array, "head width"]
    beta: Float[Array, " node"]
    edges: Edges
    seed: UInt32[Array, " 2"]
    rate: float = static_field(0.0)
    terms: Float[Array, "message head"] | None = None
    slope: float = static_field(0.2)
    bfloat16: bool = static_field(False)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Pairs:
    """The operands of `pair_logits`, as in `graph.GATv2`."""

    at_sender: Float[Array, "node row"]
    at_receiver: Float[Array, "node row"]
    attention: Float[Array, "head width"]
    features: Float[Array, "message feature"]
    kernel: Float[Array, "feature row"]
    edges: Edges
    slope: float = static_field(0.2)


def _converted(a: Attention) -> graph.Attention:
    return graph.Attention(
        a.values,
        a.edges.among(len(a.values)),
        self_loops=a.edges.skip_loops,
        sender_attention=a.sender_attention,
        receiver_attention=a.receiver_attention,
        edge_logits=a.terms,
        beta=a.beta,
        slope=a.slope,
        rate=a.rate,
        seed=a.seed,
        bfloat16=a.bfloat16,
    )


def attend(a: Attention, backend: Backend) -> Float[Array, "node head width"]:
    """Sum neighbours' values, each weighted by its attention times its β."""
    return graph.attend(_converted(a), backend)


def attention_weights(
    a: Attention, backend: Backend = REFERENCE
) -> tuple[Float[Array, "edge head"], Float[Array, "node head"]]:
    """Give the attention weights of each edge, and of each node's own loop."""
    return graph.attention_weights(_converted(a), backend)


def pair_logits(p: Pairs, backend: Backend) -> Float[Array, "message head"]:
    """Give GATv2's logit for each message, and 0 for an absent edge."""
    operands = graph.GATv2(
        p.at_sender,
        p.at_receiver,
        p.attention,
        p.features,
        p.kernel,
        p.edges.among(len(p.at_sender)),
        self_loops=p.edges.skip_loops,
        slope=p.slope,
    )
    return graph.gatv2_logits(operands, backend)


def propagate(
    values: Float[Array, "node width"],
    weights: Float[Array, " edge"],
    edges: Edges,
    backend: Backend,
) -> Float[Array, "node width"]:
    """Sum neighbours' values, each times its edge's weight, in float32."""
    values = jnp.asarray(values, jnp.float32)
    return graph.aggregate(edges.among(len(values)), values, "sum", weights, backend)


def collect(
    rows: Float[Array, "edge width"], edges: Edges, n_node: int, backend: Backend
) -> Float[Array, "node width"]:
    """Sum the rows of each node's incoming edges, in float32."""
    return graph.collect(edges.among(n_node), jnp.asarray(rows, jnp.float32), "sum", backend)

"""What a graph back end provides."""

from typing import Protocol

from jaxtyping import Array, Float, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.indexing import by_receiver, by_sender
from glocal_jax.ops.operands import Attention, GATv2, ReluSum


def per_edge(sums: Float[Array, "receiver row"], degrees: Array) -> Float[Array, "receiver row"]:
    """Divide each receiver's row by its number of edges, if it has any."""
    return sums / degrees.clip(1).astype(sums.dtype)[:, None]


class Primitives(Protocol):
    """A back end derives from this, and takes the reference's for each primitive that it lacks.

    A row is all heads, one after the other. Floats are all float32, or all float64 on a back end
    that is not fused; only the `values` of a sum or a maximum may be narrower. There is at least
    one sender and one receiver. An absent edge's operands may hold anything, and its results are 0.
    """

    def group(self, edges: Edges) -> Edges:
        """Attach what all passes over these edges will share. Each primitive gets the result."""
        return edges

    def in_degrees(self, edges: Edges) -> Int[Array, " receiver"]:
        """Count each receiver's edges."""
        return edges.in_degrees()

    def weighted_sum(
        self,
        edges: Edges,
        values: Float[Array, "sender row"],
        weights: Float[Array, "edge head"] | None,
    ) -> Float[Array, "receiver row"]:
        """Sum the values of each receiver's senders, each head times its edge's weight."""
        return segment.weighted_sum(edges, values, weights)

    def weighted_mean(
        self,
        edges: Edges,
        values: Float[Array, "sender row"],
        weights: Float[Array, "edge head"] | None,
    ) -> Float[Array, "receiver row"]:
        """Divide that sum by the number of the receiver's edges, if it has any."""
        return per_edge(self.weighted_sum(edges, values, weights), self.in_degrees(edges))

    def weighted_max(
        self,
        edges: Edges,
        values: Float[Array, "sender row"],
        weights: Float[Array, "edge head"] | None,
    ) -> Float[Array, "receiver row"]:
        """Take the largest of the same terms, or 0 of none. Ties share the gradient equally."""
        return segment.weighted_max(edges, values, weights, by_sender(edges))

    def at_receivers(
        self, edges: Edges, values: Float[Array, "receiver row"]
    ) -> Float[Array, "edge row"]:
        """Give each edge its receiver's row."""
        return by_receiver(edges).take(values)

    def collect(
        self, edges: Edges, rows: Float[Array, "edge row"], mean: bool
    ) -> Float[Array, "receiver row"]:
        """Take the sum, or the mean, of the rows of each receiver's edges."""
        sums = by_receiver(edges).sum(rows)
        return per_edge(sums, self.in_degrees(edges)) if mean else sums

    def collect_max(
        self, edges: Edges, rows: Float[Array, "edge row"]
    ) -> Float[Array, "receiver row"]:
        """Take the largest of the rows of each receiver's edges, as `weighted_max` does."""
        return self.weighted_max(edges.incidence(), rows, None)

    def relu_sum(self, p: ReluSum) -> Float[Array, "receiver row"]:
        """Sum each receiver's messages. The ReLU's gradient is 0 at 0, and NaN stays NaN."""
        return segment.relu_sum(p, by_sender(p.edges), by_receiver(p.edges))

    def edge_dot(
        self,
        edges: Edges,
        at_sender: Float[Array, "sender row"],
        at_receiver: Float[Array, "receiver row"],
        heads: int,
    ) -> Float[Array, "edge head"]:
        """Give each head's dot product of an edge's two ends."""
        return segment.edge_dot(edges, at_sender, at_receiver, heads)

    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        """Sum values by attention. Node terms are both vectors, both logits, or both left out."""
        return segment.attend(a)

    def attention_weights(self, a: Attention) -> Float[Array, "message head"]:
        """Give the softmax that `attend` takes, before β and dropout."""
        messages = a.messages()
        return segment.attention_weights(a, by_sender(messages), by_receiver(messages))

    def gatv2_logits(self, p: GATv2) -> Float[Array, "message head"]:
        """Give GATv2's logits."""
        messages = p.messages()
        sums = segment.gatv2_sums(p, by_sender(messages), by_receiver(messages))
        return segment.gatv2_logits(p, sums)


class Reference(Primitives):
    """The `segment` back end."""

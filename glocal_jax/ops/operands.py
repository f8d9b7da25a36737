"""The operands of attention and of `relu_sum`, as every back end takes them.

There is a *message* for each edge and then, with `self_loops`, for each added loop, in the order
of `Edges.with_self_loops`.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.heads import flatten, sum_heads, widen, widen_heads
from glocal_jax.ops.randomness import keep_scale


def static_field(default: Any) -> Any:
    return dataclasses.field(default=default, metadata={"static": True})


def leaky_relu(x: Array, slope: float) -> Array:
    """At 0 its gradient is the slope, as in PyTorch and in our kernels."""
    return x if slope == 1 else jnp.where(x > 0, x, slope * x)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Attention:
    """The operands of Glocal's Eq. 13.

    A message's logit is LeakyReLU(its sender's term + its receiver's term + its `edge_logits`), and
    any of the three may be left out. A node's term is given as logits, or as an attention vector
    to take the dot product of its values with.

    Where `edge_logits` is -inf, that head of that message is masked. It is then as if absent, so
    its sender may hold anything, even NaN.
    """

    values: Float[Array, "sender head width"]
    edges: Edges
    self_loops: bool = static_field(False)
    sender_attention: Float[Array, "head width"] | None = None
    receiver_attention: Float[Array, "head width"] | None = None  # if receivers are the senders
    sender_logits: Float[Array, "sender head"] | None = None
    receiver_logits: Float[Array, "receiver head"] | None = None
    edge_logits: Float[Array, "message head"] | None = None
    beta: Float[Array, " sender"] | None = None  # scales a sender's values after the softmax
    slope: float = static_field(1.0)
    rate: float = static_field(0.0)  # of dropout on the attention weights
    seed: UInt32[Array, " 2"] | None = None  # with none, nothing is dropped
    bfloat16: bool = static_field(False)  # a back end may keep rows in that type

    @property
    def n_loop(self) -> int:
        return self.edges.n_loop if self.self_loops else 0

    @property
    def n_message(self) -> int:
        return self.edges.n_edge + self.n_loop

    @property
    def has_vectors(self) -> bool:
        return self.sender_attention is not None and self.receiver_attention is not None

    @property
    def has_node_terms(self) -> bool:
        terms = [self.sender_attention, self.receiver_attention]
        terms += [self.sender_logits, self.receiver_logits]
        return any(term is not None for term in terms)

    def messages(self) -> Edges:
        return self.edges.with_self_loops() if self.self_loops else self.edges

    def masked(self) -> Bool[Array, "message head"] | None:
        return None if self.edge_logits is None else self.edge_logits == -jnp.inf

    def unless_masked(self, x: Float[Array, "message head"], instead: float) -> Array:
        masked = self.masked()
        return x if masked is None else jnp.where(masked, instead, x)

    def activate(self, logits: Float[Array, "message head"]) -> Float[Array, "message head"]:
        """Take the LeakyReLU of the summed terms. A masked message gets -inf, at any slope."""
        return self.unless_masked(leaky_relu(logits, self.slope), -jnp.inf)

    def node_logits(self) -> tuple[Float[Array, "sender head"], Float[Array, "receiver head"]]:
        """Give each sender's term, and each receiver's."""
        heads = self.values.shape[1]

        def term(logits: Array | None, vector: Array | None, n_node: int) -> Array:
            if vector is not None:
                return sum_heads(flatten(self.values) * vector.reshape(1, -1), heads)
            if logits is not None:
                return logits
            return jnp.zeros((n_node, heads), jnp.promote_types(self.values.dtype, jnp.float32))

        return (
            term(self.sender_logits, self.sender_attention, self.edges.n_sender),
            term(self.receiver_logits, self.receiver_attention, self.edges.n_receiver),
        )

    def with_node_logits(self) -> "Attention":
        """Give the same attention with both nodes' terms as logits, if it has either."""
        if not self.has_node_terms:
            return self
        sender_logits, receiver_logits = self.node_logits()
        return dataclasses.replace(
            self,
            sender_attention=None,
            receiver_attention=None,
            sender_logits=sender_logits,
            receiver_logits=receiver_logits,
        )

    def widened(self, unit: int) -> "Attention":
        """Pad each head with zeros to a multiple of `unit`."""
        rows = {
            name: widen(array, unit)
            for name in ("values", "sender_attention", "receiver_attention")
            if (array := getattr(self, name)) is not None
        }
        return self.replacing(**rows)

    def replacing(self, **arrays: Array) -> "Attention":
        """Replace some arrays, as by their gradients. One that was left out stays out."""
        given: dict[str, Any] = {
            name: array for name, array in arrays.items() if getattr(self, name) is not None
        }
        return dataclasses.replace(self, **given)

    def times_beta(self, rows: Float[Array, "sender row"]) -> Float[Array, "sender row"]:
        return rows if self.beta is None else rows * self.beta[:, None]

    def drop(
        self, weights: Float[Array, "*shape head"], messages: Int[Array, "*shape"] | None = None
    ) -> Float[Array, "*shape head"]:
        """Apply dropout to the weights of some `messages`; by default, of all in order."""
        if self.seed is None or not self.rate:
            return weights
        if messages is None:
            messages = jnp.arange(weights.shape[0])
        # The hash knows an edge by its index and an added loop as ~node, as the kernels do.
        n_edge = self.edges.n_edge
        ids = jnp.where(messages < n_edge, messages, ~(messages - n_edge))
        head = jax.lax.broadcasted_iota(jnp.uint32, weights.shape, weights.ndim - 1)
        counter = ids.astype(jnp.uint32)[..., None] * weights.shape[-1] + head
        return weights * keep_scale(counter, self.seed, self.rate)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class GATv2:
    """The operands of GATv2's logits. A row is all heads, one after the other.

    A logit is attention · LeakyReLU(the sender's row + the receiver's row + features @ kernel).
    """

    at_sender: Float[Array, "sender row"]
    at_receiver: Float[Array, "receiver row"]
    attention: Float[Array, "head width"]
    features: Float[Array, "message feature"]  # there may be no feature
    kernel: Float[Array, "feature row"]
    edges: Edges
    self_loops: bool = static_field(False)
    slope: float = static_field(0.2)
    precision: jax.lax.PrecisionLike = dataclasses.field(default=None, metadata={"static": True})

    def messages(self) -> Edges:
        return self.edges.with_self_loops() if self.self_loops else self.edges

    def reversed(self) -> "GATv2":
        """Swap senders and receivers, which changes no logit."""
        return dataclasses.replace(
            self,
            at_sender=self.at_receiver,
            at_receiver=self.at_sender,
            edges=self.edges.reversed(),
        )

    def widened(self, unit: int) -> "GATv2":
        """Pad each head with zeros to a multiple of `unit`."""
        heads = len(self.attention)
        return dataclasses.replace(
            self,
            at_sender=widen_heads(self.at_sender, heads, unit),
            at_receiver=widen_heads(self.at_receiver, heads, unit),
            attention=widen(self.attention, unit),
            kernel=widen_heads(self.kernel, heads, unit),
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ReluSum:
    """The operands of `relu_sum`. A message is relu((at_sender + at_receiver) + at_edge)."""

    edges: Edges
    at_sender: Float[Array, "sender row"]
    at_receiver: Float[Array, "receiver row"] | None = None
    at_edge: Float[Array, "edge row"] | None = None

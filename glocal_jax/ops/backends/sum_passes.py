"""Derivatives for a back end whose sums and maxima are kernels.

A weighted sum and an edge's dot product are each other's gradients, so two kernels give both to
any order. Everything else can be written on those two, and so be differentiated again.
"""

import abc
import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.indexing import take_or_zero
from glocal_jax.ops.backends.protocol import Primitives
from glocal_jax.ops.gradients import differentiable, with_derivatives

Weighted = tuple[Edges, Array, Array | None]  # edges, values and weights
Dotted = tuple[Edges, Array, Array]  # edges, and the rows at their two ends


@dataclasses.dataclass(frozen=True)
class KernelSegments:
    """Edges grouped by receiver, with a back end's own sum in place of scatters."""

    primitives: Primitives
    edges: Edges

    @property
    def count(self) -> int:
        return self.edges.n_receiver

    @property
    def ids(self) -> Int[Array, " edge"]:
        return jnp.where(self.edges.present(), self.edges.receivers, self.count)

    def sum(self, per_edge: Float[Array, "edge row"]) -> Float[Array, "node row"]:
        if self.edges.n_edge == 0:
            return jnp.zeros_like(per_edge, shape=(self.count, per_edge.shape[1]))
        return self.primitives.weighted_sum(self.edges.incidence(), per_edge, None)

    def take(self, per_node: Float[Array, "node row"]) -> Float[Array, "edge row"]:
        """Gather, in a way whose gradient is `sum`."""

        def gather(edges: Edges, rows: Array) -> Array:
            return take_or_zero(rows, KernelSegments(self.primitives, edges).ids)

        def backward(operands: tuple[Edges, Array], _: Array, __: None, d_out: Array) -> tuple:
            edges, _ = operands
            return edges, KernelSegments(self.primitives, edges).sum(d_out)

        def tangent(_: tuple[Edges, Array], d_operands: tuple[Edges, Array]) -> Array:
            edges, d_rows = d_operands
            return KernelSegments(self.primitives, edges).take(d_rows)

        function = with_derivatives(lambda x, _: (gather(*x), None), backward, tangent)
        return function((self.edges, per_node))


def head_count(weights: Float[Array, "edge head"] | None) -> int:
    return 1 if weights is None else weights.shape[1]


def kernel_rows(edges: Edges, values: Array, needs_padding: bool = False) -> tuple[Edges, Array]:
    """Give values as a kernel reads them. No table that outnumbers the edges is copied whole."""
    needs_copy = needs_padding or values.dtype != jnp.float32
    if needs_copy and edges.n_sender > edges.n_edge:
        values = take_or_zero(values, edges.senders)
        edges = edges.incidence()
    return edges, values.astype(jnp.float32)


class SumPasses(Primitives):
    """`weighted_sum` and `edge_dot`, from one pass for each."""

    @abc.abstractmethod
    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array: ...

    @abc.abstractmethod
    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array: ...

    def weighted_sum(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        def backward(operands: Weighted, _: Array, __: None, d_out: Array) -> Weighted:
            edges, values, weights = operands
            d_values = self.weighted_sum(edges.reversed(), d_out, weights).astype(values.dtype)
            if weights is None:
                return edges, d_values, None
            heads = weights.shape[1]
            return edges, d_values, self.edge_dot(edges, values.astype(d_out.dtype), d_out, heads)

        def tangent(operands: Weighted, d_operands: Weighted) -> Array:
            edges, values, weights = operands
            _, d_values, d_weights = d_operands
            d_out = self.weighted_sum(edges, d_values, weights)
            return d_out if weights is None else d_out + self.weighted_sum(edges, values, d_weights)

        function = with_derivatives(lambda x, _: (self.sum_pass(*x), None), backward, tangent)
        return function((edges, values, weights))

    def edge_dot(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        def forward(operands: Dotted, keep: bool) -> tuple[Array, None]:
            return self.dot_pass(*operands, heads), None

        def backward(operands: Dotted, _: Array, __: None, d_out: Array) -> Dotted:
            edges, at_sender, at_receiver = operands
            d_sender = self.weighted_sum(edges.reversed(), at_receiver, d_out)
            d_receiver = self.weighted_sum(edges, at_sender, d_out)
            return edges, d_sender, d_receiver

        def tangent(operands: Dotted, d_operands: Dotted) -> Array:
            edges, at_sender, at_receiver = operands
            _, d_sender, d_receiver = d_operands
            through_sender = self.edge_dot(edges, d_sender, at_receiver, heads)
            return through_sender + self.edge_dot(edges, at_sender, d_receiver, heads)

        return with_derivatives(forward, backward, tangent)((edges, at_sender, at_receiver))

    def weighted_max(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        return segment.weighted_max(edges, values, weights, KernelSegments(self, edges.reversed()))


class MaxPasses(SumPasses):
    """`weighted_max` too, from a forward and a backward pass."""

    @abc.abstractmethod
    def max_pass(self, operands: Weighted, keep: bool) -> tuple[Array, Array]:
        """Give each maximum and, if `keep`, the number of messages that equal it."""

    @abc.abstractmethod
    def max_values_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        """`shares` is the gradient that each message which equals `out` gets."""

    @abc.abstractmethod
    def max_weights_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array: ...

    def weighted_max(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        def backward(operands: Weighted, out: Array, ties: Array, d_out: Array) -> Weighted:
            edges, values, weights = operands
            shares = d_out / ties.clip(1)
            operands = edges, values.astype(out.dtype), weights
            d_values = self.max_values_gradient(operands, out, shares).astype(values.dtype)
            if weights is None:
                return edges, d_values, None
            return edges, d_values, self.max_weights_gradient(operands, out, shares)

        def equivalent(operands: Weighted) -> Array:
            return SumPasses.weighted_max(self, *operands)

        return differentiable(self.max_pass, backward, equivalent)((edges, values, weights))

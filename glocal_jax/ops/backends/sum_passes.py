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
from glocal_jax.ops.backends.protocol import Primitives, per_edge
from glocal_jax.ops.gradients import Saved, Wanted, differentiable, with_derivatives
from glocal_jax.ops.operands import ReluSum

Weighted = tuple[Edges, Array, Array | None]  # edges, values and weights
Rows = tuple[Edges, Array]  # edges, and a row for each edge or each receiver
Dotted = tuple[Edges, Array, Array]  # edges, and the rows at their two ends

# A mean's gradient is divided either in the receivers' rows, or in the kernel by a weight for each
# edge. Such a weight costs about as much as this many numbers of a row.
_ROW_NUMBERS_PER_EDGE = 8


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
        return self.primitives.collect(self.edges, per_edge, mean=False)

    def take(self, per_node: Float[Array, "node row"]) -> Float[Array, "edge row"]:
        return self.primitives.at_receivers(self.edges, per_node)


def _product(first: Array | None, second: Array | None) -> Array | None:
    """Multiply two factors, either of which may be left out."""
    if first is None or second is None:
        return second if first is None else first
    return first * second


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
    """Sums, means and `edge_dot` from a pass for each, and other primitives written on those."""

    @abc.abstractmethod
    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array: ...

    @abc.abstractmethod
    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array: ...

    def mean_pass(self, edges: Edges, values: Array, weights: Array | None) -> tuple[Array, Array]:
        """Give the means, and each receiver's number of edges."""
        degrees = self.in_degrees(edges)
        return per_edge(self.sum_pass(edges, values, weights), degrees), degrees

    def collect_pass(self, edges: Edges, rows: Array, mean: bool) -> tuple[Array, Array | None]:
        """Give the sums of the edges' rows; or their means, and each receiver's number of edges."""
        return self._reduce_pass((edges.incidence(), rows, None), mean)

    def _reduce_pass(self, operands: Weighted, mean: bool) -> tuple[Array, Array | None]:
        return self.mean_pass(*operands) if mean else (self.sum_pass(*operands), None)

    def weighted_sum(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        return self._reduce(edges, values, weights, mean=False)

    def weighted_mean(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        return self._reduce(edges, values, weights, mean=True)

    def _reduce(self, edges: Edges, values: Array, weights: Array | None, mean: bool) -> Array:
        def forward(operands: Weighted, keep: bool) -> tuple[Array, Array | None]:
            return self._reduce_pass(operands, mean)

        def backward(
            operands: Weighted, out: Array, degrees: Array, d_out: Array, wanted: Wanted
        ) -> Weighted:
            edges, values, weights = operands
            shares: Array | None = None  # of each edge in its receiver's mean
            if mean and _ROW_NUMBERS_PER_EDGE * edges.n_edge < d_out.size:
                shares = take_or_zero(1 / degrees.clip(1).astype(out.dtype), edges.receivers)[
                    :, None
                ]
            elif mean:
                d_out = per_edge(d_out, degrees)
            scaled = _product(weights, shares)
            d_values = self.weighted_sum(edges.reversed(), d_out, scaled).astype(values.dtype)
            if weights is None:
                return edges, d_values, None
            dots = self.edge_dot(edges, values.astype(out.dtype), d_out, weights.shape[1])
            return edges, d_values, _product(dots, shares)

        def tangent(operands: Weighted, d_operands: Weighted) -> Array:
            edges, values, weights = operands
            _, d_values, d_weights = d_operands
            d_out = self._reduce(edges, d_values, weights, mean)
            if weights is None:
                return d_out
            return d_out + self._reduce(edges, values, d_weights, mean)

        return with_derivatives(forward, backward, tangent)((edges, values, weights))

    def at_receivers(self, edges: Edges, values: Array) -> Array:
        """XLA gathers, and so can fuse that with what follows. The gradient is a kernel."""

        def forward(operands: Rows, keep: bool) -> tuple[Array, None]:
            edges, values = operands
            return take_or_zero(values, KernelSegments(self, edges).ids), None

        def backward(operands: Rows, out: Array, saved: None, d_out: Array, wanted: Wanted) -> Rows:
            edges, _ = operands
            return edges, self.collect(edges, d_out, mean=False)

        def tangent(operands: Rows, d_operands: Rows) -> Array:
            return self.at_receivers(operands[0], d_operands[1])

        return with_derivatives(forward, backward, tangent)((edges, values))

    def collect(self, edges: Edges, rows: Array, mean: bool) -> Array:
        def forward(operands: Rows, keep: bool) -> tuple[Array, Array | None]:
            return self.collect_pass(*operands, mean)

        def backward(
            operands: Rows, out: Array, degrees: Array, d_out: Array, wanted: Wanted
        ) -> Rows:
            edges, _ = operands
            return edges, self.at_receivers(edges, per_edge(d_out, degrees) if mean else d_out)

        def tangent(operands: Rows, d_operands: Rows) -> Array:
            return self.collect(operands[0], d_operands[1], mean)

        if edges.n_edge == 0:  # attention may have added loops alone
            return jnp.zeros_like(rows, shape=(edges.n_receiver, rows.shape[1]))
        return with_derivatives(forward, backward, tangent)((edges, rows))

    def relu_sum(self, p: ReluSum) -> Array:
        senders = KernelSegments(self, p.edges.reversed())
        return segment.relu_sum(p, senders, KernelSegments(self, p.edges))

    def edge_dot(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        def forward(operands: Dotted, keep: bool) -> tuple[Array, None]:
            return self.dot_pass(*operands, heads), None

        def backward(
            operands: Dotted, out: Array, saved: None, d_out: Array, wanted: Wanted
        ) -> Dotted:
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
        def backward(
            operands: Weighted, out: Array, ties: Array, d_out: Array, wanted: Wanted
        ) -> Weighted:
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


class ReluSumPasses(SumPasses):
    """`relu_sum`, from a forward and a backward pass that hold no float row for each edge."""

    @abc.abstractmethod
    def relu_sum_forward(self, p: ReluSum, keep: bool) -> tuple[Array, Saved]: ...

    @abc.abstractmethod
    def relu_sum_backward(
        self, p: ReluSum, out: Array, saved: Saved, d_out: Array, wanted: Wanted
    ) -> ReluSum: ...

    def relu_sum(self, p: ReluSum) -> Array:
        return differentiable(self.relu_sum_forward, self.relu_sum_backward, super().relu_sum)(p)

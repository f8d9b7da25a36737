"""The CPU back end: the fused C++ kernels in `kernels/`."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from glocal_jax.graphs.edges import SPARE_ENTRIES, Edges, Grouping
from glocal_jax.ops import extension
from glocal_jax.ops.backends.attention_passes import AttentionPasses, GATv2Passes
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.sum_passes import (
    MaxPasses,
    ReluSumPasses,
    Rows,
    SumPasses,
    Weighted,
    head_count,
    kernel_rows,
)
from glocal_jax.ops.extension import Result
from glocal_jax.ops.gradients import Wanted, differentiable
from glocal_jax.ops.operands import Attention, GATv2, ReluSum

_GROUP = 8  # kGroup in kernels/graph.h
_SAVED_PER_HEAD = 3  # kSavedCount


def _round_up(n: int) -> int:
    return n + -n % _GROUP


def _call(
    name: str,
    edges: Edges,
    row: tuple[int, ...],
    operands: Sequence[Array | None],
    results: Sequence[Result],
    *,
    self_loops: bool = False,
    features: int = 0,
    slope: float = 1.0,
    rate: float = 0.0,
) -> list[Array]:
    """Call a kernel on rows of shape [head, width]. It takes an operand that is None as empty."""
    arrays = [jnp.zeros(0, jnp.float32) if x is None else x for x in operands]
    return extension.call(
        name,
        results,
        edges.senders,
        edges.receivers,
        *arrays,
        sizes=np.array([edges.n_sender, edges.n_receiver, *row, features], np.int64),
        self_loops=self_loops,
        slope=np.float32(slope),
        rate=np.float32(rate),
    )


def _by_receiver(edges: Edges, self_loops: bool = False) -> Grouping:
    """Give the grouping that the edges carry, or make it.

    It depends on the edges alone, so XLA makes it once for all layers and for both passes.
    """
    messages = edges.with_self_loops() if self_loops else edges
    if messages.by_receiver is not None:
        return messages.by_receiver
    shapes = (edges.n_receiver + 1,), (messages.n_edge + SPARE_ENTRIES, 2)
    results = [(shape, jnp.int32) for shape in shapes]
    return Grouping(*_call("group", edges, (1, 1), [], results, self_loops=self_loops))


def _by_sender(edges: Edges, self_loops: bool = False) -> Grouping:
    return _by_receiver(edges.reversed(), self_loops)


def _call_weighted(
    name: str,
    grouping: Sequence[Array],
    operands: Weighted,
    more: Sequence[Array],
    results: Sequence[Result],
) -> list[Array]:
    edges, values, weights = operands
    heads = head_count(weights)
    row = heads, values.shape[1] // heads
    return _call(name, edges, row, [*grouping, values, weights, *more], results)


def _sum(name: str, edges: Edges, values: Array, weights: Array | None) -> tuple[Array, Grouping]:
    edges, values = kernel_rows(edges, values)
    grouping, shape = _by_receiver(edges), (edges.n_receiver, values.shape[1])
    [out] = _call_weighted(name, grouping, (edges, values, weights), [], [shape])
    return out, grouping


def _collect(reduce: str, edges: Edges, rows: Array, count_ties: bool = False) -> list[Array]:
    """Give the result, the receivers' degrees and, if asked, the rows that equal each maximum."""
    shape = edges.n_receiver, rows.shape[1]
    results: list[Result] = [shape, (shape[:1], jnp.int32), shape if count_ties else (0,)]
    return _call(f"collect_{reduce}", edges, (1, rows.shape[1]), [rows], results)


def _relu_mask_bytes(width: int) -> int:
    """Repeat ReluMaskBytes of kernels/graph.h."""
    return width if width < 8 else (width + 15) // 16 * 2


def _call_attention(
    name: str,
    groupings: Sequence[Array | None],
    a: Attention,
    more: Sequence[Array],
    results: Sequence[Result],
) -> list[Array]:
    # XLA computes an array once for each shape that it is used in, and layers use rows flat.
    operands = [*groupings, flatten(a.values), a.sender_attention, a.receiver_attention]
    operands += [a.sender_logits, a.receiver_logits, a.edge_logits, a.beta, a.seed, *more]
    row = a.values.shape[1:]
    rate = 0.0 if a.seed is None else a.rate
    return _call(
        name, a.edges, row, operands, results, self_loops=a.self_loops, slope=a.slope, rate=rate
    )


def _written_gradients(a: Attention, wanted: Wanted) -> set[str]:
    """Name the gradients that are wanted, and those that the kernel computes them from."""
    vectors = {"sender_attention", "receiver_attention"}
    node_logits = {"sender_logits", "receiver_logits"}
    written = set(wanted)
    if written & vectors:
        written |= vectors
    if written & (vectors | node_logits) or (a.has_vectors and "values" in written):
        written |= {*node_logits, "edge_logits"}
    return written


def _call_gatv2(
    name: str, p: GATv2, operands: Sequence[Array | None], results: Sequence[Result]
) -> list[Array]:
    return _call(
        name,
        p.edges,
        p.attention.shape,
        operands,
        results,
        self_loops=p.self_loops,
        features=len(p.kernel),
        slope=p.slope,
    )


class Native(MaxPasses, ReluSumPasses, AttentionPasses, GATv2Passes):
    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        return _sum("weighted_sum", edges, values, weights)[0]

    def mean_pass(self, edges: Edges, values: Array, weights: Array | None) -> tuple[Array, Array]:
        means, grouping = _sum("weighted_mean", edges, values, weights)
        return means, jnp.diff(grouping.starts)

    def collect_pass(self, edges: Edges, rows: Array, mean: bool) -> tuple[Array, Array]:
        out, degrees, _ = _collect("mean" if mean else "sum", edges, rows)
        return out, degrees

    def collect_max(self, edges: Edges, rows: Array) -> Array:
        def forward(operands: Rows, keep: bool) -> tuple[Array, Array]:
            out, _, ties = _collect("max", *operands, count_ties=keep)
            return out, ties

        def backward(operands: Rows, out: Array, ties: Array, d_out: Array, wanted: Wanted) -> Rows:
            edges, rows = operands
            shares = self.at_receivers(edges, d_out / ties.clip(1))
            return edges, jnp.where(rows == self.at_receivers(edges, out), shares, 0)

        def equivalent(operands: Rows) -> Array:
            return SumPasses.weighted_max(self, operands[0].incidence(), operands[1], None)

        return differentiable(forward, backward, equivalent)((edges, rows))

    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        row = heads, at_sender.shape[1] // heads
        return _call("edge_dot", edges, row, [at_sender, at_receiver], [(edges.n_edge, heads)])[0]

    def max_pass(self, operands: Weighted, keep: bool) -> tuple[Array, Array]:
        edges, values, weights = operands
        edges, values = kernel_rows(edges, values)
        shape = edges.n_receiver, values.shape[1]
        results = [shape, shape if keep else (0,)]
        operands = edges, values, weights
        out, ties = _call_weighted("weighted_max", _by_receiver(edges), operands, [], results)
        return out, ties

    def max_values_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, values, _ = operands
        name, grouping = "max_values_gradient", _by_sender(edges)
        return _call_weighted(name, grouping, operands, [out, shares], [values.shape])[0]

    def max_weights_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, _, weights = operands
        shape = edges.n_edge, head_count(weights)
        return _call_weighted("max_weights_gradient", [], operands, [out, shares], [shape])[0]

    def relu_sum_forward(self, p: ReluSum, keep: bool) -> tuple[Array, Array]:
        edges, width = p.edges, p.at_sender.shape[1]
        operands = [*_by_receiver(edges), p.at_sender, p.at_receiver, p.at_edge]
        mask_shape = edges.n_edge if keep else 0, _relu_mask_bytes(width)
        results: list[Result] = [(edges.n_receiver, width), (mask_shape, jnp.uint8)]
        out, mask = _call("relu_sum", edges, (1, width), operands, results)
        return out, mask

    def relu_sum_backward(
        self, p: ReluSum, out: Array, saved: Array, d_out: Array, wanted: Wanted
    ) -> ReluSum:
        edges, width = p.edges, out.shape[1]

        def gradient(name: str, grouping: Sequence[Array], count: int) -> Array:
            return _call(name, edges, (1, width), [*grouping, saved, d_out], [(count, width)])[0]

        if "at_sender" in wanted:
            d_sender = gradient("relu_senders_gradient", _by_sender(edges), edges.n_sender)
            p = dataclasses.replace(p, at_sender=d_sender)
        if "at_receiver" in wanted:
            d_receiver = gradient("relu_receivers_gradient", _by_receiver(edges), edges.n_receiver)
            p = dataclasses.replace(p, at_receiver=d_receiver)
        if "at_edge" in wanted:
            p = dataclasses.replace(p, at_edge=gradient("relu_edges_gradient", [], edges.n_edge))
        return p

    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        return super().attend(a.widened(_GROUP))[..., : a.values.shape[2]]

    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, list[Array]]:
        n_sender, heads, width = a.values.shape
        n_receiver = a.edges.n_receiver
        results = [
            (n_receiver, heads * width),
            (n_receiver, _SAVED_PER_HEAD, _round_up(heads)),
            (n_sender if a.has_vectors else 0, heads),  # the senders' logits
        ]
        out, *saved = _call_attention("attend", _by_receiver(a.edges, a.self_loops), a, [], results)
        return out.reshape(n_receiver, heads, width), saved

    def attention_backward(
        self, a: Attention, out: Array, saved: list[Array], d_out: Array, wanted: Wanted
    ) -> Attention:
        n_sender, heads, width = a.values.shape
        n_receiver = a.edges.n_receiver
        shapes = {
            "values": (n_sender, heads * width),
            "sender_attention": (heads, width),
            "receiver_attention": (heads, width),
            "sender_logits": (n_sender, heads),
            "receiver_logits": (n_receiver, heads),
            "edge_logits": (a.n_message, heads),
            "beta": (n_sender,),
        }
        written = _written_gradients(a, wanted)
        results = [shape if name in written else (0,) for name, shape in shapes.items()]
        by_receiver: Sequence[Array | None] = None, None
        if "receiver_logits" in written:
            by_receiver = _by_receiver(a.edges, a.self_loops)
        groupings = [*_by_sender(a.edges, a.self_loops), *by_receiver]
        more = [flatten(out), *saved, flatten(d_out)]
        scratch = n_receiver, heads
        *arrays, _ = _call_attention("attend_backward", groupings, a, more, [*results, scratch])
        gradients = dict(zip(shapes, arrays, strict=True))
        return a.replacing(
            **{name: gradients[name].reshape(getattr(a, name).shape) for name in wanted}
        )

    def gatv2_logits(self, p: GATv2) -> Float[Array, "message head"]:
        return super().gatv2_logits(p.widened(_GROUP))

    def gatv2_forward(self, p: GATv2, keep: bool) -> tuple[Array, Array]:
        n_message = len(p.features)
        mask_bytes = p.attention.size // 8
        operands = [p.at_sender, p.at_receiver, p.attention, p.features, p.kernel]
        results: list[Result] = [
            (n_message, len(p.attention)),
            ((n_message, mask_bytes), jnp.uint8),
        ]
        logits, mask = _call_gatv2("gatv2_logits", p, operands, results)
        return logits, mask

    def masked_sums(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        operands = [*_by_receiver(p.edges, p.self_loops), mask, d_logits]
        return _call_gatv2("masked_sums", p, operands, [p.at_receiver.shape])[0]

    def masked_features(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return _call_gatv2("masked_features", p, [mask, d_logits, p.features], [p.kernel.shape])[0]

    def masked_products(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return _call_gatv2("masked_products", p, [mask, d_logits, p.kernel], [p.features.shape])[0]

"""The NVIDIA back end's primitives. Each kernel in `kernels/` explains its own operands.

A kernel reads four numbers at once, so each head is padded with zeros to whole quads.
"""

import dataclasses
import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.attention_passes import AttentionPasses, GATv2Passes, weights_by_sums
from glocal_jax.ops.backends.cuda.grouping import grouped_for_walks, groupings
from glocal_jax.ops.backends.cuda.teams import QUAD, Teams, power_of_two
from glocal_jax.ops.backends.heads import flatten, widen, widen_heads
from glocal_jax.ops.backends.indexing import zero_absent
from glocal_jax.ops.backends.sum_passes import (
    MaxPasses,
    ReluSumPasses,
    Weighted,
    head_count,
    kernel_rows,
)
from glocal_jax.ops.extension import Result
from glocal_jax.ops.gradients import Wanted
from glocal_jax.ops.operands import Attention, GATv2, ReluSum
from glocal_jax.ops.randomness import threshold_and_scale


def _sum_teams(edges: Edges, row: int, n_weight: int = 0, **settings: int) -> Teams:
    """Lay out aggregation.cu, whose "heads" are as many quads as can share an edge's weight."""
    quads = row // QUAD
    sharing = math.gcd(quads // n_weight, 4) if n_weight > 1 else min(power_of_two(quads), 4)
    heads = math.ceil(quads / sharing)
    return Teams("aggregation", edges, heads, sharing, row=quads, weights=n_weight, **settings)


def _reduce(kernel: str, operands: Weighted, *more: Array, **settings: int) -> list[Array]:
    """Run a sum, a maximum or its gradient, and give its results with no padding."""
    edges, values, weights = operands
    heads = head_count(weights)
    width = values.shape[1] // heads
    values, *wide = (widen_heads(rows, heads, QUAD) for rows in (values, *more))
    row = values.shape[1]
    results: list[Result] = [(edges.n_receiver, row)]
    if kernel == "weighted_max":  # it also counts ties
        results.append((edges.n_receiver * settings["keep"], row))
    teams = _sum_teams(edges, row, 0 if weights is None else heads, **settings)
    found = teams.walk(kernel, [values, weights, *wide], results, sums=(len(results), 0))
    return [flatten(x.reshape(len(x), heads, row // heads)[..., :width]) for x in found]


def _readable(edges: Edges, values: Array, weights: Array | None) -> Weighted:
    width = values.shape[1] // head_count(weights)
    return *kernel_rows(edges, values, needs_padding=width % QUAD != 0), weights


def _per_edge(
    kernel: str, edges: Edges, heads: int, operands: list[Array | None], row: int
) -> Float[Array, "edge head"]:
    """Run a kernel of edge_dot.cu."""
    teams = Teams("edge_dot", edges, heads, row // heads // QUAD, chunks=1)
    return teams.for_each_message(kernel, operands, [(edges.n_edge, heads)])[0]


class _Sums(MaxPasses, ReluSumPasses):
    """The passes of kernels/aggregation.cu and kernels/edge_dot.cu."""

    def in_degrees(self, edges: Edges) -> Array:
        return jnp.diff(groupings(edges)[0].starts)

    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        return _reduce("weighted_sum", _readable(edges, values, weights))[0]

    def mean_pass(self, edges: Edges, values: Array, weights: Array | None) -> tuple[Array, Array]:
        [means] = _reduce("weighted_sum", _readable(edges, values, weights), mean=True)
        return means, self.in_degrees(edges)

    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        at_sender = widen_heads(at_sender, heads, QUAD)
        at_receiver = widen_heads(at_receiver, heads, QUAD)
        return _per_edge("edge_dot", edges, heads, [at_sender, at_receiver], at_sender.shape[1])

    def max_pass(self, operands: Weighted, keep: bool) -> tuple[Array, Array]:
        out, ties = _reduce("weighted_max", _readable(*operands), keep=keep)
        return out, ties

    def max_values_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, values, weights = operands
        return _reduce("max_values_gradient", (edges.reversed(), values, weights), out, shares)[0]

    def max_weights_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, values, weights = operands
        heads = head_count(weights)
        values, out, shares = (widen_heads(rows, heads, QUAD) for rows in (values, out, shares))
        arrays = [values, weights, out, shares]
        return _per_edge("max_weights_gradient", edges, heads, arrays, values.shape[1])

    def relu_sum_forward(self, p: ReluSum, keep: bool) -> tuple[Array, tuple[Array, Array]]:
        at_sender = widen(p.at_sender, QUAD)
        others = [None if x is None else widen(x, QUAD) for x in (p.at_receiver, p.at_edge)]
        edges, width, row = p.edges, p.at_sender.shape[1], at_sender.shape[1]
        given = {"at_receiver": p.at_receiver is not None, "at_edge": p.at_edge is not None}
        results: list[Result] = [
            (edges.n_receiver, row),
            ((edges.n_edge * keep, row // QUAD), jnp.uint8),
            (edges.n_receiver * (keep and given["at_receiver"]), row),
        ]
        out, masks, positives = _sum_teams(edges, row).walk(
            "relu_sum", [at_sender, *others], results, sums=(2, 0), keep=keep, **given
        )
        return out[:, :width], (masks, positives[:, :width])

    def relu_sum_backward(
        self, p: ReluSum, out: Array, saved: tuple[Array, Array], d_out: Array, wanted: Wanted
    ) -> ReluSum:
        masks, positives = saved
        wide = widen(d_out, QUAD)
        edges, width, row = p.edges, d_out.shape[1], wide.shape[1]
        if "at_sender" in wanted:
            [d_rows] = _sum_teams(edges.reversed(), row).walk(
                "relu_sender_gradient", [wide, masks], [(edges.n_sender, row)]
            )
            p = dataclasses.replace(p, at_sender=d_rows[:, :width])
        if "at_receiver" in wanted:
            p = dataclasses.replace(p, at_receiver=jnp.where(positives > 0, positives * d_out, 0))
        if "at_edge" in wanted:
            [d_rows] = _sum_teams(edges, row).for_each_message(
                "relu_edge_gradient", [wide, masks], [(edges.n_edge, row)]
            )
            p = dataclasses.replace(p, at_edge=d_rows[:, :width])
        return p


class _Saved(NamedTuple):
    low: Float[Array, "receiver row"]  # the part of the result from LeakyReLU's low side
    softmax: Float[Array, "receiver head 4"]
    sender_logits: Float[Array, "sender head"]  # if they came from a vector


def _attention_teams(a: Attention, edges: Edges, keep: bool) -> Teams:
    """Lay out attention.cu. `edges` are those of `a`, in the direction that a kernel walks them."""
    _, heads, width = a.values.shape
    threshold, scale = threshold_and_scale(0.0 if a.seed is None else a.rate)
    flags = {
        "bfloat16": a.values.dtype == jnp.bfloat16,
        "loops": a.self_loops,
        "vectors": a.has_vectors,
        "node_logits": a.sender_logits is not None,
        "edge_logits": a.edge_logits is not None,
        "beta": a.beta is not None,
        "dropout": threshold > 0,
        "keep": keep,
        "low": keep and a.has_node_terms and a.slope != 1,
    }
    teams = Teams("attention", edges, heads, width // QUAD, **flags)
    teams.sizes = teams.sizes._replace(threshold=threshold, scale=float(scale), slope=a.slope)
    return teams


class _Attention(AttentionPasses):
    """The passes of kernels/attention.cu."""

    def attend(self, a: Attention) -> Float[Array, "receiver head width"]:
        stored = dataclasses.replace(a, edges=grouped_for_walks(a.edges, a.self_loops)).widened(
            QUAD
        )
        if a.bfloat16:
            stored = dataclasses.replace(stored, values=stored.values.astype(jnp.bfloat16))
        return super().attend(stored)[..., : a.values.shape[2]].astype(jnp.float32)

    def attention_weights(self, a: Attention) -> Float[Array, "message head"]:
        edges = a.edges.with_grouping(*groupings(a.messages()), self_loops=a.self_loops)
        return weights_by_sums(self, dataclasses.replace(a, edges=edges))

    def attention_forward(self, a: Attention, keep: bool) -> tuple[Array, _Saved]:
        teams = _attention_teams(a, a.edges, keep)
        _, heads, width = a.values.shape
        n_receiver = a.edges.n_receiver
        operands = [flatten(a.values), a.sender_attention, a.receiver_attention]
        operands += [a.sender_logits, a.receiver_logits, a.edge_logits, a.beta, a.seed]
        results: list[Result] = [
            ((n_receiver, heads * width), a.values.dtype),
            ((n_receiver * teams.settings["low"], heads * width), a.values.dtype),
            (n_receiver * keep, heads, 4),
            (n_receiver * (keep and a.has_vectors), heads),
        ]
        out, *saved = teams.walk("attend", operands, results, sums=(2, 3))
        return out.reshape(n_receiver, heads, width), _Saved(*saved)

    def attention_backward(
        self, a: Attention, out: Array, saved: _Saved, d_out: Array, wanted: Wanted
    ) -> Attention:
        n_sender, heads, width = a.values.shape
        d_out = flatten(d_out)
        teams = _attention_teams(a, a.edges, keep=True)
        has_low = teams.settings["low"]
        softmax, d_receiver_logits = teams.for_each_receiver(
            "prepare_backward",
            [flatten(out), saved.low, saved.softmax, d_out],
            [saved.softmax.shape, (a.edges.n_receiver * has_low, heads)],
        )

        writes = {f"d_{name}": name in wanted for name in ("values", "edge_logits", "beta")}
        writes["d_sender_logits"] = bool(wanted & {"sender_logits", "sender_attention"})
        operands = [flatten(a.values), a.sender_attention, a.receiver_attention]
        operands += [saved.sender_logits if a.has_vectors else a.sender_logits, a.edge_logits]
        operands += [a.beta, a.seed, softmax, d_receiver_logits, d_out]
        results: list[Result] = [
            ((n_sender * writes["d_values"], heads * width), a.values.dtype),
            (n_sender * writes["d_sender_logits"], heads),
            (a.n_message * writes["d_edge_logits"], heads),
            (n_sender * writes["d_beta"], heads),
        ]
        d_values, d_sender_logits, d_edge_logits, d_beta = _attention_teams(
            a, a.edges.reversed(), keep=True
        ).walk("attend_backward", operands, results, (1, 1), **writes)

        if not has_low:  # with one slope, a receiver's term changes no weight
            d_receiver_logits = jnp.zeros_like(saved.softmax[..., 0])

        def d_vector(d_logits: Array) -> Array:
            return jnp.sum(d_logits[..., None] * a.values.astype(jnp.float32), axis=0)

        gradients = {
            "values": lambda: d_values.reshape(a.values.shape),
            "sender_attention": lambda: d_vector(d_sender_logits),
            "receiver_attention": lambda: d_vector(d_receiver_logits),
            "sender_logits": lambda: d_sender_logits,
            "receiver_logits": lambda: d_receiver_logits,
            "edge_logits": lambda: zero_absent(a.messages(), d_edge_logits),
            "beta": lambda: d_beta.sum(axis=1),
        }
        return a.replacing(**{name: make() for name, make in gradients.items() if name in wanted})


def _gatv2_teams(p: GATv2) -> Teams:
    heads, width = p.attention.shape
    settings = {"loops": p.self_loops, "features": len(p.kernel)}
    teams = Teams("gatv2", p.edges, heads, width // QUAD, **settings)
    teams.sizes = teams.sizes._replace(slope=p.slope)
    return teams


class _GATv2(GATv2Passes):
    """The passes of kernels/gatv2.cu."""

    def gatv2_logits(self, p: GATv2) -> Float[Array, "message head"]:
        p = dataclasses.replace(p, edges=grouped_for_walks(p.edges, p.self_loops))
        return super().gatv2_logits(p.widened(QUAD))

    def gatv2_forward(self, p: GATv2, keep: bool) -> tuple[Array, UInt8[Array, "message quad"]]:
        n_message = len(p.features)
        operands = [p.at_sender, p.at_receiver, p.attention, p.features, p.kernel]
        mask_shape = n_message * keep, p.attention.size // QUAD
        results: list[Result] = [(n_message, len(p.attention)), (mask_shape, jnp.uint8)]
        teams = _gatv2_teams(p)
        logits, mask = teams.for_each_message("gatv2_logits", operands, results, keep=keep)
        return logits, mask

    def masked_sums(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return _gatv2_teams(p).walk("masked_sums", [mask, d_logits], [p.at_receiver.shape])[0]

    def masked_features(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        teams, warps, turns = _gatv2_teams(p), 8, 16
        shape = teams.message_blocks(warps, turns), *p.kernel.shape
        operands = [mask, d_logits, p.features]
        [by_block] = teams.for_each_message("masked_features", operands, [shape], warps, turns)
        return by_block.sum(axis=0)

    def masked_products(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        teams = _gatv2_teams(p)
        shape = teams.parts, *p.features.shape
        [by_part] = teams.for_each_message("masked_products", [mask, d_logits, p.kernel], [shape])
        return by_part.sum(axis=0)


class Cuda(_Sums, _Attention, _GATv2):
    """The `cuda` back end."""

    def group(self, edges: Edges) -> Edges:
        """Group both directions before a primitive runs, so that its gradient finds the other."""
        return edges.with_grouping(*groupings(edges))

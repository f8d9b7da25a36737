"""The CPU back end: the fused C++ kernels in `kernels/`."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops import extension
from glocal_jax.ops.backends.attention_passes import AttentionPasses, GATv2Passes
from glocal_jax.ops.backends.heads import flatten
from glocal_jax.ops.backends.sum_passes import MaxPasses, Weighted, head_count, kernel_rows
from glocal_jax.ops.extension import Result
from glocal_jax.ops.gradients import Wanted
from glocal_jax.ops.operands import Attention, GATv2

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


def _call_weighted(
    name: str, operands: Weighted, more: Sequence[Array], results: Sequence[Result]
) -> list[Array]:
    edges, values, weights = operands
    heads = head_count(weights)
    return _call(name, edges, (heads, values.shape[1] // heads), [values, weights, *more], results)


def _call_attention(
    name: str, a: Attention, more: Sequence[Array], results: Sequence[Result]
) -> list[Array]:
    # XLA computes an array once for each shape that it is used in, and layers use rows flat.
    operands = [flatten(a.values), a.sender_attention, a.receiver_attention]
    operands += [a.sender_logits, a.receiver_logits, a.edge_logits, a.beta, a.seed, *more]
    row = a.values.shape[1:]
    rate = 0.0 if a.seed is None else a.rate
    return _call(
        name, a.edges, row, operands, results, self_loops=a.self_loops, slope=a.slope, rate=rate
    )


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


class Native(MaxPasses, AttentionPasses, GATv2Passes):
    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        edges, values = kernel_rows(edges, values)
        shape = edges.n_receiver, values.shape[1]
        return _call_weighted("weighted_sum", (edges, values, weights), [], [shape])[0]

    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        row = heads, at_sender.shape[1] // heads
        return _call("edge_dot", edges, row, [at_sender, at_receiver], [(edges.n_edge, heads)])[0]

    def max_pass(self, operands: Weighted, keep: bool) -> tuple[Array, Array]:
        edges, values, weights = operands
        edges, values = kernel_rows(edges, values)
        shape = edges.n_receiver, values.shape[1]
        results = [shape, shape if keep else (0,)]
        out, ties = _call_weighted("weighted_max", (edges, values, weights), [], results)
        return out, ties

    def max_values_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        _, values, _ = operands
        return _call_weighted("max_values_gradient", operands, [out, shares], [values.shape])[0]

    def max_weights_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, _, weights = operands
        shape = edges.n_edge, head_count(weights)
        return _call_weighted("max_weights_gradient", operands, [out, shares], [shape])[0]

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
        out, *saved = _call_attention("attend", a, [], results)
        return out.reshape(n_receiver, heads, width), saved

    def attention_backward(
        self, a: Attention, out: Array, saved: list[Array], d_out: Array, wanted: Wanted
    ) -> Attention:
        n_sender, heads, width = a.values.shape
        n_receiver = a.edges.n_receiver
        shapes = {
            "values": (n_sender, heads * width),
            "sender_attention": (heads if a.has_vectors else 0, width),
            "receiver_attention": (heads if a.has_vectors else 0, width),
            "sender_logits": (n_sender if a.has_node_terms else 0, heads),
            "receiver_logits": (n_receiver if a.has_node_terms else 0, heads),
            "edge_logits": (a.n_message, heads),
            "beta": (0 if a.beta is None else n_sender,),
            "scratch": (n_receiver, heads),
        }
        more = [flatten(out), *saved, flatten(d_out)]
        results = _call_attention("attend_backward", a, more, list(shapes.values()))
        gradients = dict(zip(shapes, results, strict=True))
        del gradients["scratch"]
        gradients["values"] = gradients["values"].reshape(a.values.shape)
        return a.replacing(**gradients)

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
        return _call_gatv2("masked_sums", p, [mask, d_logits], [p.at_receiver.shape])[0]

    def masked_features(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return _call_gatv2("masked_features", p, [mask, d_logits, p.features], [p.kernel.shape])[0]

    def masked_products(self, p: GATv2, mask: Array, d_logits: Array) -> Array:
        return _call_gatv2("masked_products", p, [mask, d_logits, p.kernel], [p.features.shape])[0]

"""The NVIDIA back end: the fused kernels in `kernels/`, which explain their own operands."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.attention_passes import weights_by_sums
from glocal_jax.ops.backends.cuda.attention import CudaAttention
from glocal_jax.ops.backends.cuda.gatv2 import CudaGATv2
from glocal_jax.ops.backends.cuda.teams import QUAD, Teams, csr, sizes_of
from glocal_jax.ops.backends.heads import flatten, widen_heads
from glocal_jax.ops.backends.sum_passes import MaxPasses, Weighted, head_count, kernel_rows
from glocal_jax.ops.operands import Attention


def _reduce(
    kernel: str, edges: Edges, values: Array, weights: Array | None, *more: Array
) -> Float[Array, "receiver row"]:
    """Run a kernel of aggregation.cu, on rows whose heads are padded to whole quads."""
    heads = head_count(weights)
    width = values.shape[1] // heads
    wide_values, *wide_more = (widen_heads(rows, heads, QUAD) for rows in (values, *more))
    row = wide_values.shape[1]
    sizes = sizes_of(edges)._replace(weights=0 if weights is None else heads)
    teams = Teams("aggregation", sizes, heads=row // QUAD, width=QUAD)
    operands = [wide_values, weights, *wide_more, *csr(edges)]
    [out] = teams.launch(kernel, edges.n_receiver, operands, [(edges.n_receiver, row)])
    return flatten(out.reshape(edges.n_receiver, heads, -1)[..., :width])


def _per_edge(
    kernel: str, edges: Edges, heads: int, operands: list[Array | None], row: int
) -> Float[Array, "edge head"]:
    """Run a kernel of edge_dot.cu."""
    teams = Teams("edge_dot", sizes_of(edges), heads, row // heads)
    operands = [*operands, edges.senders, edges.receivers]
    return teams.launch(kernel, edges.n_edge, operands, [(edges.n_edge, heads)])[0]


def _readable(edges: Edges, values: Array, weights: Array | None) -> tuple[Edges, Array]:
    width = values.shape[1] // head_count(weights)
    return kernel_rows(edges, values, needs_padding=width % QUAD != 0)


class Cuda(MaxPasses, CudaAttention, CudaGATv2):
    def in_degrees(self, edges: Edges) -> Array:
        starts, _ = csr(edges)
        return jnp.diff(starts)

    def sum_pass(self, edges: Edges, values: Array, weights: Array | None) -> Array:
        edges, values = _readable(edges, values, weights)
        return _reduce("weighted_sum", edges, values, weights)

    def dot_pass(self, edges: Edges, at_sender: Array, at_receiver: Array, heads: int) -> Array:
        at_sender = widen_heads(at_sender, heads, QUAD)
        at_receiver = widen_heads(at_receiver, heads, QUAD)
        return _per_edge("edge_dot", edges, heads, [at_sender, at_receiver], at_sender.shape[1])

    def max_pass(self, operands: Weighted, keep: bool) -> tuple[Array, Array]:
        edges, values, weights = operands
        edges, values = _readable(edges, values, weights)
        out = _reduce("weighted_max", edges, values, weights)
        ties = _reduce("count_ties", edges, values, weights, out) if keep else jnp.zeros(0)
        return out, ties

    def max_values_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, values, weights = operands
        return _reduce("max_values_gradient", edges.reversed(), values, weights, out, shares)

    def max_weights_gradient(self, operands: Weighted, out: Array, shares: Array) -> Array:
        edges, values, weights = operands
        heads = head_count(weights)
        values, out, shares = (widen_heads(rows, heads, QUAD) for rows in (values, out, shares))
        arrays = [values, weights, out, shares]
        return _per_edge("max_weights_gradient", edges, heads, arrays, values.shape[1])

    def attention_weights(self, a: Attention) -> Float[Array, "message head"]:
        return weights_by_sums(self, a)

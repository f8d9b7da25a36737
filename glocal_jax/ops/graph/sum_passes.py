"""The gradients that the back ends with hand-written passes have in common."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from glocal_jax.ops.gradients import differentiable
from glocal_jax.ops.graph.indexing import take
from glocal_jax.ops.graph.operands import Edges, Pairs


def propagation(sums: Callable, edge_products: Callable) -> Callable[[Array, Array, Edges], Array]:
    """Make `propagate`. Its gradients are itself on the reversed edges, and `edge_products`."""

    def backward(operands: Any, _: Array, __: None, d_out: Array) -> tuple[Array, Array]:
        values, weights, edges = operands
        return sums(d_out, weights, edges.reversed()), edge_products(values, d_out, edges)

    function = differentiable(lambda operands, keep: (sums(*operands), None), backward)
    return lambda *operands: function(operands)


def collection(sums: Callable) -> Callable[..., Array]:
    """Make `collect`, whose gradient is a gather."""

    def backward(operands: Any, _: Array, __: None, d_out: Array) -> Array:
        edges = operands[1]
        return take(d_out, jnp.where(edges.exist(len(d_out)), edges.receivers, len(d_out)))

    def collect(rows: Array, edges: Edges, n_node: int) -> Array:
        function = differentiable(lambda operands, keep: (sums(*operands, n_node), None), backward)
        return function((rows, edges))

    return collect


def pairing(forward: Callable, gated: Callable, unit: int = 1) -> Callable[[Pairs], Array]:
    """Make `pair_logits`, for heads that are padded to a multiple of `unit`.

    `forward(p)` gives the logits and the gates: each sum's side of the LeakyReLU. A slot's gated
    row is its logits' gradients times the slope on that side. `gated(p, gates, d_logits, what)`
    gives, for each `what`:

    - "sums": the gated rows summed at each receiver, [node, row];
    - "features": features.T @ gated rows, [feature, row];
    - "products": gated rows @ kernel.T, [slot, feature].
    """

    def backward(p: Pairs, _: Array, gates: Array, d_logits: Array) -> Pairs:
        attention = p.attention.reshape(1, -1)
        by_sender = gated(dataclasses.replace(p, edges=p.edges.reversed()), gates, d_logits, "sums")
        by_receiver = gated(p, gates, d_logits, "sums")
        by_feature, d_features = p.kernel, p.features
        if len(p.kernel):
            by_feature = gated(p, gates, d_logits, "features")
            scaled = dataclasses.replace(p, kernel=p.kernel * attention)
            d_features = gated(scaled, gates, d_logits, "products")
        # LeakyReLU(x) is x times its slope, so the attention's gradient needs no pass over edges.
        d_attention = jnp.sum(by_sender * p.at_sender + by_receiver * p.at_receiver, axis=0)
        d_attention += jnp.sum(by_feature * p.kernel, axis=0)
        return dataclasses.replace(
            p,
            at_sender=by_sender * attention,
            at_receiver=by_receiver * attention,
            attention=d_attention.reshape(p.attention.shape),
            features=d_features,
            kernel=by_feature * attention,
        )

    function = differentiable(lambda p, keep: forward(p), backward)
    return lambda p: function(p.widened(unit))

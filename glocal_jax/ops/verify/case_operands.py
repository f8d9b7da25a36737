"""The operands of the `cases`, in any shape and on any graph."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PyTree

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.operands import Attention, GATv2

Draw = Callable[..., Any]  # gives an array of numbers in a shape
Builder = Callable[[Draw, Edges], PyTree]  # gives a case's operands on one graph


def attention_operands(
    heads: int,
    width: int,
    *,
    node_terms: bool = True,
    edge_logits: bool = False,
    beta: bool = True,
    self_loops: bool = True,
    slope: float = 0.2,
    rate: float = 0.0,
    bfloat16: bool = False,
) -> Builder:
    def operands(draw: Draw, edges: Edges) -> Attention:
        bipartite = edges.n_sender != edges.n_receiver
        n_message = edges.n_edge + self_loops * edges.n_loop
        return Attention(
            draw(edges.n_sender, heads, width),
            edges,
            self_loops,
            sender_attention=draw(heads, width) if node_terms else None,
            receiver_attention=draw(heads, width) if node_terms and not bipartite else None,
            receiver_logits=draw(edges.n_receiver, heads) if node_terms and bipartite else None,
            edge_logits=draw(n_message, heads) if edge_logits else None,
            beta=draw(edges.n_sender) + 1 if beta else None,
            slope=slope,
            rate=rate,
            seed=jnp.array([1, 2], jnp.uint32),
            bfloat16=bfloat16,
        )

    return operands


def gatv2_operands(heads: int, width: int, features: int, self_loops: bool = True) -> Builder:
    def operands(draw: Draw, edges: Edges) -> GATv2:
        row = heads * width
        n_message = edges.n_edge + self_loops * edges.n_loop
        return GATv2(
            at_sender=draw(edges.n_sender, row),
            at_receiver=draw(edges.n_receiver, row),
            attention=draw(heads, width),
            features=draw(n_message, features),
            kernel=draw(features, row),
            edges=edges,
            self_loops=self_loops,
        )

    return operands


def aggregate_operands(row: tuple[int, ...], weights: tuple[int, ...] | None) -> Builder:
    """`row` is the shape of a sender's values, and `weights` that of an edge's."""

    def operands(draw: Draw, edges: Edges) -> tuple[Edges, Array, Array | None]:
        of_edges = None if weights is None else draw(edges.n_edge, *weights)
        return edges, draw(edges.n_sender, *row), of_edges

    return operands


def edge_dot_operands(*row: int) -> Builder:
    return lambda draw, edges: (edges, draw(edges.n_sender, *row), draw(edges.n_receiver, *row))

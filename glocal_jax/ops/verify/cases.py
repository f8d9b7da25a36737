"""The grid of shapes and awkward graphs on which each back end must equal the reference."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.registry import BACKENDS, REFERENCE, Backend
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.lstm.operands import Recurrence
from glocal_jax.ops.lstm.recurrence import recur
from glocal_jax.ops.operands import Attention, GATv2
from glocal_jax.ops.primitives import (
    Reduction,
    aggregate,
    at_receivers,
    at_senders,
    attend,
    attention_weights,
    collect,
    edge_dot,
    gatv2_logits,
    relu_sum,
)
from glocal_jax.ops.table import BackendTable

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


def relu_sum_operands(width: int, *, receiver: bool = True, edge: bool = True) -> Builder:
    def operands(draw: Draw, edges: Edges) -> tuple[Edges, Array, Array | None, Array | None]:
        at_receiver = draw(edges.n_receiver, width) if receiver else None
        at_edge = draw(edges.n_edge, width) if edge else None
        return edges, draw(edges.n_sender, width), at_receiver, at_edge

    return operands


class Size(NamedTuple):
    n_sender: int
    n_receiver: int
    n_edge: int


SMALL, LARGE = Size(45, 45, 400), Size(2100, 2100, 14000)
NARROWING, WIDENING = Size(45, 17, 400), Size(17, 45, 400)
SAMPLED = Size(500, 20, 300)  # as when neighbours are drawn from a large table


def awkward_graphs(size: Size) -> dict[str, Edges]:
    """Give graphs that all have one shape, so that a case is compiled once."""
    random = np.random.default_rng(0)
    n_sender, n_receiver, n_edge = size
    counts = np.array([[n_sender], [n_receiver]])
    shape = 2, n_edge
    anywhere = random.integers(counts, size=shape)
    place = np.arange(n_edge) % 5
    hubs = np.where(np.stack([place < 2, place > 2]), [[1], [n_receiver - 1]], anywhere)
    far_off = random.choice([-1, 2**31 - 1, -(2**31)], size=shape)
    bad = np.where(random.random(shape) < 0.25, counts, far_off)
    graphs = {
        "hubs": hubs,
        "random edges": anywhere,
        "loops, repeats and lone nodes": anywhere % 5,
        "bad indices": np.where(random.random(shape) < 0.3, bad, hubs),
        "only bad indices": bad,
    }
    return {
        name: Edges(ends[0].astype(np.int32), ends[1].astype(np.int32), n_sender, n_receiver)
        for name, ends in graphs.items()
    }


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    operands: Builder
    function: Callable[[PyTree, Any], PyTree]  # of the operands and a back end
    size: Size = SMALL
    tolerance: float = 1e-4  # of each array's largest value
    table: BackendTable = dataclasses.field(default_factory=lambda: BACKENDS, compare=False)
    reference: str = REFERENCE  # the back end of that table that the others must equal

    def inputs(self) -> dict[str, PyTree]:
        """Give the operands for each graph.

        Their numbers are multiples of 1/8. So logits are exact, all back ends agree on each one's
        side of the LeakyReLU, and maxima have many ties.
        """
        random = np.random.default_rng(1)

        def draw(*shape: int) -> np.ndarray:
            return random.integers(-6, 7, shape).astype(np.float32) / 8

        graphs = awkward_graphs(self.size)
        return {name: self.operands(draw, edges) for name, edges in graphs.items()}


def reduced(*reductions: Reduction) -> Callable[[PyTree, Backend], list[Array]]:
    def function(operands: tuple[Edges, Array, Array | None], backend: Backend) -> list[Array]:
        edges, values, weights = operands
        return [aggregate(edges, values, reduce, weights, backend) for reduce in reductions]

    return function


def dotted(operands: tuple[Edges, Array, Array], backend: Backend) -> Array:
    return edge_dot(*operands, backend)


def relu_summed(
    operands: tuple[Edges, Array, Array | None, Array | None], backend: Backend
) -> Array:
    return relu_sum(*operands, backend)


def through_edges(operands: tuple[Edges, Array, Array, Array], backend: Backend) -> list[Array]:
    """Make a message from both ends of each edge, and combine the messages in every way."""
    edges, at_sender, at_receiver, at_edge = operands
    sent = at_senders(edges, at_sender, backend)
    messages = sent * at_edge + at_receivers(edges, at_receiver, backend)
    return [messages, *(collect(edges, messages, how, backend) for how in get_args(Reduction))]


def trained_and_applied(a: Attention, backend: Backend) -> tuple[Array, Array]:
    """Also attend with no dropout and no gradient, as inference does, which takes other kernels."""
    constant = dataclasses.replace(jax.lax.stop_gradient(a), rate=0.0)
    return attend(a, backend), attend(constant, backend)


def _with_weights(a: Attention, backend: Backend) -> tuple[Array, tuple[Array, Array]]:
    return attend(a, backend), attention_weights(a, backend)


def _transformed(a: Attention, backend: Backend) -> Array:
    @jax.checkpoint
    def layer(values: Array, _: None) -> tuple[Array, None]:
        return attend(dataclasses.replace(a, values=values), backend), None

    return jax.vmap(lambda x: jax.lax.scan(layer, x, length=2)[0])(jnp.stack([a.values, -a.values]))


def _recurrence(draw: Draw, edges: Edges) -> Recurrence:
    real = (edges.senders[:9, None] >> jnp.arange(5)[None]) % 4 > 0  # rows of several sequences
    return Recurrence((draw(9, 5, 52), draw(9, 5, 52)), (draw(13, 52), draw(13, 52)), real)


_given_logits = functools.partial(attention_operands, node_terms=False, edge_logits=True, slope=1.0)
_ALL = reduced("sum", "mean", "max")

CASES = [
    Case("attention 8 x 16, dropout, large", attention_operands(8, 16, rate=0.5), attend, LARGE),
    Case(
        "attention 8 x 8, edge terms, weights",
        attention_operands(8, 8, edge_logits=True),
        _with_weights,
    ),
    Case(
        "attention 4 x 8, no loops, inference too",
        attention_operands(4, 8, self_loops=False, slope=0),
        trained_and_applied,
    ),
    Case(
        "attention 1 x 1, no edges",
        attention_operands(1, 1, edge_logits=True),
        attend,
        Size(3, 3, 0),
    ),
    Case("attention 11 x 17, own logits", _given_logits(11, 17, self_loops=False), attend),
    Case("attention 3 x 144, dropout", attention_operands(3, 144, rate=0.25, slope=-0.5), attend),
    Case(
        "attention 8 x 16, bfloat16", attention_operands(8, 16, bfloat16=True), attend, SMALL, 2e-2
    ),
    Case("attention under vmap, scan and remat", attention_operands(4, 8, slope=1), _transformed),
    Case(
        "bipartite attention 4 x 8, dropout", attention_operands(4, 8, rate=0.5), attend, WIDENING
    ),
    Case(
        "bipartite attention 8 x 16, own logits",
        _given_logits(8, 16, beta=False, rate=0.25),
        attend,
        NARROWING,
    ),
    Case("GATv2 logits 8 x 16", gatv2_operands(8, 16, 0), gatv2_logits, Size(45, 45, 1200)),
    Case("GATv2 logits 3 x 5, edge features", gatv2_operands(3, 5, 11, False), gatv2_logits),
    Case("GATv2 logits 2 x 136, edge features", gatv2_operands(2, 136, 3), gatv2_logits),
    Case("bipartite GATv2 logits 8 x 16", gatv2_operands(8, 16, 2), gatv2_logits, WIDENING),
    Case("sums of width 1, large", aggregate_operands((), ()), reduced("sum"), LARGE),
    Case("sum, mean and max of width 130", aggregate_operands((130,), ()), _ALL),
    Case(
        "sum, mean and max 3 x 11, head weights", aggregate_operands((3, 11), (3,)), _ALL, WIDENING
    ),
    Case("sum, mean and max of width 50, sampled", aggregate_operands((50,), None), _ALL, SAMPLED),
    Case("rows of edges of width 3", relu_sum_operands(3), through_edges, NARROWING),
    Case("rows of edges of width 1", relu_sum_operands(1), through_edges, WIDENING),
    Case("rows of edges of width 87", relu_sum_operands(87), through_edges, Size(45, 45, 3100)),
    Case("relu_sum of width 128", relu_sum_operands(128, edge=False), relu_summed, WIDENING),
    Case("relu_sum of width 150, edge terms", relu_sum_operands(150), relu_summed, NARROWING),
    Case(
        "relu_sum of width 3, senders only",
        relu_sum_operands(3, receiver=False, edge=False),
        relu_summed,
    ),
    Case("edge_dot 8 x 16", edge_dot_operands(8, 16), dotted, NARROWING),
    Case("edge_dot 11 x 19", edge_dot_operands(11, 19), dotted, WIDENING),
    Case("sums 16 x 16, head weights", aggregate_operands((16, 16), (16,)), reduced("sum")),
    Case("BiLSTM", _recurrence, recur, table=LSTM_BACKENDS, reference="scan"),
]

"""The grid of shapes and awkward graphs on which each back end must equal the reference."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from glocal_jax.ops.graph import backends as graph
from glocal_jax.ops.graph.operands import Attention, Edges, Pairs
from glocal_jax.ops.lstm.backends import LSTM_BACKENDS
from glocal_jax.ops.lstm.operands import Recurrence
from glocal_jax.ops.lstm.recurrence import recur
from glocal_jax.ops.table import Table

Draw = Callable[..., np.ndarray]  # gives numbers in a shape


class Size(NamedTuple):
    n_node: int
    n_edge: int


SMALL, LARGE = Size(45, 400), Size(2100, 14000)


def awkward_graphs(size: Size) -> dict[str, np.ndarray]:
    """Give senders and receivers, all of one shape so that a case is compiled once."""
    (n, e), random = size, np.random.default_rng(0)
    anywhere, place = random.integers(n, size=(2, e)), np.arange(e)
    hubs = np.where(np.stack([place % 5 < 2, place % 5 > 2]), [[1], [n - 1]], anywhere)
    bad = random.choice([-1, n, 2**31 - 1, -(2**31)], size=(2, e))
    graphs = {
        "hubs": hubs,
        "random edges": anywhere,
        "loops, repeats and lone nodes": anywhere % 5,
        "bad indices": np.where(random.random((2, e)) < 0.3, bad, hubs),
        "only bad indices": bad,
    }
    return {name: ends.astype(np.int32) for name, ends in graphs.items()}


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    operands: Callable[[Draw, Size, Edges], Any]
    function: Callable[[Any, str], Any]  # of the operands and a back end
    size: Size = SMALL
    loops: bool = True
    tolerance: float = 1e-4  # of each array's largest value
    table: Table = dataclasses.field(default_factory=lambda: graph.BACKENDS, compare=False)

    def inputs(self) -> dict[str, Any]:
        """Give the operands for each graph.

        Their numbers are multiples of 1/8, so logits are exact, and all back ends agree on each
        one's side of the LeakyReLU.
        """
        random = np.random.default_rng(1)

        def draw(*shape: int) -> np.ndarray:
            return random.integers(-6, 7, shape).astype(np.float32) / 8

        return {
            name: self.operands(draw, self.size, Edges(ends[0], ends[1], self.loops))
            for name, ends in awkward_graphs(self.size).items()
        }


def _attention(heads: int, width: int, terms: bool = False, **settings: Any) -> Callable:
    def operands(draw: Draw, size: Size, edges: Edges) -> Attention:
        n, seed = size.n_node, jnp.array([1, 2], jnp.uint32)
        arrays: Any = draw(n, heads, width), draw(heads, width), draw(heads, width), draw(n) + 1
        own: Any = draw(edges.n_slot(n), heads) if terms else None
        values, sender, receiver, beta = arrays
        return Attention(values, sender, receiver, beta, edges, seed, terms=own, **settings)

    return operands


def _pairs(heads: int, width: int, features: int) -> Callable:
    def operands(draw: Draw, size: Size, edges: Edges) -> Pairs:
        n, row = size.n_node, heads * width
        shapes = (n, row), (n, row), (heads, width), (edges.n_slot(n), features), (features, row)
        return Pairs(*(draw(*shape) for shape in shapes), edges)  # type: ignore[call-arg, arg-type]

    return operands


def _rows(width: int) -> Callable:
    return lambda draw, size, edges: (
        draw(size.n_node, width),
        draw(size.n_edge),
        draw(size.n_edge, 3),
        edges,
    )


def _sums(operands: Any, backend: str) -> Any:
    values, weights, rows, edges = operands
    collected = graph.collect(rows, edges, len(values), backend)
    return graph.propagate(values, weights, edges, backend), collected


def _with_weights(a: Attention, backend: str) -> Any:
    return graph.attend(a, backend), jax.lax.stop_gradient(graph.attention_weights(a, backend))


def _transformed(a: Attention, backend: str) -> Any:
    @jax.checkpoint
    def layer(values: jax.Array, _: None) -> Any:
        return graph.attend(dataclasses.replace(a, values=values), backend), None

    return jax.vmap(lambda x: jax.lax.scan(layer, x, length=2)[0])(jnp.stack([a.values, -a.values]))


def _recurrence(draw: Draw, size: Size, edges: Edges) -> Recurrence:
    lengths = edges.senders[:9] % 8 - 1
    return Recurrence((draw(9, 5, 52), draw(9, 5, 52)), (draw(13, 52), draw(13, 52)), lengths)


_attend = functools.partial(Case, function=graph.attend)
_logits = functools.partial(Case, function=graph.pair_logits)
CASES = [
    _attend("attention 8 x 16, dropout, large", _attention(8, 16, rate=0.5), size=LARGE),
    Case("attention 8 x 8, edge terms, weights", _attention(8, 8, terms=True), _with_weights),
    _attend("attention 4 x 8, no loops", _attention(4, 8, slope=0.0), loops=False),
    _attend("attention 1 x 1, no edges", _attention(1, 1, terms=True), size=Size(3, 0)),
    _attend("attention 11 x 17, own logits", _attention(11, 17, True, slope=1.0), loops=False),
    _attend("attention 3 x 144, dropout", _attention(3, 144, rate=0.25, slope=-0.5)),
    _attend("attention 8 x 16, bfloat16", _attention(8, 16, bfloat16=True), tolerance=2e-2),
    Case("attention under vmap, scan and remat", _attention(4, 8, slope=1.0), _transformed),
    _logits("GATv2 logits 8 x 16", _pairs(8, 16, 0), size=Size(45, 1200)),
    _logits("GATv2 logits 3 x 5, edge features", _pairs(3, 5, 11), loops=False),
    _logits("GATv2 logits 2 x 136, edge features", _pairs(2, 136, 3)),
    Case("sums of width 1, large", _rows(1), _sums, size=LARGE, loops=False),
    Case("sums of width 130", _rows(130), _sums),
    Case("BiLSTM", _recurrence, recur, table=LSTM_BACKENDS),
]

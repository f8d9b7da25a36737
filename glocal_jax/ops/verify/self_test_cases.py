"""What the self-test runs: every CUDA kernel, on a few small cases that share no compilation."""

from jaxtyping import Array, PyTree

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.primitives import attend, gatv2_logits
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.cases import Case, Size

# Two fifths of the edges go to one hub. In the larger graph a block needs two rounds for that hub,
# and the nodes take two tiles of the kernels that sort edges.
_SQUARE = Size(n_sender=1031, n_receiver=1031, n_edge=3001)
_BIPARTITE = Size(n_sender=43, n_receiver=19, n_edge=397)


def _sum_operands(draw: cases.Draw, edges: Edges) -> PyTree:
    weighted = cases.aggregate_operands((2, 4), (2,))
    pairs = cases.edge_dot_operands(2, 4)
    return weighted(draw, edges), pairs(draw, edges)


def _sums(operands: PyTree, backend: str) -> list[Array]:
    weighted, pairs = operands
    return [*cases.reduced("sum", "max")(weighted, backend), cases.dotted(pairs, backend)]


CASES = [
    # Heads of 8 x 8 are the `papers` model's, so extraction then finds its kernels compiled.
    Case(
        "attention", cases.attention_operands(8, 8, rate=0.25), cases.trained_and_applied, _SQUARE
    ),
    Case(
        "bipartite attention", cases.attention_operands(2, 4, edge_logits=True), attend, _BIPARTITE
    ),
    Case("GATv2 logits", cases.gatv2_operands(2, 4, 3), gatv2_logits, _BIPARTITE),
    Case("aggregate and edge_dot", _sum_operands, _sums, _BIPARTITE),
]

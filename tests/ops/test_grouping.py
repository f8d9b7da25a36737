"""Edges that carry their grouping."""

import dataclasses
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.graphs import Edges
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import values_and_gradients
from tests.oracles import bipartite_edges, present_edges

EDGES = bipartite_edges(9, 6, 40)
DERIVED = {
    "themselves": lambda edges: edges,
    "reversed": Edges.reversed,
    "with loops": Edges.with_self_loops,
    "without loops": Edges.without_self_loops,
    "without loops, then with": lambda edges: edges.without_self_loops().with_self_loops(),
    "reversed, with loops": lambda edges: edges.reversed().with_self_loops(),
    "incidence": Edges.incidence,
}
fused = pytest.mark.parametrize(
    "backend", ["native", pytest.param("cuda", marks=pytest.mark.slow)], indirect=True
)


def rows_of(grouping):
    starts, entries = map(np.asarray, grouping)
    assert not entries[starts[-1] :].any()
    return [entries[start:end].tolist() for start, end in itertools.pairwise(starts)]


@pytest.mark.parametrize("group", [Edges.grouped, jax.jit(Edges.grouped)], ids=["eager", "jit"])
@pytest.mark.parametrize("derive", DERIVED.values(), ids=DERIVED)
def test_the_grouping_lists_each_node_s_present_edges_in_order(group, derive):
    edges = derive(group(EDGES))
    present = present_edges(derive(EDGES))
    incoming = [[[j, e] for e, j, i in present if i == node] for node in range(edges.n_receiver)]
    assert rows_of(edges.by_receiver) == incoming
    if derive is not Edges.incidence:
        outgoing = [[[i, e] for e, j, i in present if j == node] for node in range(edges.n_sender)]
        assert rows_of(edges.by_sender) == outgoing


def test_edges_that_are_changed_lose_the_grouping():
    changed = dataclasses.replace(EDGES.grouped(), senders=EDGES.senders[::-1])
    twice = EDGES.grouped().with_self_loops().with_self_loops()
    for edges in (changed, changed.with_self_loops(), twice):
        assert (edges.by_receiver, edges.by_sender) == (None, None)


@pytest.mark.parametrize("counts", [(0, 0, 0), (3, 2, 0), (0, 2, 3)])
def test_empty_edges_can_be_grouped(counts):
    n_sender, n_receiver, n_edge = counts
    edges = Edges([0] * n_edge, [0] * n_edge, n_sender, n_receiver).grouped()
    assert rows_of(edges.by_receiver) == [[]] * n_receiver


def every_primitive(edges, backend):
    random = np.random.default_rng(0)

    def draw(*shape):
        return random.normal(size=shape).astype(np.float32)

    primitives = [
        (cases.attention_operands(2, 4, rate=0.3), ops.attend),
        (cases.attention_operands(2, 4, self_loops=False), ops.attend),
        (cases.gatv2_operands(2, 4, features=2), ops.gatv2_logits),
        (cases.aggregate_operands((2, 4), (2,)), cases.reduced("sum", "mean", "max")),
        (cases.relu_sum_operands(4), cases.relu_summed),
    ]
    results = [
        values_and_gradients(functools.partial(function, backend=backend), build(draw, edges))
        for build, function in primitives
    ]
    return [list(each.values()) for each in results]


@fused
def test_results_are_the_same_to_the_bit_and_nothing_is_grouped_again(backend):
    def run(edges):
        step = jax.jit(functools.partial(every_primitive, backend=backend)).lower(edges).compile()
        return jax.tree.leaves(step(edges)), step.as_text()

    (expected, plain), (found, grouped) = run(EDGES), run(EDGES.grouped())
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, b)
    assert grouped.count("custom_call_target") < plain.count("custom_call_target")
    assert '"glocal_group"' not in grouped


@pytest.mark.parametrize("backend", ["native"], indirect=True)
def test_layers_and_passes_share_one_grouping_for_each_direction(backend):
    def loss(x, edges):
        for _ in range(3):
            x = jnp.sin(ops.aggregate(edges, x, "mean", backend=backend))
        return x.sum()

    step = jax.jit(jax.grad(loss)).lower(jnp.ones((9, 4)), bipartite_edges(9, 9, 40)).compile()
    assert step.as_text().count('custom_call_target="glocal_group"') == 2


@pytest.mark.parametrize("backend", ["native"], indirect=True)
@pytest.mark.parametrize("spoil", [lambda x: x + 1000, lambda x: -x], ids=["large", "negative"])
@pytest.mark.parametrize("rank", [1, 2], ids=["starts", "entries"])
def test_a_grouping_that_was_overwritten_is_refused(backend, spoil, rank):
    edges = jax.tree.map(lambda x: spoil(x) if x.ndim == rank else x, EDGES.grouped())
    with pytest.raises((ValueError, RuntimeError), match="grouped edges were changed"):
        ops.aggregate(edges, jnp.ones(9), backend=backend).block_until_ready()

"""Sums, maxima and gathers against loops in NumPy. The grid ties the other back ends to these."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.graphs import Edges
from glocal_jax.nn.functional import aggregate, edge_dot
from tests.oracles import assert_close, bipartite_edges, present_edges, random_graph

RANDOM = np.random.default_rng(0)
EDGES = bipartite_edges(9, 6, 30)
VALUES = RANDOM.normal(size=(9, 2, 3)).astype(np.float32)
WEIGHTS = RANDOM.normal(size=(30, 2)).astype(np.float32)
REDUCTIONS = ("sum", "mean", "max")

on_auto_and_the_reference = pytest.mark.parametrize("backend", ["auto", "segment"])


def by_loop(edges, values, reduce, weights):
    out = np.zeros((edges.n_receiver, *values.shape[1:]))
    for receiver in range(edges.n_receiver):
        messages = [weights[e] * values[j] for e, j, i in present_edges(edges) if i == receiver]
        if messages:
            out[receiver] = getattr(np, reduce)(messages, axis=0)
    return out


@on_auto_and_the_reference
def test_aggregate_equals_a_loop(backend):
    forms = [(None, np.ones(30)), (WEIGHTS[:, 0], WEIGHTS[:, 0]), (WEIGHTS, WEIGHTS[..., None])]

    @jax.jit
    def run(edges, values):
        return [aggregate(edges, values, r, w, backend) for r in REDUCTIONS for w, _ in forms]

    expected = [by_loop(EDGES, VALUES, r, w) for r in REDUCTIONS for _, w in forms]
    assert_close(run(EDGES, VALUES), expected)


@on_auto_and_the_reference
def test_edge_dot_equals_a_loop(backend):
    other = VALUES[:6] + 1
    expected = np.zeros((30, 2))
    for e, j, i in present_edges(EDGES):
        expected[e] = (VALUES[j] * other[i]).sum(axis=1)
    assert_close(edge_dot(EDGES, VALUES, other, backend), expected)
    assert_close(edge_dot(EDGES, VALUES[:, 0], other[:, 0], backend), expected[:, 0])


@on_auto_and_the_reference
def test_rows_of_edges_equal_a_loop(backend):
    other, messages = VALUES[:6] + 1, RANDOM.normal(size=(30, 2, 3)).astype(np.float32)
    sent, received, relu_sums = np.zeros((30, 2, 3)), np.zeros((30, 2, 3)), np.zeros((6, 2, 3))
    for e, j, i in present_edges(EDGES):
        sent[e], received[e] = VALUES[j], other[i]
        relu_sums[i] += np.maximum(VALUES[j] + other[i] + messages[e], 0)
    assert_close(ops.at_senders(EDGES, VALUES, backend), sent)
    assert_close(ops.at_receivers(EDGES, other, backend), received)
    assert_close(ops.relu_sum(EDGES, VALUES, other, messages, backend), relu_sums)
    for reduce in REDUCTIONS:
        expected = by_loop(EDGES, np.ones_like(VALUES), reduce, messages)
        assert_close(ops.collect(EDGES, messages, reduce, backend), expected)


@pytest.mark.parametrize("dtype", [jnp.int32, bool, jnp.bfloat16])
def test_gathers_keep_the_type(dtype):
    values = jnp.array([2**24 + 1, 0, 1]).astype(dtype)
    out = ops.at_senders(Edges([2, -1, 0, 0], [0, 0, 0, 1], 3, 1), values)
    assert (out.dtype, out.tolist()) == (dtype, values[np.array([2, 1, 0, 1])].tolist())


@pytest.mark.parametrize("width", [1, 64])
def test_collecting_at_a_hub_stays_accurate(width):
    n_edge = 2_000_000 // width
    edges = Edges(np.zeros(n_edge, int), np.ones(n_edge, int), 1, 2)
    sums = ops.collect(edges, np.full((n_edge, width), 0.1, np.float32))
    np.testing.assert_allclose(sums, [[0] * width, [n_edge / 10] * width], rtol=2e-6)


def test_collected_maxima_share_ties_and_keep_nan_and_infinity(backend):
    edges = Edges([0] * 7 + [-1], [0, 0, 0, 1, 2, 2, 2, 0], n_sender=1, n_receiver=4)
    rows = jnp.array([-2.0, -2, -3, -np.inf, 1, np.nan, 5, np.nan])
    out, pull = jax.vjp(lambda x: ops.collect(edges, x, "max", backend), rows)
    np.testing.assert_array_equal(out, [-2, -np.inf, np.nan, 0])
    np.testing.assert_array_equal(pull(jnp.array([2.0, 0, 0, 1]))[0], [1, 1, 0, 0, 0, 0, 0, 0])


def test_relu_sum_keeps_nan_and_has_no_gradient_at_zero(backend):
    edges = Edges([0, 1, 2, 3, -1], [0, 0, 0, 1, 0], n_sender=4, n_receiver=3)
    at_sender = np.array([[0.0], [2], [-np.inf], [np.nan]], np.float32).repeat(20, axis=1)
    at_edge = np.array([[0.0], [0], [0], [0], [np.nan]], np.float32).repeat(20, axis=1)

    @jax.jit
    def run(*rows):
        out, pull = jax.vjp(lambda x, e: ops.relu_sum(edges, x, None, e, backend), *rows)
        return out, *pull(jnp.ones_like(out))

    expected = [2, np.nan, 0], [0, 1, 0, 0], [0, 1, 0, 0, 0]
    for found, column in zip(run(at_sender, at_edge), expected, strict=True):
        np.testing.assert_array_equal(found.T, [column] * 20)


@pytest.mark.parametrize("backend", ["native", "cuda"], indirect=True)
def test_relu_sum_and_its_gradient_make_no_float_row_for_each_edge(backend):
    edges, x = bipartite_edges(50, 50, 20_000), jnp.ones((50, 128))

    def loss(x, edges):
        return jnp.sin(ops.relu_sum(edges, x, -x, backend=backend)).sum()

    memory = jax.jit(jax.grad(loss)).lower(x, edges).compile().memory_analysis()
    assert memory.temp_size_in_bytes < edges.n_edge * x[0].nbytes / 4


def test_ties_share_the_gradient_and_a_maximum_keeps_nan_and_infinity(backend):
    edges = Edges([0, 1, 1, 2, 3, 4, 2], [0, 0, 0, 0, 1, 2, 2], n_sender=5, n_receiver=4)
    values = jnp.array([-2.0, -2.0, -3.0, -np.inf, np.nan])

    @jax.jit
    def run(values):
        out, pull = jax.vjp(lambda x: aggregate(edges, x, "max", backend=backend), values)
        return out, pull(jnp.array([3.0, 0, 0, 1]))[0]

    out, gradient = run(values)
    np.testing.assert_array_equal(out, [-2, -np.inf, np.nan, 0])
    np.testing.assert_allclose(gradient[:2], [1, 2], rtol=1e-6)


def test_the_gradient_of_tied_maxima_is_that_of_pyg():
    scatter = pytest.importorskip("torch_geometric.utils").scatter
    torch = pytest.importorskip("torch")
    values = RANDOM.integers(1, 4, (9, 20)).astype(np.float32)
    _, senders, receivers = torch.tensor(present_edges(EDGES)).T
    x = torch.tensor(values, requires_grad=True)
    scatter(x[senders], receivers, dim_size=6, reduce="max").square().sum().backward()
    found = jax.jit(jax.grad(lambda x: jnp.sum(aggregate(EDGES, x, "max") ** 2)))(values)
    assert_close(found, x.grad.numpy())


def test_what_absent_edges_hold_reaches_no_result_and_no_gradient(backend):
    @jax.jit
    @jax.value_and_grad
    def run(arrays):
        values, weights = arrays
        total = sum(aggregate(EDGES, values, r, weights, backend).sum() for r in ("sum", "max"))
        return total + ops.collect(EDGES, weights, "mean", backend).sum()

    spoilt = np.where(np.asarray(EDGES.present())[:, None], WEIGHTS, np.nan)
    assert_close(run((VALUES, spoilt)), run((VALUES, WEIGHTS)))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_the_forward_pass_makes_nothing_as_large_as_the_senders(backend, dtype):
    n_sender = 1_000_000
    edges = bipartite_edges(n_sender, 50, 2000)

    def run(edges, table):
        return [aggregate(edges, table, reduce, backend=backend) for reduce in REDUCTIONS]

    table = jax.ShapeDtypeStruct((n_sender, 6), dtype)
    memory = jax.jit(run).lower(edges, table).compile().memory_analysis()
    assert memory.temp_size_in_bytes < n_sender


@pytest.mark.parametrize(
    ("n_sender", "n_receiver", "n_edge", "width"),
    [(0, 2, 3, 4), (2, 0, 3, 4), (2, 3, 0, 4), (2, 3, 3, 0)],
)
def test_nothing_to_combine_gives_zeros(n_sender, n_receiver, n_edge, width):
    edges = Edges([0] * n_edge, [0] * n_edge, n_sender, n_receiver)
    values = np.ones((n_sender, width))
    for reduce in REDUCTIONS:
        out = aggregate(edges, values, reduce, np.ones(n_edge))
        assert (out.shape, out.any()) == ((n_receiver, width), False)
    dots = edge_dot(edges, values, np.ones((n_receiver, width)))
    assert (dots.shape, dots.any()) == ((n_edge,), False)
    sent = ops.at_senders(edges, values)
    assert (sent.shape, sent.any()) == ((n_edge, width), False)
    for out in (ops.relu_sum(edges, values), ops.collect(edges, sent + 1, "mean")):
        assert (out.shape, out.any()) == ((n_receiver, width), False)


def test_narrow_floats_are_summed_in_float32_and_integers_become_floats():
    star = Edges(np.arange(1000), np.zeros(1000, int), 1000, 1)
    ones = jnp.ones(1000, jnp.bfloat16)
    out, pull = jax.vjp(lambda x: aggregate(star, x), ones)
    assert (out.dtype, out.tolist(), pull(out)[0].dtype) == (jnp.bfloat16, [1000], jnp.bfloat16)
    assert aggregate(star, np.arange(1000), "mean").tolist() == [499.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: aggregate(EDGES, VALUES[:6]), r"each of 9 senders, not shape \(6, 2, 3\)"),
        (lambda: aggregate(EDGES, VALUES, "add"), "reduce must be one of .*'max'"),
        (lambda: aggregate(EDGES, VALUES, weights=np.ones((30, 3))), r"\(30, 2\), not shape"),
        (lambda: aggregate(EDGES, VALUES, backend="triton"), "backend must be one of"),
        (lambda: aggregate(random_graph(), VALUES), r"use graphs.Edges.of\(graph\)"),
        (lambda: aggregate(EDGES, VALUES * 1j), "values must be real"),
        (lambda: aggregate(EDGES, WEIGHTS), r"for each edge, use collect\("),
        (lambda: ops.collect(EDGES, VALUES), "messages needs a row for each of 30 edges"),
        (lambda: ops.at_senders(EDGES, VALUES[:6]), "each of 9 senders"),
        (lambda: ops.at_receivers(EDGES, VALUES), "each of 6 receivers"),
        (lambda: ops.relu_sum(EDGES, VALUES, None, WEIGHTS), r"one width.*at_edge has \(30, 2\)"),
        (lambda: edge_dot(EDGES, VALUES, VALUES), "at_receiver needs a row for each of 6"),
        (lambda: edge_dot(EDGES, VALUES, VALUES[:6, 0]), "with rows alike"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()

"""The reference's attention against loops in NumPy, and what a back end may leave out."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.graphs import Edges
from glocal_jax.ops.backends import segment
from glocal_jax.ops.backends.protocol import Primitives
from glocal_jax.ops.table import BackendSpec
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import faults, values_and_gradients
from tests.oracles import assert_close, bipartite_edges, present_edges

RANDOM = np.random.default_rng(0)
both_ways = pytest.mark.parametrize("counts", [(9, 6), (6, 9)])


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def with_loops(edges):
    """List the messages as PyG does: no given loop, and one for each node on both sides."""
    loops = [(edges.n_edge + i, i, i) for i in range(min(edges.n_sender, edges.n_receiver))]
    return [(e, j, i) for e, j, i in present_edges(edges) if i != j] + loops


def leaky_relu(x):
    return np.maximum(x, 0.2 * x)


@both_ways
def test_bipartite_attention_equals_a_loop(counts):
    edges = bipartite_edges(*counts, 30)
    a = cases.attention_operands(2, 3, edge_logits=True)(normal, edges)
    sums, totals = np.zeros((edges.n_receiver, 2, 3)), np.zeros((edges.n_receiver, 2))
    shares = np.zeros((30 + edges.n_receiver, 2))
    for m, j, i in with_loops(edges):
        logit = (a.values[j] * a.sender_attention).sum(1) + a.receiver_logits[i] + a.edge_logits[m]
        shares[m] = np.exp(leaky_relu(logit))
        totals[i] += shares[m]
        sums[i] += shares[m][:, None] * a.beta[j] * a.values[j]
    for m, _, i in with_loops(edges):
        shares[m] /= totals[i]

    assert_close(ops.attend(a, "segment"), sums / totals.clip(1e-30)[..., None])
    assert_close(ops.attention_weights(a, "segment"), (shares[:30], shares[30:]))


@both_ways
def test_bipartite_gatv2_logits_equal_a_loop(counts):
    edges = bipartite_edges(*counts, 30)
    p = cases.gatv2_operands(2, 3, features=4)(normal, edges)
    expected = np.zeros((36, 2))
    for m, j, i in with_loops(edges):
        sums = p.at_sender[j] + p.at_receiver[i] + p.features[m] @ p.kernel
        expected[m] = (leaky_relu(sums).reshape(2, 3) * p.attention).sum(1)
    assert_close(ops.gatv2_logits(p, "segment"), expected)


@pytest.mark.parametrize("rate", [pytest.param(0.0, marks=pytest.mark.slow), 0.3])
def test_gradients_are_right_with_features_times_1e8(backend, rate):
    """No edge is repeated, so each receiver gives one message all its weight."""
    senders, receivers = np.divmod(RANDOM.choice(900, 200, replace=False), 30)
    a = cases.attention_operands(4, 8, rate=rate)(normal, Edges(senders, receivers, 30))
    a = dataclasses.replace(a, values=a.values * 1e8)

    def run(backend):
        return jax.jit(lambda a: values_and_gradients(lambda a: ops.attend(a, backend), a))(a)

    assert_close(run(backend), run("segment"))


@pytest.mark.parametrize("slope", [0.2, pytest.param(0.0, marks=pytest.mark.slow)])
def test_a_masked_sender_may_hold_nan(backend, slope):
    """Sender 0 is masked in all heads, and sender 1 in the first. Both are spoilt only there."""
    edges = Edges([0, 1, 2, 3, 0, 1, 2, 0], [0, 0, 0, 0, 1, 1, 1, 2], n_sender=4, n_receiver=3)
    bad = np.array([[True, True], [True, False], [False, False], [False, False]])
    masked = bad[np.asarray(edges.senders)]
    clean = ops.Attention(
        normal(4, 2, 8),
        edges,
        sender_logits=normal(4, 2),
        receiver_logits=normal(3, 2),
        edge_logits=np.where(masked, -np.inf, normal(8, 2)).astype(np.float32),
        slope=slope,
    )
    spoilt = clean.replacing(
        values=np.where(bad[..., None], np.nan, clean.values),
        sender_logits=np.where(bad, np.inf, clean.sender_logits),
    )

    @jax.jit
    def run(a):
        def attend(values):
            return ops.attend(a.replacing(values=values), backend)

        _, tangent = jax.jvp(attend, [a.values], [jnp.ones_like(a.values)])
        return values_and_gradients(lambda a: ops.attend(a, backend), a), tangent

    logits = clean.sender_logits[edges.senders] + clean.receiver_logits[edges.receivers]
    logits += np.where(masked, 0, clean.edge_logits)
    shares = np.exp(np.maximum(logits, slope * logits)) * ~masked
    sums, totals = np.zeros((3, 2, 8)), np.zeros((3, 2, 1))
    np.add.at(sums, edges.receivers, shares[..., None] * clean.values[edges.senders])
    np.add.at(totals, edges.receivers, shares[..., None])
    assert_close(run(spoilt)[0]["output"], sums / totals.clip(1e-30))
    assert_close(run(spoilt), run(clean))


@pytest.mark.parametrize("backend", ["native", "cuda"], indirect=True)
@pytest.mark.parametrize("name", ["values", "sender_attention", "edge_logits", "beta"])
def test_one_gradient_alone_is_right_and_no_other_row_is_written(backend, name):
    edges = bipartite_edges(9, 9, 30)
    a = cases.attention_operands(2, 8, edge_logits=True)(normal, edges)

    def gradient(backend):
        def loss(x, a):
            return jnp.sin(ops.attend(a.replacing(**{name: x}), backend)).sum()

        return jax.jit(jax.grad(loss)).lower(getattr(a, name), a).compile()

    step = gradient(backend)
    assert_close(step(getattr(a, name), a), gradient("segment")(getattr(a, name), a))
    if backend == "native":
        [line] = (
            line for line in step.as_text().splitlines() if '"glocal_attend_backward"' in line
        )
        written = line.partition("custom-call(")[0]
        assert ("f32[9,16]" in written, "f32[9]" in written) == (name == "values", name == "beta")


def test_a_back_end_takes_the_reference_for_what_it_lacks(monkeypatch):
    class Doubling(Primitives):
        def weighted_sum(self, edges, values, weights):
            return 2 * segment.weighted_sum(edges, values, weights)

    monkeypatch.setitem(ops.BACKENDS, "doubling", BackendSpec("a test's", Doubling()))
    sums = cases.Case("sums", cases.aggregate_operands((3,), None), cases.reduced("sum"))
    dots = cases.Case("dots", cases.edge_dot_operands(3), cases.dotted)
    device = jax.local_devices()[0]
    assert "is off by" in next(faults(sums, "doubling", device))
    assert list(faults(dots, "doubling", device)) == []

"""What is particular to the CUDA kernels: grouping, long rows, and what is launched."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.graphs import Edges
from glocal_jax.ops.backends.cuda import grouping, teams
from glocal_jax.ops.verify import cases
from glocal_jax.ops.verify.checking import faults
from tests.ops.cuda import emulation

pytestmark = pytest.mark.usefixtures("emulated_gpu")

EDGES = cases.awkward_graphs(cases.SMALL)["hubs"]


def draw(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def count_launches(builds, function, *arguments):
    compiled = jax.jit(function).lower(*arguments).compile()
    before = emulation.launches(builds)
    result = jax.block_until_ready(compiled(*arguments))
    return emulation.launches(builds) - before, result


@pytest.mark.parametrize(
    ("size", "launches"),
    [
        ((3, 5, 0), 3),
        ((1023, 40, 700), 3),
        ((1024, 2500, 9000), 4),
        ((2**18, 2**20, 300), 5),
        ((5000, 9, 300), 4 + 3),  # a few rows of a large table, so each direction alone
    ],
)
def test_both_directions_are_grouped_in_input_order_by_few_kernels(builds, size, launches):
    graphs = cases.awkward_graphs(cases.Size(*size))
    for edges in [graphs["bad indices"]] if launches == 5 else graphs.values():
        count, found = count_launches(builds, grouping.groupings, edges)
        assert count <= launches
        for (starts, entries), turned in zip(found, (edges, edges.reversed()), strict=True):
            senders, receivers = np.asarray(turned.senders), np.asarray(turned.receivers)
            real = np.flatnonzero(turned.present())
            order = real[np.argsort(receivers[real], kind="stable")]
            degrees = np.bincount(receivers[real], minlength=turned.n_receiver)
            np.testing.assert_array_equal(starts, np.cumsum([0, *degrees]))
            np.testing.assert_array_equal(entries[: len(order)].T, [senders[order], order])
            assert not entries[len(order) :].any()


@pytest.mark.parametrize(("width", "warps"), [(1, 1), (24, 2), (132, 1)])
def test_rows_of_every_length_near_a_cut_are_summed_whole(width, warps, monkeypatch):
    """Whole numbers add up exactly. Rows begin at all sorts of places between two slots."""
    monkeypatch.setattr(teams, "_walking_warps", lambda: warps)
    degrees = [
        0,
        1,
        31,
        32,
        33,
        63,
        64,
        64,
        65,
        0,
        95,
        96,
        97,
        127,
        159,
        255,
        287,
        511,
        512,
        543,
        544,
        545,
        1025,
        64,
    ]
    random = np.random.default_rng(0)
    receivers = random.permutation(np.arange(len(degrees)).repeat(degrees))
    senders = random.integers(50, size=len(receivers))
    values = random.integers(-99, 99, (50, width)).astype(np.float32)
    expected = np.zeros((len(degrees), width))
    np.add.at(expected, receivers, values[senders])
    found = ops.aggregate(Edges(senders, receivers, 50, len(degrees)), values, backend="cuda")
    np.testing.assert_array_equal(found, expected)


def test_a_hub_s_result_is_the_same_bit_for_bit_wherever_it_lies_in_a_batch():
    def attended(n_before):
        """Node 0 has some edges, and then node 1 has 700."""
        senders = np.arange(740) % 45
        receivers = np.where(
            np.arange(740) < 700, 1, np.where(np.arange(740) < 700 + n_before, 0, 2)
        )
        return ops.attend(
            cases.attention_operands(8, 16)(draw, Edges(senders, receivers, 45)), "cuda"
        )

    np.testing.assert_array_equal(attended(0)[1], attended(13)[1])


@pytest.mark.parametrize("width", [4, 12, 40, 300])
def test_each_way_of_sharing_a_head_among_lanes_equals_the_reference(width):
    operands = cases.attention_operands(3, width, edge_logits=True, rate=0.25)
    case = cases.Case("attention", operands, ops.attend, cases.Size(20, 20, 200))
    assert list(faults(case, "cuda", jax.devices()[0])) == []


def test_a_step_groups_its_edges_once_and_grouped_edges_never(builds):
    def loss(x, edges):
        for _ in range(2):
            x = ops.aggregate(edges, x, "mean", backend="cuda") ** 2
        at_ends = ops.at_senders(edges, x, "cuda") * ops.at_receivers(edges, x, "cuda")
        return at_ends.sum()

    sums = 2 + 2 + 2  # forward, the two ends' gradients, and backward
    count, gradient = count_launches(builds, jax.grad(loss), draw(45, 8), EDGES)
    assert count == 3 + sums
    count, same = count_launches(builds, jax.grad(loss), draw(45, 8), EDGES.grouped())
    assert count == sums
    np.testing.assert_array_equal(gradient, same)


@pytest.mark.parametrize("name", ["values", "beta", "edge_logits", "receiver_attention"])
def test_a_gradient_that_nothing_reads_is_not_written(name):
    a = cases.attention_operands(2, 8, edge_logits=True)(draw, EDGES)

    def gradient(backend):
        loss = lambda x: (ops.attend(a.replacing(**{name: x}), backend) ** 2).sum()  # noqa: E731
        return jax.grad(loss)(getattr(a, name))

    jax.clear_caches()
    *_, backward = emulation.kernels_of(functools.partial(gradient, "cuda"))
    written = {flag for flag, on in backward.settings if on and flag.startswith("d_")}
    assert backward.name == "attend_backward"
    assert written == ({f"d_{name}"} - {"d_receiver_attention"})
    np.testing.assert_allclose(gradient("cuda"), gradient("segment"), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("own_edges", [False, True])
def test_a_mapped_axis_takes_the_launches_of_one_member_and_gives_its_results(builds, own_edges):
    a = cases.attention_operands(2, 8, rate=0.5)(draw, EDGES)

    def gradient(values, seed, senders):
        edges = dataclasses.replace(EDGES, senders=senders)
        member = dataclasses.replace(a, edges=edges, seed=seed)
        loss = lambda x: (ops.attend(member.replacing(values=x), "cuda") ** 2).sum()  # noqa: E731
        return jax.grad(loss)(values)

    values, seeds = draw(3, 45, 2, 8), np.arange(6, dtype=np.uint32).reshape(3, 2)
    senders = jnp.stack([jnp.roll(EDGES.senders, n * own_edges) for n in range(3)])
    mapped = jax.vmap(gradient, (0, 0, 0 if own_edges else None))
    count, found = count_launches(
        builds, mapped, values, seeds, senders if own_edges else senders[0]
    )
    alone = jax.jit(gradient)
    assert count == count_launches(builds, alone, values[0], seeds[0], senders[0])[0]
    np.testing.assert_array_equal(found, list(map(alone, values, seeds, senders)))


def test_nested_mapped_axes_may_each_share_an_operand():
    values, weights = draw(2, 45, 4), draw(3, EDGES.n_edge)

    def summed(backend):
        one = lambda x, w: ops.aggregate(EDGES, x, "sum", w, backend)  # noqa: E731
        return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(values, weights)

    np.testing.assert_allclose(summed("cuda"), summed("segment"), atol=1e-4)


@pytest.mark.slow
def test_a_mapped_axis_may_be_longer_than_a_grid():
    values = np.arange(66_000, dtype=np.float32).reshape(-1, 1, 1)
    edges = Edges([0, 0], [0, 0], 1)
    found = jax.vmap(lambda x: ops.aggregate(edges, x, backend="cuda"))(values)
    np.testing.assert_array_equal(found, 2 * values)

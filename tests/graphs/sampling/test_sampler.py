import collections
import itertools
import math
import re

import jax
import jraph
import numpy as np
import pytest
import scipy.stats

from glocal_jax import graphs
from glocal_jax.graphs.data import columns
from glocal_jax.graphs.sampling import neighbours
from glocal_jax.graphs.sampling.sampler import fits_on_device
from glocal_jax.training import data_mesh
from tests.graphs.data.test_dataset import assert_same

KEY = jax.numpy.array([123456789, 987654321], np.uint32)


def labelled(n_node, senders, receivers, width=3):
    """A graph whose features say which node or edge they belong to. Edges count from 1."""
    senders, receivers = np.asarray(senders, int), np.asarray(receivers, int)
    random = np.random.default_rng(0)
    return jraph.GraphsTuple(
        nodes={"features": random.normal(size=(n_node, width)), "number": np.arange(n_node)},
        edges={
            "features": random.normal(size=(len(senders), 2)),
            "number": np.arange(len(senders)) + 1,
        },
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([n_node]),
        n_edge=np.array([len(senders)]),
    )


def untidy(seed=0, n_node=30, n_edge=100):
    """Uneven degrees, repeated edges, loops, a repeated loop, and three isolated nodes."""
    random = np.random.default_rng(seed)
    senders = random.integers(n_node - 3, size=n_edge)
    receivers = (random.random(n_edge) ** 1.5 * (n_node - 3)).astype(int)
    senders[:8] = receivers[:8] = [0, 0, 1, 2, 5, 9, 14, 20]
    return labelled(n_node, senders, receivers)


@pytest.fixture(params=["merged", "unmerged"])
def layout(request, monkeypatch):
    monkeypatch.setattr(neighbours, "_WORTH_MERGING", 2 if request.param == "merged" else 0)
    return request.param


def check_sample(graph, sample, fanouts):
    """Walk outward from the real seeds, and hold every edge against the graph."""
    sample = jax.device_get(sample)
    degrees = np.bincount(graph.receivers, minlength=graph.n_node[0])
    np.testing.assert_array_equal(sample.nodes["number"], sample.ids)
    needed = np.flatnonzero(sample.mask)
    n_row = len(sample.mask)
    for fanout, block, edges in zip(fanouts, sample.blocks[::-1], sample.edges[::-1], strict=True):
        assert block.n_receiver == n_row <= block.n_sender
        present = block.receivers < block.n_receiver
        senders, receivers = block.senders[present], block.receivers[present]
        numbers = edges["number"][present] - 1
        assert not edges["features"][~present].any()
        np.testing.assert_array_equal(sample.ids[senders], graph.senders[numbers])
        np.testing.assert_array_equal(sample.ids[receivers], graph.receivers[numbers])
        is_loop = graph.senders[numbers] == graph.receivers[numbers]
        np.testing.assert_array_equal(senders == receivers, is_loop)
        assert len(np.unique(receivers.astype(int) * 2**32 + numbers)) == len(numbers)
        expected = np.zeros(n_row, int)
        expected[needed] = np.minimum(degrees[sample.ids[needed]], fanout)
        np.testing.assert_array_equal(np.bincount(receivers, minlength=n_row), expected)
        needed, n_row = np.union1d(needed, senders), block.n_sender
    assert len(sample.ids) == n_row


def real_seeds(samples):
    return [int(i) for s in samples for i in np.asarray(s.ids)[..., : s.mask.shape[-1]][s.mask]]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]
)
def test_each_node_draws_its_share_of_its_own_edges(seed, layout):
    random = np.random.default_rng(seed)
    graph = untidy(seed)
    fanouts = random.integers(1, 7, size=1 + (seed + 1) % 3)
    seeds = random.integers(30, size=23)  # some come twice
    sampler = graphs.Sampler(graph, fanouts, seeds, batch_size=5, shuffle=True, seed=seed)
    samples = [*sampler, *sampler]
    assert len(samples) == 2 * len(sampler) == 10
    assert sorted(real_seeds(samples[:5])) == sorted(real_seeds(samples[5:])) == sorted(seeds)
    assert len({str(jax.tree.map(np.shape, sample)) for sample in samples}) == 1
    for sample in samples:
        check_sample(graph, sample, fanouts)


@pytest.mark.parametrize(("size", "count"), [(3, 1), (6, 3), (9, 8), (7, 5)])
def test_every_subset_is_equally_likely(size, count):
    draw = jax.jit(neighbours.draw_distinct, static_argnums=2)
    draws = np.sort(draw(KEY, np.full(20_000, size, np.int32), count))
    seen = collections.Counter(map(tuple, draws.tolist()))
    assert set(seen) == set(itertools.combinations(range(size), count))
    assert scipy.stats.chisquare(list(seen.values())).pvalue > 0.001


@pytest.mark.parametrize("count", [32, 33, 70])
def test_the_draws_are_those_of_floyds_loop(count):
    sizes = np.repeat(np.array([1, 2, 10, 10**6], np.int32) + count, 100)
    expected = []
    for size, bits in zip(sizes, neighbours.random_bits(KEY, (400, count)).tolist(), strict=True):
        taken = []
        for last, number in enumerate(bits, int(size) - count):
            pick = number % (last + 1)
            taken.append(last if pick in taken else pick)
        expected.append(taken)
    assert (
        jax.jit(neighbours.draw_distinct, static_argnums=2)(KEY, sizes, count).tolist() == expected
    )


def test_a_seeds_neighbours_are_drawn_evenly(layout):
    graph = labelled(12, [*range(1, 12), 3], [0] * 11 + [1])
    sampler = graphs.Sampler(graph, (4,), seeds=[0] * 3000, batch_size=500)
    numbers = np.concatenate([sample.edges[0]["number"] for sample in sampler])
    assert scipy.stats.chisquare(np.bincount(numbers)[1:]).pvalue > 0.001


def test_samples_depend_on_the_seed_and_the_epoch_alone():
    def sampler(**options):
        return graphs.Sampler(untidy(), (3,), batch_size=8, **options)

    def ids(samples):
        return np.concatenate([sample.ids for sample in samples]).tolist()

    shuffled = sampler(shuffle=True)
    first, second = ids(shuffled), ids(shuffled)
    assert first != second == ids(sampler(shuffle=True).epoch(1))
    assert first != ids(sampler(shuffle=True, seed=1))
    in_order = sampler()
    assert real_seeds(in_order) == real_seeds(in_order) == list(range(30))
    assert ids(in_order.epoch(0)) != ids(in_order.epoch(1))


@pytest.mark.parametrize(
    "layout", ["unmerged", pytest.param("merged", marks=pytest.mark.slow)], indirect=True
)
def test_the_host_the_device_and_a_mesh_give_the_same_samples(layout, tmp_path):
    graphs.Dataset([untidy()]).save(tmp_path / "set")
    graph = graphs.Dataset.load(tmp_path / "set")[0]

    def samples(**options):
        return jax.device_get(list(graphs.Sampler(graph, (3, 2), None, 7, shuffle=True, **options)))

    expected = samples(on_device=True)
    assert_same(samples(on_device=False), expected)
    parallel = samples(on_device=True, mesh=data_mesh())
    assert_same(samples(on_device=False, mesh=data_mesh()), parallel)
    n_device = jax.device_count()
    shards = [jax.tree.map(lambda x, n=n: x[n], s) for s in parallel for n in range(n_device)]
    assert len(parallel) == math.ceil(5 / n_device)
    assert_same(shards[:5], expected)
    assert not any(shard.mask.any() for shard in shards[5:])


@pytest.mark.parametrize("on_device", [True, False])
def test_features_of_any_layout_and_type_come_whole(on_device):
    numbers = np.arange(30)
    nodes = [numbers.astype(">f8"), np.asfortranarray([numbers] * 2).T, jax.numpy.asarray(numbers)]
    graph = untidy()._replace(nodes=nodes, edges=np.ones(100, bool))
    (sample,) = graphs.Sampler(graph, (2,), seeds=[0, 29], batch_size=2, on_device=on_device)
    for array in sample.nodes:
        assert (
            np.asarray(array).reshape(len(sample.ids), -1) == np.asarray(sample.ids)[:, None]
        ).all()
    (block,) = sample.blocks
    np.testing.assert_array_equal(sample.edges[0], np.asarray(block.receivers) < 2)


def test_large_mapped_features_stay_on_the_host_and_keep_their_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "MOST_RESIDENT", 100)
    np.save(tmp_path / "x.npy", np.zeros((30, 4), np.float32))
    features = np.load(tmp_path / "x.npy", mmap_mode="c")[:, ::2]
    features += 1
    columns.release_pages(features)
    assert not fits_on_device(features, None) or jax.default_backend() != "cpu"
    sampler = graphs.Sampler(untidy()._replace(nodes=features), (3,), batch_size=8)
    assert all((sample.nodes == 1).all() for sample in sampler)


def test_a_graph_goes_to_an_accelerator_only_if_there_is_ample_room(monkeypatch):
    features = np.zeros(1000, np.uint8)
    for free, expected in [(3000, True), (1500, False)]:
        stats = {"bytes_limit": 2**30 + free, "bytes_in_use": 2**30}
        device = type("Device", (), {"memory_stats": stats.copy})
        monkeypatch.setattr(jax, "local_devices", [device].copy)
        assert fits_on_device(features, None) == expected


@pytest.mark.parametrize("on_device", [True, False])
def test_a_graph_may_have_no_edges(on_device):
    graph = labelled(4, [], [])
    (sample,) = graphs.Sampler(graph, (5, 5), batch_size=6, on_device=on_device)
    check_sample(graph, sample, (5, 5))


@pytest.mark.parametrize(
    "fanouts",
    [(10, 5), *(pytest.param(f, marks=pytest.mark.slow) for f in [(5000, 5000), (10**12, 10**12)])],
)
def test_a_hub_of_a_million_edges_costs_no_more_than_is_drawn(fanouts):
    n = 10**6
    leaves = np.arange(1, n + 1)
    graph = labelled(n + 2, [*[0] * 3, *leaves], [1, 2, 3, *[0] * n], width=1)
    (sample,) = graphs.Sampler(graph, fanouts, seeds=[0, 1, n + 1], batch_size=4)
    check_sample(graph, sample, fanouts)
    assert len(sample.ids) <= min(70 * fanouts[0], n + 10)


def test_nothing_in_a_sample_waits_on_the_host_or_bakes_the_graph_in(layout):
    sampler = graphs.Sampler(untidy(n_node=3000, n_edge=200_000), (70, 3), batch_size=4)
    steps = next(sampler.epoch(0).fused())
    inputs = jax.tree.map(lambda x: x[0], steps.inputs)
    traced = jax.jit(steps.builders[0]).trace(steps.data, inputs)
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert not re.search(r"stablehlo\.(while|if)\b|callback", program)
    assert len(program) < 200_000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"fanouts": bad}, "fanouts must be") for bad in [(), 5, (0,), (5, -1), (2.5,), "55"]),
        ({"fanouts": (True,)}, "fanouts must be"),
        ({"seeds": [3, 30]}, r"seeds\[1\] is 30, out of range for 30 nodes"),
        ({"seeds": [-1]}, "out of range"),
        ({"seeds": [2**32]}, "out of range"),
        ({"seeds": [1.5]}, "must be integers"),
        ({"seeds": []}, "no seeds"),
        ({"seeds": np.zeros(30, bool)}, "no seeds"),
        ({"seeds": np.arange(30) % 2}, "seems to be a mask"),
        ({"seeds": np.ones(30, np.uint8)}, "seems to be a mask"),
        ({"seeds": np.ones(29, bool)}, "needs 30 entries"),
        ({"seeds": np.ones((30, 1), bool)}, r"shape \(30, 1\)"),
        ({"batch_size": 0}, "batch_size must be a whole number from 1"),
        ({"seed": -1}, "seed must be a whole number from 0"),
        ({"mesh": 2}, "must be a Mesh"),
        ({"graph": jraph.batch_np([untidy(), untidy()])}, "a batch of 2 graphs"),
        ({"graph": [untidy()]}, "one GraphsTuple, not list"),
        ({"graph": labelled(3, [3], [0])}, r"senders\[0\] is 3"),
        ({"graph": untidy()._replace(nodes=np.ones(29))}, "nodes needs 30 rows"),
        ({"graph": untidy()._replace(edges=np.full(100, 2**40))}, "edges overflows int32"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        graphs.Sampler(**{"graph": untidy(), "fanouts": (2,)} | change)


def test_the_digest_tells_other_data_but_not_other_settings():
    graph = untidy()
    digest = graphs.Sampler(graph, (2,)).digest()
    assert graphs.Sampler(graph, (2,), np.ones(30, bool), 3, on_device=False).digest() == digest
    others = [
        graphs.Sampler(graph, (2,), seeds=range(29)),
        graphs.Sampler(graph._replace(senders=graph.senders[::-1]), (2,)),
        graphs.Sampler(graph._replace(nodes=jax.tree.map(np.negative, graph.nodes)), (2,)),
    ]
    assert digest not in [other.digest() for other in others]


def test_draws_are_independent_between_nodes_and_between_keys():
    draw = jax.jit(neighbours.draw_distinct, static_argnums=2)
    sizes = np.full(20_000, 10, np.int32)
    first, second = (np.asarray(draw(KEY + n, sizes, 1))[:, 0] for n in (0, 1))
    for these, those in [(first, second), (first[::2], first[1::2])]:
        assert scipy.stats.chisquare(np.bincount(10 * these + those)).pvalue > 0.001

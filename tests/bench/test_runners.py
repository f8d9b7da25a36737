"""Every system does the same work."""

import dataclasses
import threading

import numpy as np
import pytest

from glocal_jax.bench.workloads import on_jax
from glocal_jax.bench.workloads.cases import LSTM_CASE, TAGGER, Case
from glocal_jax.bench.workloads.graphs import examples as workloads
from glocal_jax.bench.workloads.graphs import ours as jax_graphs
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.graphs.stand_ins import (
    SAMPLED,
    graph_to_sample,
    large_graph,
    seeded_posts,
)
from glocal_jax.bench.workloads.sampling import ours as jax_sampling
from glocal_jax.bench.workloads.sequences import jax_tagger
from glocal_jax.bench.workloads.sequences import ours as jax_lstm
from glocal_jax.bench.workloads.tasks import Store, Task
from tests.oracles import assert_close, random_graph

pytestmark = pytest.mark.filterwarnings("ignore:::torch", "ignore:Sparse")

SMALL = Case(inputs=5, heads=2, width=3, depth=1, batch_size=3)
CASES = [
    dataclasses.replace(SMALL, layer=name, edge_features=3 * layer.attends)
    for name, layer in LAYERS.items()
]
CASES.append(dataclasses.replace(SMALL, layer="gin", depth=2))
GRAPHS = [random_graph(n, 3 * n, seed=n) for n in (9, 4, 12, 1)]
LSTM = dataclasses.replace(LSTM_CASE, inputs=3, width=4, batch_size=2)


@pytest.fixture
def saved(tmp_path):
    return lambda case, examples=GRAPHS: Store(tmp_path).save(Task(case, "", lambda: examples))[0]


def peer(module):
    return pytest.importorskip(f"glocal_jax.bench.workloads.{module}", exc_type=ModuleNotFoundError)


def output(runner, measure="gradient"):
    with runner.cleanup:
        return runner.compared(measure, getattr(runner, measure)()())


def test_a_workload_keeps_features_that_fit_and_drops_loops():
    own, other = (workloads.workload(GRAPHS, Case(inputs=n))[0] for n in (5, 7))
    np.testing.assert_array_equal(own.nodes["features"], GRAPHS[0].nodes["features"])
    assert other.nodes["features"].shape == (9, 7)
    assert len(own.senders) == np.sum(GRAPHS[0].senders != GRAPHS[0].receivers) < 27


def test_features_too_large_for_float32_s_squares_are_scaled_down():
    huge = GRAPHS[0]._replace(nodes={"features": np.full((9, 5), -1e300)})
    assert (workloads.workload([huge], SMALL)[0].nodes["features"] == -1).all()


def test_the_large_stand_in_has_14_edges_a_node_and_hubs():
    [graph] = large_graph(5000)
    assert len(graph.senders) == 14 * 5000
    assert np.bincount(graph.receivers).max() > 500


def test_jraph_gives_our_outputs(saved):
    folder = saved(SMALL)
    expected = output(jax_graphs.Runner(SMALL, folder, "segment"), "forward")
    assert_close(output(jax_graphs.JraphRunner(SMALL, folder), "forward"), expected)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_pyg_gives_our_gradient_with_each_form_of_edges(case, saved):
    torch_graphs, folder = peer("graphs.peers"), saved(case)
    expected = output(jax_graphs.Runner(case, folder, "segment"))
    assert expected.shape == (5, 5 if case.depth == 1 else 6)  # of the inputs, or of a kernel
    forms = ["tensor", "EdgeIndex", "csr"]
    if case.layer == "transformer":
        forms.remove("csr")  # PyG reads no edge features from a sparse matrix there
    for edges in forms:
        runner = torch_graphs.Runner(case, folder, edges)
        assert_close(output(runner), expected)
        assert runner.epoch()() == {"batches": 2}


@pytest.mark.parametrize("layer", ["gat", "gin"])
def test_both_sides_compute_in_bfloat16_when_asked(layer, saved):
    case = dataclasses.replace(SMALL, layer=layer, precision="bfloat16")
    folder = saved(case)
    exact = output(peer("graphs.peers").Runner(dataclasses.replace(SMALL, layer=layer), folder))
    for runner in (jax_graphs.Runner(case, folder), peer("graphs.peers").Runner(case, folder)):
        assert 1e-4 < np.abs(output(runner) - exact).max() / np.abs(exact).max() < 5e-2


def test_fit_runs_one_epoch_a_call_and_stops_with_its_measure(saved):
    runner, asked = jax_graphs.Runner(SMALL, saved(SMALL), on_device=False), []
    runner.epoch_of = lambda number: asked.append(number) or [runner.batch]
    threads = set(threading.enumerate())
    with runner.cleanup:
        epoch = runner.epoch()
        first, second = epoch(), epoch()
        assert asked == [0, 1]
    assert first["compile_seconds"] > second["compile_seconds"] == 0
    assert set(threading.enumerate()) <= threads


def test_the_profile_counts_each_kernel_s_launches(saved):
    function = jax_graphs.DenseRunner(SMALL, saved(SMALL)).forward()
    times = on_jax.kernel_times(function, calls=3)
    assert times
    assert all(microseconds > 0 and count % 3 == 0 for microseconds, count in times.values())


@pytest.mark.parametrize(
    ("case", "ours", "theirs", "measure"),
    [
        (LSTM, jax_lstm, "sequences.peers", "gradient"),
        pytest.param(
            dataclasses.replace(LSTM, layer=TAGGER),
            *(jax_tagger, "sequences.torch_tagger", "forward"),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_pytorch_gives_our_results_on_posts(case, ours, theirs, measure, saved):
    torch_side, folder = peer(theirs), saved(case, seeded_posts(3, 2, 8))
    expected = output(ours.Runner(case, folder, "auto"), measure)
    for packed in (False, True):
        assert_close(output(torch_side.Runner(case, folder, packed), measure), expected)


@pytest.mark.slow
def test_sampled_networks_agree_where_sampling_leaves_no_choice(saved):
    case = dataclasses.replace(SAMPLED, inputs=4, width=6, fanouts=(3, 2), batch_size=8, seeds=20)
    folder = saved(case, list(graph_to_sample(50)))
    ours = jax_sampling.Runner(case, folder)
    assert ours.loading()() == {"batches": 3}
    expected = output(ours, "epoch")
    assert expected.shape == (32, 6)
    pytest.importorskip("pyg_lib")
    for form in ("trimmed", "bipartite", "sparse"):
        runner = peer("sampling.peers").Runner(case, folder, form)
        assert runner.loading()() == {"batches": 3}
        assert_close(output(runner, "epoch"), expected)


@pytest.mark.parametrize(("layer", "kernels"), [("gat", 1), ("sage", 2), ("transformer", 4)])
def test_the_dense_bound_does_every_product_of_the_gradient(layer, kernels, saved):
    case = dataclasses.replace(SMALL, layer=layer, inputs=128, heads=1, width=128)
    runner = jax_graphs.DenseRunner(case, saved(case))
    runner.gradient()
    product = 2 * len(runner.batch.nodes["features"]) * 128 * 128
    assert runner._last.cost_analysis()["flops"] / product == pytest.approx(3 * kernels, rel=0.05)

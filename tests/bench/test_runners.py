"""Every system does the same work."""

import dataclasses
import threading

import numpy as np
import pytest

from glocal_jax.bench.workloads import on_jax
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import examples as workloads
from glocal_jax.bench.workloads.graphs import jax_side as jax_graphs
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.graphs.stand_ins import large_graph
from glocal_jax.bench.workloads.interaction import jax_side as jax_interaction
from glocal_jax.bench.workloads.interaction.workload import MESSAGES
from glocal_jax.bench.workloads.sampling import jax_side as jax_sampling
from glocal_jax.bench.workloads.sampling.examples import graph_to_sample
from glocal_jax.bench.workloads.sampling.workload import SAMPLED
from glocal_jax.bench.workloads.sequences import jax_side as jax_sequences
from glocal_jax.bench.workloads.sequences.posts import seeded_posts
from glocal_jax.bench.workloads.sequences.workload import LSTM_CASE, TAGGER
from tests.bench.conftest import GRAPHS
from tests.oracles import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:::torch", "ignore:Sparse")

SMALL = Case(inputs=5, heads=2, width=3, depth=1, batch_size=3)
CASES = [
    dataclasses.replace(SMALL, layer=name, edge_features=3 * layer.attends)
    for name, layer in LAYERS.items()
]
CASES.append(dataclasses.replace(SMALL, layer="gin", depth=2))
LSTM = dataclasses.replace(LSTM_CASE, inputs=3, width=4, batch_size=2)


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
    expected = output(jax_graphs.OurRunner(SMALL, folder, "segment"), "forward")
    assert_close(output(jax_graphs.JraphRunner(SMALL, folder), "forward"), expected)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.layer}-{case.depth}")
def test_pyg_gives_our_gradient_with_each_form_of_edges(case, saved):
    torch_graphs, folder = peer("graphs.torch_side"), saved(case)
    expected = output(jax_graphs.OurRunner(case, folder, "segment"))
    assert expected.shape == (5, 5 if case.depth == 1 else 6)  # of the inputs, or of a kernel
    forms = ["tensor", "EdgeIndex", "csr"]
    if case.layer == "transformer":
        forms.remove("csr")  # PyG reads no edge features from a sparse matrix there
    for edges in forms:
        runner = torch_graphs.PygRunner(case, folder, edges)
        assert_close(output(runner), expected)
        assert runner.epoch()() == {"batches": 2}


@pytest.mark.parametrize("layer", ["gat", "gin"])
def test_both_sides_compute_in_bfloat16_when_asked(layer, saved):
    case = dataclasses.replace(SMALL, layer=layer, precision="bfloat16")
    folder = saved(case)
    exact = output(
        peer("graphs.torch_side").PygRunner(dataclasses.replace(SMALL, layer=layer), folder)
    )
    for runner in (
        jax_graphs.OurRunner(case, folder),
        peer("graphs.torch_side").PygRunner(case, folder),
    ):
        assert 1e-4 < np.abs(output(runner) - exact).max() / np.abs(exact).max() < 5e-2


def test_fit_runs_one_epoch_a_call_and_stops_with_its_measure(saved):
    runner, asked = jax_graphs.OurRunner(SMALL, saved(SMALL), on_device=False), []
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


def test_pytorch_gives_our_bilstm_s_gradient(saved):
    torch_side, folder = peer("sequences.torch_side"), saved(LSTM, seeded_posts(3, 2, 8))
    expected = output(jax_sequences.LstmRunner(LSTM, folder, "auto"))
    for packed in (False, True):
        assert_close(output(torch_side.LstmRunner(LSTM, folder, packed)), expected)


@pytest.mark.slow
def test_pytorch_gives_our_tagger_s_outputs(saved):
    case = dataclasses.replace(LSTM, layer=TAGGER)
    torch_side, folder = peer("sequences.torch_side"), saved(case, seeded_posts(3, 2, 8))
    expected = output(jax_sequences.TaggerRunner(case, folder, "auto"), "forward")
    for packed in (False, True):
        assert_close(output(torch_side.TaggerRunner(case, folder, packed), "forward"), expected)


def test_grouped_edges_give_the_same_gradient(saved):
    folder = saved(SMALL)
    expected = output(jax_graphs.OurRunner(SMALL, folder))
    assert_close(output(jax_graphs.GroupedRunner(SMALL, folder)), expected)


@pytest.mark.parametrize("edge_features", [0, 3])
@pytest.mark.parametrize("measure", ["forward", "gradient"])
def test_jraph_and_pyg_give_our_interaction_network(measure, edge_features, saved):
    case = dataclasses.replace(
        MESSAGES, inputs=5, width=6, batch_size=2, edge_features=edge_features
    )
    folder = saved(case)
    expected = output(jax_interaction.JraphRunner(case, folder), measure)
    assert_close(output(jax_interaction.OurRunner(case, folder), measure), expected)
    assert_close(output(peer("interaction.torch_side").PygRunner(case, folder), measure), expected)


@pytest.mark.parametrize(("edge_features", "on_edges"), [(0, 0), (128, 2)])
def test_the_interaction_network_s_dense_bound_does_every_product(edge_features, on_edges, saved):
    case = dataclasses.replace(MESSAGES, edge_features=edge_features)
    runner = jax_interaction.DenseRunner(case, saved(case))
    runner.gradient()
    rows = 5 * len(runner.graph.nodes) + on_edges * len(runner.graph.senders)
    products = runner._last.cost_analysis()["flops"] / (2 * 128 * 128)
    assert products == pytest.approx(3 * rows, rel=0.05)


@pytest.mark.slow
def test_sampled_networks_agree_where_sampling_leaves_no_choice(saved):
    case = dataclasses.replace(SAMPLED, inputs=4, width=6, fanouts=(3, 2), batch_size=8, seeds=20)
    folder = saved(case, list(graph_to_sample(50)))
    ours = jax_sampling.OurRunner(case, folder)
    assert ours.loading()() == {"batches": 3}
    expected = output(ours, "epoch")
    assert expected.shape == (32, 6)
    pytest.importorskip("pyg_lib")
    for form in ("trimmed", "bipartite", "sparse"):
        runner = peer("sampling.torch_side").PygRunner(case, folder, form)
        assert runner.loading()() == {"batches": 3}
        assert_close(output(runner, "epoch"), expected)


@pytest.mark.parametrize(("layer", "kernels"), [("gat", 1), ("sage", 2), ("transformer", 4)])
def test_the_dense_bound_does_every_product_of_the_gradient(layer, kernels, saved):
    case = dataclasses.replace(SMALL, layer=layer, inputs=128, heads=1, width=128)
    runner = jax_graphs.DenseRunner(case, saved(case))
    runner.gradient()
    product = 2 * len(runner.batch.nodes["features"]) * 128 * 128
    assert runner._last.cost_analysis()["flops"] / product == pytest.approx(3 * kernels, rel=0.05)

"""Every system does the same work."""

import dataclasses

import numpy as np
import pytest

from glocal_jax.bench import on_jax, workloads
from glocal_jax.bench.cases import LAYERS, LSTM_CASE, Case
from tests.oracles import assert_close, random_graph

SMALL = Case(inputs=5, heads=2, width=3, depth=1, batch_size=3)
CASES = [
    dataclasses.replace(SMALL, layer=name, edge_features=3 * row.attends)
    for name, row in LAYERS.items()
]
GRAPHS = [random_graph(n, 3 * n, seed=n) for n in (9, 4, 12, 1)]


@pytest.fixture
def saved(tmp_path):
    def save(case):
        workloads.workload(GRAPHS, case).save(tmp_path / "graphs")
        return tmp_path / "graphs"

    return save


def outputs(runner, measures=("gradient",)):
    return [runner.compared(measure, getattr(runner, measure)()()) for measure in measures]


def test_a_workload_keeps_features_that_fit_and_drops_loops():
    own, other = (workloads.workload(GRAPHS, Case(inputs=n))[0] for n in (5, 7))
    np.testing.assert_array_equal(own.nodes["features"], GRAPHS[0].nodes["features"])
    assert other.nodes["features"].shape == (9, 7)
    assert len(own.senders) == np.sum(GRAPHS[0].senders != GRAPHS[0].receivers) < 27


def test_jraph_gives_our_outputs(saved):
    folder = saved(SMALL)
    expected = outputs(on_jax.Runner(SMALL, folder, "segment"), ["forward"])
    assert_close(outputs(on_jax.JraphRunner(SMALL, folder), ["forward"]), expected)


@pytest.mark.filterwarnings("ignore:::torch", "ignore:Sparse")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_pyg_gives_our_gradient_with_each_form_of_edges(case, saved):
    on_pyg = pytest.importorskip("glocal_jax.bench.on_pyg", exc_type=ModuleNotFoundError)
    folder = saved(case)
    expected = outputs(on_jax.Runner(case, folder, "segment"))
    for edges in ("tensor", "EdgeIndex", "csr"):
        runner = on_pyg.Runner(case, folder, edges)
        assert_close(outputs(runner), expected)
        assert [figures["batches"] for figures in runner.epoch(1)] == [2]


@pytest.mark.filterwarnings("ignore:::torch")
def test_pytorch_gives_the_bilstm_s_gradient():
    torch_lstm = pytest.importorskip("glocal_jax.bench.torch_lstm", exc_type=ModuleNotFoundError)
    from glocal_jax.bench import jax_lstm

    case = dataclasses.replace(LSTM_CASE, inputs=3, width=4, batch_size=2)
    expected = outputs(jax_lstm.Runner(case, None, "auto"))
    for packed in (False, True):
        assert_close(outputs(torch_lstm.Runner(case, None, packed)), expected)

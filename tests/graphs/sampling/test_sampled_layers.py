"""Every bipartite layer on samples and on blocks, against the same layer on the whole graph."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn
from glocal_jax.graphs.sampling import neighbours
from tests.graphs.sampling.test_sampler import untidy
from tests.test_docs import run_code

ROOT = Path(__file__).parents[3]
GRAPH = untidy()
GRAPH.nodes["beta"] = np.linspace(0.5, 1.5, 30)
GRAPH.edges["features"] = np.random.default_rng(0).normal(size=(100, 3))
SEEDS = [29, 0, 5, 17, 1, 0, 12]

# Each maps 3 features to 3, and says whether it takes edge features.
LAYERS = {
    "GAT": lambda rngs: (nn.GATConv(3, 3, edge_features=3, rngs=rngs), True),
    "GATv2": lambda rngs: (nn.GATv2Conv(3, 1, heads=3, rngs=rngs), False),
    "Glocal": lambda rngs: (nn.GlocalConv(3, 3, rngs=rngs), False),
    "SAGE": lambda rngs: (nn.SAGEConv(3, 3, rngs=rngs), False),
    "SAGE, max": lambda rngs: (nn.SAGEConv(3, 3, aggregate="max", rngs=rngs), False),
    "GIN": lambda rngs: (nn.GINConv(nnx.Linear(3, 3, rngs=rngs)), False),
    "GINE": lambda rngs: (nn.GINEConv(nnx.Linear(3, 3, rngs=rngs)), True),
    "Transformer": lambda rngs: (nn.TransformerConv(3, 3, edge_features=3, rngs=rngs), True),
}


@pytest.fixture(
    scope="module",
    params=[n if n == "GAT" else pytest.param(n, marks=pytest.mark.slow) for n in LAYERS],
)
def layer(request):
    """A function from the senders' and the receivers' nodes to the receivers' new nodes."""
    module, takes_edge_features = LAYERS[request.param](nnx.Rngs(0))
    module.eval()

    @jax.jit
    def apply(nodes, block, edges):
        senders, receivers = nodes
        arguments = [edges["features"]] if takes_edge_features else []
        options = {"beta": senders["beta"]} if request.param == "Glocal" else {}
        x = module((senders["features"], receivers["features"]), block, *arguments, **options)
        return receivers | {"features": x}

    return apply


@pytest.fixture(scope="module")
def expected(layer):
    nodes = GRAPH.nodes
    for _ in range(2):
        whole = graphs.Edges(GRAPH.senders, GRAPH.receivers, GRAPH.n_node[0], is_block=True)
        nodes = layer((nodes, nodes), whole, GRAPH.edges)
    return np.asarray(nodes["features"])


@pytest.mark.parametrize("merged", [True, False])
def test_fanouts_above_every_degree_give_the_whole_graphs_outputs(
    layer, expected, merged, monkeypatch
):
    monkeypatch.setattr(neighbours, "_WORTH_MERGING", 2 if merged else 0)
    outputs = []
    for sample in graphs.Sampler(GRAPH, (1000, 1000), SEEDS, batch_size=4):
        nodes = sample.nodes
        for block, edges in zip(sample.blocks, sample.edges, strict=True):
            receivers = {name: rows[: block.n_receiver] for name, rows in nodes.items()}
            nodes = layer((nodes, receivers), block, edges)
        outputs.append(np.asarray(nodes["features"])[sample.mask])
    np.testing.assert_allclose(np.concatenate(outputs), expected[SEEDS], rtol=1e-5, atol=1e-5)


def test_layerwise_inference_gives_the_whole_graphs_outputs(layer, expected):
    nodes = graphs.infer_layerwise(GRAPH, [layer] * 2, GRAPH.nodes, GRAPH.edges, max_edges=24)
    np.testing.assert_allclose(nodes["features"], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
def test_the_example_learns_from_neighbours():
    example = runpy.run_path(str(ROOT / "examples" / "sampled_sage.py"))
    assert example["main"](n_node=4000, epochs=4) > 0.85  # a node's own features give 45%


@pytest.mark.slow
def test_the_page_on_sampling_runs():
    page = run_code(ROOT / "docs" / "sampling.md")
    np.testing.assert_allclose(page["x"][0], page["outputs"][0], atol=1e-4)  # all nodes are alike


def test_the_page_on_data_sets_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_code(ROOT / "docs" / "datasets.md")["real"].any()

import jax
import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from glocal_jax import graphs
from tests.oracles import assert_close


def weighted(directed, seed=0):
    """It has isolated nodes and a loop, and dead ends if directed."""
    graph, random = nx.gnm_random_graph(30, 45, seed, directed), np.random.default_rng(seed)
    graph.add_edges_from([(3, 3)])
    graph.add_node(30)
    nx.set_edge_attributes(graph, {edge: random.uniform(0.1, 3) for edge in graph.edges}, "weight")
    return graph


def expected(graph, **options):
    return np.array(list(nx.pagerank(graph, tol=1e-13, max_iter=1000, **options).values()))


@pytest.fixture(params=["host", "jit"])
def where(request):
    return jax.jit if request.param == "jit" else lambda function: function


@pytest.mark.parametrize("weight", ["weight", None])
@pytest.mark.parametrize("directed", [False, True])
def test_textrank_matches_networkx(where, directed, weight):
    graph = weighted(directed)
    scores = where(graphs.textrank)(graphs.from_networkx(graph, weight=weight))
    assert_close(scores, 31 * expected(graph, weight=weight))


def test_personalised_walks_match_networkx(where):
    graph, restart = weighted(True), 1 / np.arange(1, 32)
    wanted = expected(graph, personalization=dict(enumerate(restart)))
    assert_close(where(graphs.pagerank)(graphs.from_networkx(graph), restart), wanted)
    assert_close(where(graphs.positionrank)(graphs.from_networkx(graph), restart), 31 * wanted)


@pytest.mark.parametrize(
    ("scale", "norm"), [("sum", np.sum), ("mean", np.mean), ("length", np.linalg.norm)]
)
def test_each_graph_of_a_batch_is_scored_alone(where, scale, norm):
    pair = [weighted(False), nx.star_graph(5)]
    batch = graphs.batch(map(graphs.from_networkx, pair), graphs.Shape(64, 160, 6))
    scores = where(lambda g: graphs.textrank(g, scale=scale))(batch)
    assert np.isfinite(scores).all()
    assert_close(scores[:37], np.concatenate([expected(g) / norm(expected(g)) for g in pair]))


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match="not negative"):
        graphs.pagerank(graphs.from_networkx(nx.path_graph(2)), [1, -1])


def test_converters_agree_on_direction_weights_and_features():
    graph = weighted(True)
    nx.set_node_attributes(graph, {node: [node, 1] for node in graph}, "x")
    first = graphs.from_networkx(graph, "x")
    matrix = nx.to_scipy_sparse_array(graph)
    second = graphs.from_scipy(matrix, scipy.sparse.csr_array(first.nodes["features"]))
    assert_close(first.nodes, second.nodes)
    for g in (first, second):
        rebuilt = scipy.sparse.coo_array((g.edges["weight"], (g.senders, g.receivers)), (31, 31))
        assert_close(rebuilt.toarray(), matrix.toarray())

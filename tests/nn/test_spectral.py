import functools

import jax
import numpy as np
import pytest

from glocal_jax.nn import functional as F
from tests.oracles import assert_close, graph_from, random_graph

GRAPH = random_graph()._replace(edges={"weight": np.linspace(0.5, 2, 70, dtype=np.float32)})
X = GRAPH.nodes["features"]


def adjacency():
    matrix = np.zeros((23, 23))
    np.add.at(matrix, (GRAPH.receivers, GRAPH.senders), GRAPH.edges["weight"])
    return matrix


@pytest.mark.parametrize("use_beta", [False, True])
def test_gcn_matches_equation_5(backend, use_beta):
    params, a = F.init_gcn(jax.random.key(0), 5, 7), adjacency()
    np.fill_diagonal(a, 1)
    for edge in np.flatnonzero(GRAPH.senders == GRAPH.receivers):
        a[GRAPH.senders[edge], GRAPH.senders[edge]] = GRAPH.edges["weight"][edge]
    norm = a.sum(1) ** -0.5
    expected = (norm[:, None] * a * norm * (GRAPH.nodes["beta"] if use_beta else 1)) @ X
    out = jax.jit(functools.partial(F.gcn_conv, use_beta=use_beta, backend=backend))(params, GRAPH)
    assert_close(out.nodes["features"], expected @ params["kernel"])


@pytest.mark.parametrize("order", [1, 2, 4])
def test_chebyshev_matches_equation_2(backend, order):
    params, a = F.init_cheb(jax.random.key(0), 5, 7, order), adjacency()
    np.fill_diagonal(a, 0)
    norm = np.where(a.sum(0) > 0, a.sum(0).clip(1e-9) ** -0.5, 0)
    scaled = 2 / 1.7 * (np.eye(23) - norm[:, None] * a * norm) - np.eye(23)
    terms = [np.eye(23), scaled]
    while len(terms) < order:
        terms.append(2 * scaled @ terms[-1] - terms[-2])
    expected = sum(t @ X @ k for t, k in zip(terms, np.asarray(params["kernel"]), strict=False))
    out = jax.jit(functools.partial(F.cheb_conv, lambda_max=1.7, backend=backend))(params, GRAPH)
    assert_close(out.nodes["features"], expected)


@functools.partial(jax.jit, static_argnames="backend")
def gradients(params, graph, backend):
    def loss(params, nodes, edges):
        g = graph._replace(nodes=nodes, edges=edges)
        g = F.gcn_conv(params[0], g, use_beta=True, backend=backend)
        return (F.cheb_conv(params[1], g, backend=backend).nodes["features"] ** 2).sum()

    return jax.grad(loss, (0, 1, 2))(params, graph.nodes, graph.edges)


@pytest.mark.slow
@pytest.mark.parametrize(
    "graph", [GRAPH, graph_from(3, [], [])._replace(edges={"weight": np.zeros(0)})]
)
def test_gradients_agree_with_the_reference_edge_weights_included(backend, graph):
    key = jax.random.key(0)
    params = F.init_gcn(key, 5, 5), F.init_cheb(key, 5, 20, 3)
    assert_close(gradients(params, graph, backend), gradients(params, graph, "segment"))

"""The interaction network equals jraph's with the same weights."""

import functools

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn, ops
from glocal_jax.nn import functional as F
from tests.nn.layers import sample_graph
from tests.oracles import assert_close

SAMPLE = sample_graph()
GRAPH = SAMPLE._replace(nodes=SAMPLE.nodes["features"], edges=SAMPLE.edges["features"])
REDUCE = {
    "sum": jraph.segment_sum,
    "mean": jraph.segment_mean,
    "max": jraph.segment_max_or_constant,
}


def by_jraph(params, graph, aggregate):
    def mlp(name):
        def apply(x):
            hidden = x @ params[f"{name}_hidden_kernel"] + params[f"{name}_hidden_bias"][None]
            out = jax.nn.relu(hidden) @ params[f"{name}_output_kernel"]
            return out + params[f"{name}_output_bias"][None]

        return jraph.concatenated_args(apply)

    return jraph.InteractionNetwork(mlp("edge"), mlp("node"), REDUCE[aggregate])(graph)


@pytest.mark.parametrize(
    ("edge_features", "update_edges", "aggregate"),
    [
        (None, False, "sum"),
        (3, False, "mean"),
        (3, True, "sum"),
        pytest.param(3, False, "sum", marks=pytest.mark.slow),
        pytest.param(None, True, "mean", marks=pytest.mark.slow),
        pytest.param(3, False, "max", marks=pytest.mark.slow),
    ],
)
def test_outputs_and_gradients_are_jraph_s(backend, edge_features, update_edges, aggregate):
    sizes = {"edge_features": edge_features, "message_features": 6}
    shapes = jax.eval_shape(lambda: F.init_interaction_network(jax.random.key(0), 5, 4, 7, **sizes))
    random = np.random.default_rng(0)
    params = jax.tree.map(lambda p: random.normal(0, 0.3, p.shape).astype(np.float32), shapes)

    def with_gradients(network):
        def loss(params, nodes, edges):
            out = network(params, GRAPH._replace(nodes=nodes, edges=edges), aggregate=aggregate)
            out = (out.nodes, out.edges) if update_edges else (out.nodes,)
            return sum(jnp.sin(part).sum() for part in out), out

        edges = GRAPH.edges if edge_features else None
        return jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))(params, GRAPH.nodes, edges)

    ours = functools.partial(F.interaction_network, update_edges=update_edges, backend=backend)
    assert_close(with_gradients(ours), with_gradients(by_jraph), 3e-5)


def test_new_edges_come_as_a_pair_or_in_the_graph_and_absent_ones_are_zeros():
    layer = nn.InteractionNetwork(5, 4, 7, edge_features=3, update_edges=True, rngs=nnx.Rngs(0))
    layer.edge_output_bias[...] = jnp.ones(7)
    graph = jax.jit(layer)(SAMPLE)
    assert set(graph.edges) == {"features", "weight"}
    edges = graphs.Edges(np.r_[GRAPH.senders, -1], np.r_[GRAPH.receivers, 0], 21)
    x, e = jax.jit(layer)(GRAPH.nodes, edges, np.r_[GRAPH.edges, np.full((1, 3), np.nan)])
    assert_close((x, e[:-1]), (graph.nodes["features"], graph.edges["features"]))
    assert not e[-1].any()


def test_between_two_sets_of_nodes():
    layer = nn.InteractionNetwork((5, 2), 4, 7, rngs=nnx.Rngs(0))
    users, items = GRAPH.nodes, GRAPH.nodes[:3, :2] + 1
    out = jax.jit(layer)((users, items), graphs.Edges([20], [0], 21, 3))

    def mlp(hidden, output, *parts):
        return np.maximum(np.concatenate(parts) @ hidden[...], 0) @ output[...]

    message = mlp(layer.edge_hidden_kernel, layer.edge_output_kernel, users[20], items[0])
    assert_close(out[0], mlp(layer.node_hidden_kernel, layer.node_output_kernel, items[0], message))


def test_messages_alone_hold_no_float_row_for_each_edge(backend):
    if not ops.BACKENDS[backend].fused:
        pytest.skip("it is not fused")
    n, width = 500, 128
    edges = graphs.Edges(*np.indices((n, n)).reshape(2, -1), n)
    layer = nn.InteractionNetwork(5, 4, width, backend=backend, rngs=nnx.Rngs(0))
    gradient = jax.jit(jax.grad(lambda layer, x, edges: jnp.sin(layer(x, edges)).sum(), (0, 1)))
    memory = gradient.lower(layer, np.ones((n, 5)), edges).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 0.3 * n * n * width * 4

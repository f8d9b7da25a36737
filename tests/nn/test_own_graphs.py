"""One's own logits, pooling, and the faults met on people's own graphs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn, ops
from glocal_jax.graphs import Edges
from glocal_jax.graphs.convert.edge_lists import make_graph
from glocal_jax.nn import functional as F
from tests.nn.layers import sample_graph
from tests.oracles import assert_close, graph_from, random_graph, with_nodes

GRAPH, RNGS = sample_graph(), nnx.Rngs(0)


def dense_attend(graph, values, logits, beta):
    incoming = graph.receivers[None, :, None] == np.arange(len(values))[:, None, None]
    shares = incoming * jnp.exp(logits)[None]
    total = shares.sum(1, keepdims=True)
    alpha = shares / jnp.where(total > 0, total, 1)
    return jnp.einsum("neh,ehw->nhw", alpha, (values * beta[:, None, None])[graph.senders])


def test_attend_takes_own_logits_and_masks_and_adds_no_loops(backend):
    graph, random = random_graph(), np.random.default_rng(0)
    values, logits = (random.normal(size=s).astype(np.float32) for s in [(23, 3, 6), (70, 3)])
    logits[::7], logits[graph.receivers == graph.receivers[1]] = -np.inf, -np.inf

    def both(function):
        def run(*operands):
            out, pull = jax.vjp(function, *operands)
            return out, pull(jnp.cos(out))

        return jax.jit(run)(values, logits, graph.nodes["beta"])

    found = both(lambda *operands: F.attend(graph, *operands, backend=backend))
    assert_close(found, both(lambda *operands: dense_attend(graph, *operands)))


@pytest.mark.parametrize(
    ("values", "logits", "message"),
    [((21, 6), (90, 1), r"\[node, head, width\]"), ((21, 2, 3), (90,), r"\(90, 2\)")],
)
def test_attend_explains_wrong_shapes(values, logits, message):
    with pytest.raises(ValueError, match=message):
        F.attend(GRAPH, np.ones(values), np.ones(logits))


def test_gatv2_scales_senders_by_beta_when_asked():
    layer = nn.GATv2Conv(5, 4, 2, use_beta=True, use_bias=False, rngs=RNGS)
    out, alpha = jax.jit(lambda graph: layer(graph, return_weights=True))(GRAPH)
    sent = (GRAPH.nodes["features"] @ layer.sender_kernel[...]).reshape(21, 2, 4)
    sent = np.asarray(sent) * GRAPH.nodes["beta"][:, None, None]
    expected = np.asarray(alpha.nodes)[..., None] * sent
    np.add.at(expected, GRAPH.receivers, np.asarray(alpha.edges)[..., None] * sent[GRAPH.senders])
    assert_close(out.nodes["features"], expected.reshape(21, 8))


@pytest.mark.slow
def test_gatv2_holds_no_row_for_each_edge_on_a_fused_back_end(backend):
    if not ops.BACKENDS[backend].fused:
        pytest.skip("it is not fused")
    n, heads, width = 500, 8, 64
    graph = graph_from(n, *np.indices((n, n)).reshape(2, -1))
    graph = graph._replace(edges=np.ones((n * n, 2), np.float32))
    params = F.init_gatv2(jax.random.key(0), 5, width, heads, edge_features=2)
    loss = jax.grad(lambda p, g: F.gatv2_conv(p, g, backend=backend).nodes["features"].sum())
    memory = jax.jit(loss).lower(params, graph).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 0.2 * n * n * heads * width * 4


@pytest.mark.parametrize("edges", [None, {"weight": np.ones(90)}, np.ones((90, 2))])
def test_missing_edge_features_are_explained(edges):
    with pytest.raises(ValueError, match=r'edges\["features"\] must have shape \(90, 3\)'):
        nn.GATConv(5, 4, edge_features=3, rngs=RNGS)(GRAPH._replace(edges=edges))


@pytest.mark.parametrize("reduction", ["sum", "mean", "max"])
def test_pooling_ignores_padding_and_gives_zeros_for_a_graph_with_no_nodes(reduction):
    negative = with_nodes(random_graph(), features=-np.abs(random_graph().nodes["features"]))
    batch = graphs.batch([graph_from(0, [], []), negative], graphs.Shape(32, 80, 4))
    x = np.where(np.arange(32)[:, None] < 23, batch.nodes["features"], np.nan)
    out, pull = jax.vjp(jax.jit(lambda x: nn.pool(batch._replace(nodes=x), reduction)[:2]), x)
    assert_close(out, np.stack([np.zeros(5), getattr(np, reduction)(x[:23], axis=0)]))
    assert np.isfinite(pull(jnp.ones_like(out))[0][:23]).all()


@pytest.mark.parametrize("reduction", ["sum", "mean", "max"])
@pytest.mark.parametrize("row", [(), (3,), (3, 2), (2, 3, 3)])
def test_pooling_takes_rows_of_any_shape(reduction, row):
    x, sizes = np.random.default_rng(0).normal(size=(7, *row)), np.array([3, 0, 4])
    combine = getattr(np, reduction)
    expected = np.stack([combine(x[:3], axis=0), np.zeros(row), combine(x[3:], axis=0)])
    graph = graph_from(7, [], [])._replace(nodes={"features": x}, n_node=sizes)
    both = jax.jit(lambda x, g: (nn.pool(x, reduction, n_node=sizes), nn.pool(g, reduction)))
    assert_close(both(x, graph), (expected, expected))


def test_an_unknown_reduction_is_refused():
    with pytest.raises(ValueError, match="'sum', 'mean', 'max'"):
        nn.pool(GRAPH, "add")


@pytest.mark.slow
def test_a_million_alike_edges_sum_within_1e_4_in_both_directions(backend):
    n_edge, value = 1_000_000, np.float32(0.1)
    graph = make_graph(2, np.ones(n_edge, np.int32), np.zeros(n_edge, np.int32))

    @jax.jit
    def sums(graph, values, logits):
        out, pull = jax.vjp(lambda v: F.attend(graph, v, logits, backend=backend), values)
        edges = Edges(graph.senders, graph.receivers, 2)
        total = ops.aggregate(edges, values[:, 0], "sum", logits[:, 0] + 1 / n_edge, backend)
        return out[0], pull(values)[0][1], total[0]

    for found in sums(graph, np.full((2, 1, 4), value), np.zeros((n_edge, 1), np.float32)):
        np.testing.assert_allclose(found, value, rtol=1e-4)


@pytest.mark.slow
def test_the_mean_of_a_million_nodes_is_within_1e_4():
    graph = make_graph(10**6, [], [], np.full((10**6, 1), 0.1, np.float32))
    np.testing.assert_allclose(jax.jit(nn.pool)(graph), 0.1, rtol=1e-4)


@pytest.mark.parametrize("kind", [nn.GCNConv, nn.ChebConv])
def test_a_negative_degree_is_an_error_and_a_negative_weight_alone_is_not(kind):
    layer, graph = kind(5, 4, rngs=RNGS), graph_from(3, [0, 1, 1, 2], [1, 0, 2, 1])
    bad = graph._replace(edges={"weight": np.array([-3.0, -3, 1, 1])})
    for run in (layer, lambda graph: nnx.jit(lambda layer: layer(graph))(layer)):
        with pytest.raises(ValueError, match="negative edge weights give node 0 the degree"):
            run(bad)
    signed = graph_from(3, [0, 0, 1, 2], [1, 2, 2, 1])._replace(edges=np.array([-1.0, 2, 2, 2]))
    assert np.isfinite(layer(signed).nodes["features"]).all()


@pytest.mark.parametrize("shape", [(90,), (90, 1)])
def test_a_bare_array_of_weights_is_used(shape):
    layer, bare = (
        nn.GCNConv(5, 4, rngs=RNGS),
        GRAPH._replace(edges=GRAPH.edges["weight"].reshape(shape)),
    )
    assert_close(jax.jit(layer)(bare).nodes, jax.jit(layer)(GRAPH).nodes)
    assert_close(graphs.textrank(bare), graphs.textrank(GRAPH))


def test_a_node_number_beyond_32_bits_is_out_of_range():
    layer, senders = nn.GATConv(5, 4, rngs=RNGS), GRAPH.senders.astype(np.int64)
    senders[-1] = 2**32 + 1
    bad, fewer = GRAPH._replace(senders=senders), GRAPH._replace(edges=None)
    fewer = fewer._replace(senders=GRAPH.senders[:-1], receivers=GRAPH.receivers[:-1])
    for use in (layer, lambda g: graphs.batch([g]), lambda g: graphs.Dataset([g])):
        for graph in (bad, make_graph(21, senders, GRAPH.receivers, GRAPH.nodes)):
            with pytest.raises(ValueError, match="out of range"):
                use(graph)
    with jax.enable_x64():
        both = jax.jit(lambda g: (layer(g).nodes, graphs.textrank(g._replace(edges=None))))
        assert_close(both(bad), both(fewer))


@pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv, nn.GCNConv, nn.ChebConv, nn.SAGEConv])
def test_pyg_s_ways_of_giving_in_features_are_explained(kind):
    if kind in (nn.GCNConv, nn.ChebConv):
        with pytest.raises(ValueError, match=r"in_features must be one number.*bipartite"):
            kind((5, 3), 4, rngs=RNGS)
    with pytest.raises(ValueError, match="in_features must be a whole number"):
        kind(-1, 4, rngs=RNGS)

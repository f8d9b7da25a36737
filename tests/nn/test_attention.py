import functools

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

from glocal_jax import graphs, ops
from glocal_jax.nn import functional as F
from tests.nn.layers import sample_graph
from tests.oracles import (
    assert_close,
    dense_alpha,
    dense_glocal,
    edge_counts,
    graph_from,
    random_graph,
    with_nodes,
)

SLOW = pytest.mark.slow
HUB = np.arange(1, 300)
GRAPHS = {
    "random": random_graph(),
    "no edges": graph_from(3, [], []),
    "isolated, one loop, repeats": graph_from(4, [0, 0, 0, 1, 2, 2], [1, 1, 1, 0, 2, 2]),
    "hub": graph_from(300, [*HUB, *HUB * 0], [*HUB * 0, *HUB]),
}


@functools.cache
def init(heads=3, width=4, **options):
    params = F.init_attention(jax.random.key(1), 5, width, heads, **options)
    return params | {"bias": np.linspace(-1, 1, len(params["bias"]), dtype=np.float32)}


jitted = jax.jit(F.glocal_conv, static_argnames=["backend", "return_weights", "dtype"])


@functools.partial(
    jax.jit, static_argnames=["backend", "self_loops", "concat", "normalise_beta", "dropout"]
)
def output_and_gradients(params, graph, **options):
    def forward(params, nodes):
        return F.glocal_conv(params, graph._replace(nodes=nodes), **options).nodes["features"]

    out, pull = jax.vjp(forward, params, graph.nodes)
    return out, pull(jnp.cos(jnp.arange(out.size, dtype=out.dtype)).reshape(out.shape))


def check(params, graph, backend, **options):
    out, gradients = output_and_gradients(params, graph, backend=backend, **options)
    assert_close(out, dense_glocal(params, graph, **options))
    assert_close(gradients, output_and_gradients(params, graph, backend="segment", **options)[1])


@pytest.mark.parametrize("self_loops", [True, pytest.param(False, marks=SLOW)])
@pytest.mark.parametrize("name", GRAPHS)
def test_matches_the_dense_equation(backend, name, self_loops):
    """Padded to one shape, the graphs share a compilation."""
    graph = GRAPHS[name]
    graph = graphs.batch([graph], graphs.Shape(304, 600, 2)) if graph.n_edge.sum() else graph
    check(init(), graph, backend, self_loops=self_loops)


@pytest.mark.slow
@pytest.mark.parametrize(("heads", "width"), [(1, 1), (8, 16), (15, 17), (1, 144), (6, 80)])
def test_any_head_count_and_width(backend, heads, width):
    check(init(heads, width), GRAPHS["random"], backend)


@pytest.mark.parametrize(
    ("additive", "normalise"),
    [pytest.param(True, False, marks=SLOW), (False, True), pytest.param(True, True, marks=SLOW)],
)
def test_variants_with_averaged_heads(backend, additive, normalise):
    params = init(additive=additive, concat=False)
    check(params, GRAPHS["random"], backend, concat=False, normalise_beta=normalise)


def test_reference_gradient_matches_finite_differences_of_the_dense_equation():
    params, graph = init(), GRAPHS["random"]
    out, (d_params, d_nodes) = output_and_gradients(params, graph, backend="segment")
    cotangent = np.cos(np.arange(out.size)).reshape(out.shape)
    point = jax.tree.map(lambda x: np.asarray(x, float), (params, graph.nodes))
    random = np.random.default_rng(0)
    direction = jax.tree.map(lambda x: random.normal(size=x.shape), point)

    def loss(step):
        params, nodes = jax.tree.map(lambda x, d: x + step * d, point, direction)
        return np.sum(dense_glocal(params, graph._replace(nodes=nodes)) * cotangent)

    slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, (d_params, d_nodes), direction)))
    assert slope == pytest.approx((loss(1e-7) - loss(-1e-7)) / 2e-7, rel=1e-5)


def test_huge_features_stay_finite(backend):
    graph = GRAPHS["random"]
    graph = with_nodes(graph, features=graph.nodes["features"] * 1e4)
    out, gradients = output_and_gradients(init(), graph, backend=backend)
    assert_close(out, dense_glocal(init(), graph), 1e-3)
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradients))


def test_features_times_1e8_give_the_reference_s_gradients(backend):
    """No edge is repeated: between tied logits of this size, a gradient is rounding noise."""
    graph = sample_graph(23, 70)._replace(edges=None)
    graph = with_nodes(graph, features=graph.nodes["features"] * 1e8)
    found, expected = (output_and_gradients(init(), graph, backend=b) for b in (backend, "segment"))
    assert_close(found, expected)


def test_padding_and_neighbours_change_nothing(backend):
    graph, other = GRAPHS["random"], random_graph(40, 200, seed=3)
    expected = dense_glocal(init(), graph)
    for padded, start in [
        (graphs.batch([other, graph], graphs.Shape(128, 700, 5)), 40),
        (jraph.pad_with_graphs(graph, 128, 700, 5), 0),
    ]:
        out = jitted(init(), padded, backend=backend).nodes["features"]
        assert_close(out[start : start + 23], expected)


def test_a_graph_with_no_nodes(backend):
    out = F.glocal_conv(init(), graph_from(0, [], []), backend=backend)
    assert out.nodes["features"].shape == (0, 12)


def test_glocal_with_beta_one_is_gat(backend):
    graph = GRAPHS["random"]
    glocal = F.glocal_conv(init(), graph, beta=np.ones(23), backend=backend)
    gat = F.gat_conv(init(), graph._replace(nodes=graph.nodes["features"]), backend=backend)
    np.testing.assert_array_equal(glocal.nodes["features"], gat.nodes)


def test_weights_come_in_input_order_with_self_weights_apart(backend):
    graph = GRAPHS["random"]
    _, weights = jitted(init(), graph, return_weights=True, backend=backend)
    alpha = dense_alpha(init(), graph)[0] / edge_counts(graph).clip(1)[..., None]
    loops = graph.senders == graph.receivers
    assert loops.any()
    assert_close(weights.edges, alpha[graph.receivers, graph.senders] * ~loops[:, None])
    assert_close(weights.nodes, alpha[np.arange(23), np.arange(23)])


@pytest.mark.slow
def test_all_back_ends_drop_the_same_edges(backend):
    options = {"dropout": 0.4, "key": jax.random.key(5)}
    params, graph = init(11), GRAPHS["hub"]
    dropped = output_and_gradients(params, graph, backend=backend, **options)
    assert_close(dropped, output_and_gradients(params, graph, backend="segment", **options))
    assert not np.allclose(dropped[0], dense_glocal(params, graph), atol=0.1)


def test_dropout_keeps_the_mean():
    def forward(key):
        return F.glocal_conv(init(), GRAPHS["random"], dropout=0.5, key=key).nodes["features"]

    mean = jax.jit(jax.vmap(forward))(jax.random.split(jax.random.key(0), 4000)).mean(0)
    assert_close(mean, dense_glocal(init(), GRAPHS["random"]), 0.05)


def test_bfloat16_is_summed_in_float32(backend):
    n = 3000  # a bfloat16 sum of this many equal terms would stall
    graph = graph_from(n, np.arange(n), np.zeros(n))
    graph = with_nodes(graph, features=np.ones((n, 5), np.float32), beta=np.ones(n, np.float32))
    out = jitted(init(), graph, backend=backend, dtype=jnp.bfloat16).nodes["features"]
    assert out.dtype == jnp.bfloat16
    assert_close(out[0], np.ones(5) @ init()["kernel"] + init()["bias"], 0.02)


@pytest.mark.slow
def test_the_same_step_twice_is_bitwise_equal(backend):
    if not ops.BACKENDS[backend].deterministic and jax.default_backend() != "cpu":
        pytest.skip("scatters on accelerators add in any order")
    graph = random_graph(1500, 10000)
    runs = [output_and_gradients(init(8, 16), graph, backend=backend) for _ in range(4)]
    for run in runs[1:]:
        jax.tree.map(np.testing.assert_array_equal, run, runs[0])


@pytest.mark.slow
def test_a_complete_graph_needs_far_less_than_edges_by_heads_by_width(backend):
    limit = 0.03 if ops.BACKENDS[backend].fused else {"gather": 0.25}.get(backend)
    if limit is None:
        pytest.skip("segment sums build that array")
    if backend == "cuda":
        limit += 2.75 / 32  # each piece of 32 edges has its partial sums: two rows and 3/4 of one
    n, heads, width = 2000, 8, 64
    graph = graph_from(n, *np.indices((n, n)).reshape(2, -1))
    step = output_and_gradients.lower(init(heads, width), graph, backend=backend).compile()
    share = step.memory_analysis().temp_size_in_bytes / (n * n * heads * width * 4)
    assert share < limit


@pytest.mark.parametrize("index", [-1, 23, 2**31 - 1, -(2**31)])
def test_an_index_out_of_range_is_an_error_on_the_host_and_no_edge_under_jit(backend, index):
    graph = GRAPHS["random"]
    bad = graph._replace(senders=np.append(graph.senders[:-1], np.int32(index)))
    with pytest.raises(ValueError, match=rf"senders\[69\] is {index}, out of range for 23 nodes"):
        F.glocal_conv(init(), bad, backend=backend)
    without = graph._replace(senders=graph.senders[:-1], receivers=graph.receivers[:-1])
    assert_close(
        output_and_gradients(init(), bad, backend=backend),
        output_and_gradients(init(), without, backend="segment"),
    )

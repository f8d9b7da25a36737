"""What holds for every listed layer."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn, ops
from glocal_jax.nn import linen
from glocal_jax.ops.backends.cuda import launching
from tests.nn.layers import LAYERS, ONE_OF_EACH, each_of, on_graph_s_arrays, sample_graph
from tests.oracles import assert_close, with_nodes

GRAPH = sample_graph()
CONVOLUTIONS = [name for name in LAYERS if name != "graph norm"]
WITH_KERNELS = [
    name if "with edges" in name or name == "gine" else pytest.param(name, marks=pytest.mark.slow)
    for name in CONVOLUTIONS
    if name != "gin"
]


def gradient(layer, with_output=False):
    graphdef, params, rest = nnx.split(layer, nnx.Param, ...)

    def loss(params, nodes, edges, graph):
        out = nnx.merge(graphdef, params, rest)(graph._replace(nodes=nodes, edges=edges))
        total = jnp.sin(out.nodes["features"]).sum()
        return (total, out.nodes["features"]) if with_output else total

    differentiate = jax.grad(loss, (0, 1, 2), has_aux=with_output)
    return jax.jit(lambda g: differentiate(params, g.nodes, g.edges, g))


def lowered(name, backend, platform, graph=GRAPH):
    layer = LAYERS[name].make()
    nn.use_backend(layer, backend)
    return gradient(layer).trace(graph).lower(lowering_platforms=(platform,)).as_text()


def in_both_forms(name, layer, graph):
    on_arrays = on_graph_s_arrays(LAYERS[name], layer)
    return jax.jit(lambda graph: (layer(graph).nodes["features"], on_arrays(graph)))(graph)


@functools.cache
def output(name):
    return jax.jit(LAYERS[name].make())(GRAPH).nodes["features"]


@each_of(LAYERS, quick=["gat", "gin", "graph norm"])
def test_linen_and_nnx_agree(name):
    assert {listed.name for listed in LAYERS.values()} == set(linen.__all__)
    module = LAYERS[name].make_linen()
    params = nnx.to_pure_dict(nnx.state(LAYERS[name].make(), nnx.Param))
    initial = jax.eval_shape(module.init, jax.random.key(0), GRAPH)["params"]
    assert jax.tree.map(jnp.shape, initial) == jax.tree.map(jnp.shape, params)
    apply = functools.partial(module.apply, {"params": params})
    for out in in_both_forms(name, apply, GRAPH):
        assert_close(out, output(name))


@pytest.mark.parametrize("name", WITH_KERNELS)
def test_kernel_init_draws_every_kernel_and_nothing_else(name):
    listed, sevens = LAYERS[name], jax.nn.initializers.constant(7)
    usual, ours = (nnx.state(listed.make(kernel_init=i), nnx.Param) for i in (None, sevens))
    module = listed.make_linen().clone(kernel_init=sevens)
    in_linen = jax.jit(lambda key: module.init(key, GRAPH))(jax.random.key(0))["params"]
    for parameter in set(ours) - {"mlp"}:
        if parameter.endswith("kernel"):
            assert (ours[parameter][...] == 7).all()
            assert (in_linen[parameter] == 7).all()
        else:
            np.testing.assert_array_equal(ours[parameter][...], usual[parameter][...])


@pytest.mark.parametrize("name", WITH_KERNELS)
def test_precision_reaches_every_product_and_its_gradients(name):
    layer = LAYERS[name].make(precision="highest", backend="segment")
    if LAYERS[name].takes_mlp:
        layer.mlp.precision = "highest"
    with jax.default_matmul_precision("default"):
        products = re.findall(r"dot_general .*", gradient(layer).lower(GRAPH).as_text())
    assert products
    assert all("[HIGHEST, HIGHEST]" in product for product in products)


@each_of(LAYERS, quick=["gat", "graph norm"])
def test_padding_and_neighbours_change_nothing(name):
    layer = LAYERS[name].make()
    batch = graphs.batch([sample_graph(9, 20, seed=1), GRAPH], graphs.Shape(64, 200, 5))
    for out in in_both_forms(name, layer, batch):
        assert_close(out[9:30], output(name))


@each_of([name for name in LAYERS if LAYERS[name].edges], quick=["gine"])
def test_an_absent_edge_counts_for_nothing_whatever_it_holds(name):
    graph = GRAPH._replace(
        senders=np.append(GRAPH.senders, [-1, 3]),
        receivers=np.append(GRAPH.receivers, [3, 21]),
        edges=jax.tree.map(lambda rows: np.concatenate([rows, rows[:2] * np.nan]), GRAPH.edges),
    )
    layer = LAYERS[name].make()
    gradients, out = gradient(layer, with_output=True)(graph)
    assert_close(out, output(name))
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradients))
    assert not any(g[90:].any() for g in jax.tree.leaves(jax.device_get(gradients[2])))


@each_of(ONE_OF_EACH, quick=["gat"])
def test_float64_stays_float64_so_that_a_finite_difference_is_exact(name):
    layer = LAYERS[name].make()
    nn.use_backend(layer, "segment")
    direction = np.random.default_rng(0).normal(size=GRAPH.nodes["features"].shape)

    def loss(step):
        graph = with_nodes(GRAPH, features=GRAPH.nodes["features"] + step * direction)
        return jnp.sin(layer(graph).nodes["features"]).sum()

    with jax.enable_x64():
        value_and_slope = jax.jit(jax.value_and_grad(loss))
        above, below, (_, slope) = (value_and_slope(step) for step in (1e-7, -1e-7, 0.0))
        assert float(above[0] - below[0]) / 2e-7 == pytest.approx(float(slope), rel=1e-5)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_bfloat16_features_give_bfloat16(name):
    layer = nn.GINConv(jnp.tanh) if LAYERS[name].takes_mlp else LAYERS[name].make()
    graph = with_nodes(GRAPH, features=GRAPH.nodes["features"].astype(jnp.bfloat16))
    assert jax.eval_shape(layer, graph).nodes["features"].dtype == jnp.bfloat16


@each_of([name for name in ONE_OF_EACH if name in CONVOLUTIONS], quick=["gat"])
def test_a_loss_on_gradients_has_the_reference_s_gradients_on_auto(name):
    def second_derivatives(backend):
        layer = LAYERS[name].make(backend=backend)
        graphdef, params = nnx.split(layer)

        def energy(x, params):
            out = nnx.merge(graphdef, params)(with_nodes(GRAPH, features=x))
            return jnp.sin(out.nodes["features"]).sum()

        def loss_on_forces(x, params):
            return jnp.sum(jax.grad(energy)(x, params) ** 2)

        return jax.jit(jax.grad(loss_on_forces, (0, 1)))(GRAPH.nodes["features"], params)

    assert_close(second_derivatives("auto"), second_derivatives("segment"), 3e-5)


@pytest.mark.parametrize("plain", ["flat", "segment"])
@each_of(ONE_OF_EACH, quick=["sage"])
def test_one_export_serves_any_number_of_nodes_and_edges(name, plain):
    layer = LAYERS[name].make()
    nn.use_backend(layer, plain)
    n_node, n_edge, n_graph = jax.export.symbolic_shape("n_node, n_edge, n_graph")
    counts = {21: n_node, 90: n_edge, 1: n_graph}
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((counts[len(x)], *x.shape[1:]), x.dtype), GRAPH
    )
    exported = jax.export.export(on_graph_s_arrays(LAYERS[name], layer))(shapes)
    batch = graphs.batch([sample_graph(9, 20, seed=1), GRAPH], graphs.Shape(64, 200, 5))
    assert_close(exported.call(batch)[9:30], output(name))


@pytest.mark.parametrize("n", [0, 2])
@each_of(LAYERS, quick=["sage"])
def test_no_edges_and_no_nodes_give_finite_gradients(name, n):
    empty = jax.tree.map(lambda x: x[:0], GRAPH)
    nodes = jax.tree.map(lambda x: x[:n], GRAPH.nodes)
    graph = empty._replace(nodes=nodes, n_node=np.array([n]), n_edge=np.array([0]))
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradient(LAYERS[name].make())(graph)))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@each_of(LAYERS, quick=["gat"])
def test_auto_lowers_with_no_loop_no_cpu_kernel_and_flat_rows(name, platform):
    text = lowered(name, "auto", platform, sample_graph(60, 2000))
    assert not re.search(r"stablehlo\.(while|sort)|@glocal_", text)
    if not name.startswith("transformer with"):  # which gives each head the edges' features
        assert not re.search(r"tensor<20[06]0x\d+x\d+x", text)  # edges, or edges and loops


@each_of([name for name in CONVOLUTIONS if name != "sage max"], quick=["sage", "gcn"])
def test_gather_lowers_with_no_scatter_whose_order_matters(name):
    text = lowered(name, "gather", "tpu")
    joins = re.findall(r'"stablehlo\.scatter".*?= stablehlo\.(\w+).*?<(\w+)>', text, re.DOTALL)
    to_find_last_loops = [("maximum", "f32"), ("add", "i32")]  # both are exact in any order
    assert joins == (to_find_last_loops if name == "gcn" else [])


@each_of(CONVOLUTIONS, quick=["sage"])
def test_cuda_lowers_with_no_device_and_no_loop_sort_or_scatter(name, monkeypatch):
    monkeypatch.setattr(launching.nvrtc, "unavailable", lambda: None)
    if reason := ops.BACKENDS["cuda"].not_installed():
        pytest.skip(reason)
    text = lowered(name, "cuda", "cuda")
    assert "@glocal_launch" in text
    assert not re.search(r"stablehlo\.(while|sort|scatter)", text)

"""What holds for every listed layer."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn, ops
from glocal_jax.nn import linen
from glocal_jax.ops.ffi import launching
from tests.nn.layers import LAYERS, sample_graph
from tests.oracles import assert_close

GRAPH = sample_graph()
every_layer = pytest.mark.parametrize("name", LAYERS)
convolutions = pytest.mark.parametrize("name", [n for n in LAYERS if "Conv" in LAYERS[n].name])


def gradient(layer):
    graphdef, params, rest = nnx.split(layer, nnx.Param, ...)

    def loss(params, nodes, edges, graph):
        out = nnx.merge(graphdef, params, rest)(graph._replace(nodes=nodes, edges=edges))
        return jnp.sin(out.nodes["features"]).sum()

    return jax.jit(lambda g: jax.grad(loss, (0, 1, 2))(params, g.nodes, g.edges, g))


def lowered(name, backend, platform, graph=GRAPH):
    layer = LAYERS[name].make()
    nn.use_backend(layer, backend)
    return gradient(layer).trace(graph).lower(lowering_platforms=(platform,)).as_text()


@every_layer
def test_linen_and_nnx_agree(name):
    assert {listed.name for listed in LAYERS.values()} == set(linen.__all__)
    listed = LAYERS[name]
    layer, module = listed.make(), getattr(linen, listed.name)(*listed.sizes[:1], **listed.options)
    if listed.sizes[1:]:
        module = module.clone(**{"order" if "Cheb" in listed.name else "heads": listed.sizes[1]})
    params = nnx.to_pure_dict(nnx.state(layer, nnx.Param))
    initial = jax.eval_shape(module.init, jax.random.key(0), GRAPH)["params"]
    assert jax.tree.map(jnp.shape, initial) == jax.tree.map(jnp.shape, params)
    assert_close(jax.jit(module.apply)({"params": params}, GRAPH), jax.jit(layer)(GRAPH))


@every_layer
def test_padding_and_neighbours_change_nothing(name):
    layer = jax.jit(LAYERS[name].make())
    batch = graphs.batch([sample_graph(9, 20, seed=1), GRAPH], graphs.Shape(64, 200, 5))
    assert_close(layer(batch).nodes["features"][9:30], layer(GRAPH).nodes["features"])


@pytest.mark.parametrize("n", [0, 2])
@every_layer
def test_no_edges_and_no_nodes_give_finite_gradients(name, n):
    empty = jax.tree.map(lambda x: x[:0], GRAPH)
    nodes = jax.tree.map(lambda x: x[:n], GRAPH.nodes)
    graph = empty._replace(nodes=nodes, n_node=np.array([n]), n_edge=np.array([0]))
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradient(LAYERS[name].make())(graph)))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@every_layer
def test_auto_lowers_with_no_loop_no_cpu_kernel_and_flat_rows(name, platform):
    text = lowered(name, "auto", platform, sample_graph(60, 2000))
    assert not re.search(r"stablehlo\.(while|sort)|@glocal_", text)
    assert not re.search(r"tensor<20[06]0x\d+x\d+x", text)  # edges, or edges and loops


@convolutions
def test_gather_lowers_with_no_scatter(name):
    assert "scatter" not in lowered(name, "gather", "tpu")


@convolutions
def test_cuda_lowers_with_no_device_and_no_loop_sort_or_scatter(name, monkeypatch):
    monkeypatch.setattr(launching.nvrtc, "unavailable", lambda: None)
    if reason := ops.BACKENDS["cuda"].not_installed():
        pytest.skip(reason)
    text = lowered(name, "cuda", "cuda")
    assert "@glocal_launch" in text
    assert not re.search(r"stablehlo\.(while|sort|scatter)", text)

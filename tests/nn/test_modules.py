import functools

import flax.linen
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn
from glocal_jax.nn import linen
from tests.oracles import assert_close, dense_glocal, random_graph

GRAPH = random_graph()


def params_of(layer):
    return nnx.to_pure_dict(nnx.state(layer, nnx.Param))


def test_the_layer_holds_the_documented_parameters():
    layer = nn.GlocalConv(5, 16, heads=8, rngs=nnx.Rngs(0))
    assert jax.tree.map(jnp.shape, nnx.to_pure_dict(nnx.state(layer))) == {
        "kernel": (5, 128),
        "sender_attention": (8, 16),
        "receiver_attention": (8, 16),
        "bias": (128,),
    }
    assert not layer.bias[...].any()
    out = nnx.jit(lambda layer, graph: layer(graph))(layer, graphs.batch([GRAPH]))
    assert_close(out.nodes["features"][:23], dense_glocal(params_of(layer), GRAPH))
    np.testing.assert_array_equal(out.nodes["beta"][:23], GRAPH.nodes["beta"])


def test_linen_stores_parameters_under_the_layers_public_names():
    class Network(flax.linen.Module):
        @flax.linen.compact
        def __call__(self, graph):
            return linen.GCNConv(2)(linen.GATConv(2)(linen.GlocalConv(2)(graph)))

    variables = jax.eval_shape(Network().init, jax.random.key(0), GRAPH)
    assert set(variables["params"]) == {"GlocalConv_0", "GATConv_0", "GCNConv_0"}


def test_dropout_is_fresh_each_call_and_off_in_eval():
    layer = nn.GlocalConv(5, 4, 2, dropout=0.5, rngs=nnx.Rngs(0))
    forward = nnx.jit(lambda layer: layer(GRAPH).nodes["features"])
    assert not np.allclose(forward(layer), forward(layer))
    assert_close(
        forward(nnx.view(layer, deterministic=True)), dense_glocal(params_of(layer), GRAPH)
    )
    layer.eval()
    assert_close(forward(layer), dense_glocal(params_of(layer), GRAPH))


def test_linen_dropout_draws_on_its_stream():
    module = linen.GlocalConv(4, 2, dropout=0.5)
    variables = module.init(jax.random.key(0), GRAPH, deterministic=True)
    a, b = (module.apply(variables, GRAPH, rngs={"dropout": jax.random.key(i)}) for i in range(2))
    assert not np.allclose(a.nodes["features"], b.nodes["features"])


def test_a_pure_layer_chains_with_jraph_models_on_a_batch():
    params = nn.functional.init_attention(jax.random.key(0), 5, 4)
    ours = functools.partial(nn.functional.gat_conv, params)
    theirs = jraph.GraphConvolution(jnp.tanh, add_self_edges=True)
    plain = GRAPH._replace(nodes=GRAPH.nodes["features"])
    out = jax.jit(lambda graph: theirs(ours(graph)))(graphs.batch([plain, plain]))
    assert_close(out.nodes[23:46], theirs(ours(plain)).nodes)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"features": np.ones((23, 5))}, "needs β"),
        ({"features": np.ones((23, 5)), "beta": np.ones(3)}, "each of 23 nodes"),
        ({"features": np.ones((23, 6)), "beta": np.ones(23)}, "takes 5 features, not 6"),
        ({"x": np.ones((23, 5))}, "features"),
    ],
)
def test_a_malformed_graph_is_explained(nodes, message):
    with pytest.raises(ValueError, match=message):
        nn.GlocalConv(5, 4, rngs=nnx.Rngs(0))(GRAPH._replace(nodes=nodes))


@pytest.mark.parametrize("option", [{"backend": "triton"}, {"dropout": 1.0}, {"heads": 0}])
def test_a_bad_option_fails_in_the_constructor(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        nn.GlocalConv(5, 4, **option, rngs=nnx.Rngs(0))

"""The layers' own code gives the same results on arrays that are split among devices.

tests/ops reads the compiled programs, to see that a mapped axis stays split.
"""

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AxisType, NamedSharding

from glocal_jax import graphs, nn
from tests.nn.layers import LAYERS, each_of, sample_graph
from tests.oracles import assert_close

SHAPE = graphs.Shape(32, 128, 4)
BATCHES = [graphs.batch([sample_graph(9, 20, seed), sample_graph()], SHAPE) for seed in (1, 2)]
BATCHES = [batch._replace(globals={"lambda_max": np.linspace(1, 2, 4)}) for batch in BATCHES]
STACKED = jax.tree.map(lambda *leaves: np.stack(leaves), *BATCHES)


@pytest.fixture(params=["Explicit", pytest.param("Auto", marks=pytest.mark.slow)])
def mesh(request):
    if jax.device_count() < 2:
        pytest.skip("one device")
    return jax.make_mesh((2,), ("split",), (AxisType[request.param],), devices=jax.devices()[:2])


def split(tree, mesh):
    return jax.device_put(tree, NamedSharding(mesh, jax.P("split")))


def with_gradients(layer, graph, mapped=False):
    def forward(layer, graph):
        return jnp.sin(nn.pool(layer(graph), "sum"))

    def loss(layer):
        out = jax.vmap(forward, (None, 0))(layer, graph) if mapped else forward(layer, graph)
        return out.sum(), out

    gradients, out = jax.grad(loss, has_aux=True)(layer)
    return jax.tree.leaves(gradients), out


run = jax.jit(with_gradients, static_argnames="mapped")


@each_of(LAYERS, quick=["graph norm", "chebyshev"])
def test_one_graph_whose_nodes_and_edges_are_split(name, mesh):
    layer = LAYERS[name].make()
    expected = run(layer, BATCHES[0])
    with jax.set_mesh(mesh):
        found = run(layer, split(BATCHES[0], mesh))
    assert_close(found, expected, 3e-5)


@each_of(LAYERS, quick=["gine"])
def test_a_split_batch_under_vmap_with_no_mesh_in_the_context(name, mesh):
    layer = LAYERS[name].make()
    if LAYERS[name].takes_mlp:
        layer.mlp = nnx.Sequential(jnp.tanh)  # the gradient of Flax's own Linear needs the mesh
    assert_close(run(layer, split(STACKED, mesh), True), run(layer, STACKED, True), 3e-5)


# The kernels of the others have no axis of an even length to split.
WITH_EVEN_KERNELS = [
    "gat",
    "gatv2 with edges",
    "transformer with edges",
    "sage",
    "gcn",
    "interaction",
]


@each_of(WITH_EVEN_KERNELS, quick=["transformer with edges"])
def test_kernels_are_partitioned_as_kernel_init_says(name, mesh):
    listed, draw = LAYERS[name], nnx.initializers.lecun_normal()
    expected = run(listed.make(kernel_init=draw), BATCHES[0])
    with jax.set_mesh(mesh):
        layer = listed.make(kernel_init=nnx.with_partitioning(draw, (None, "split")))
        found = run(layer, BATCHES[0])
    for parameter, kernel in vars(layer).items():
        if parameter.endswith("kernel") and parameter != "gate_kernel":  # which is one column
            assert kernel[...].sharding.spec == jax.P(None, "split")
    assert_close(found, expected, 3e-5)


def test_linen_records_the_partitioning():
    draw = flax.linen.with_partitioning(flax.linen.initializers.lecun_normal(), (None, "split"))
    module = LAYERS["transformer with edges"].make_linen().clone(kernel_init=draw)
    variables = jax.eval_shape(module.init, jax.random.key(0), BATCHES[0])
    specs = flax.linen.get_partition_spec(variables)["params"]
    assert (specs["query_kernel"], specs["gate_kernel"]) == (jax.P(None, "split"), jax.P())


@pytest.mark.parametrize("by_mask", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_gin_s_batch_norm_on_split_nodes(by_mask, mesh):
    @nnx.jit
    def train(layer, batch):
        mask = np.arange(32) < 30 if by_mask else None
        return nn.pool(layer(batch, mask=mask), "max"), layer.mlp.mean[...]

    expected = train(nn.GINConv(nnx.BatchNorm(5, rngs=nnx.Rngs(0))), BATCHES[0])
    with jax.set_mesh(mesh):
        found = train(nn.GINConv(nnx.BatchNorm(5, rngs=nnx.Rngs(0))), split(BATCHES[0], mesh))
    assert_close(found, expected)

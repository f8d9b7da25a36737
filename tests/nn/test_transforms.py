"""Every layer under JAX's transformations, on every back end."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import graphs
from glocal_jax.nn import functional as F
from tests.oracles import assert_close, random_graph

KEY = jax.random.key(0)
PARAMS = {
    "glocal": F.init_attention(KEY, 6, 3, 2),
    "gcn": F.init_gcn(KEY, 6, 6),
}
GRAPHS = [random_graph(12, 30, 6, seed) for seed in range(2)]
STACKED = jax.tree.map(lambda *leaves: np.stack(leaves), *GRAPHS)


def loss(params, graph, backend):
    """Covers both primitives."""
    graph = F.glocal_conv(params["glocal"], graph, backend=backend)
    graph = F.gcn_conv(params["gcn"], graph, use_beta=True, backend=backend)
    return jnp.sum(jnp.sin(graph.nodes["features"]))


@pytest.fixture(params=["segment", "native", "gather", "auto"])
def f(request):
    if request.param == "native":
        from glocal_jax.ops import default_backend

        if default_backend(jax.default_backend()) != "native":
            pytest.skip("no native kernel here")
    return functools.partial(loss, backend=request.param)


@functools.cache
def expected():
    return jax.value_and_grad(lambda p: sum(loss(p, g, "segment") for g in GRAPHS))(PARAMS)


def test_eager(f):
    assert_close(jax.value_and_grad(lambda p: sum(f(p, g) for g in GRAPHS))(PARAMS), expected())


def test_grad_of_vmap(f):
    total = jax.value_and_grad(lambda p: jax.vmap(f, (None, 0))(p, STACKED).sum())
    assert_close(jax.jit(total)(PARAMS), expected())


def test_vmap_of_grad(f):
    each = jax.jit(jax.vmap(jax.value_and_grad(f), (None, 0)))(PARAMS, STACKED)
    assert_close(jax.tree.map(lambda x: x.sum(0), each), expected())


def test_scan_with_remat(f):
    def total(params):
        step = jax.checkpoint(lambda carry, graph: (carry + f(params, graph), None))
        return jax.lax.scan(step, 0.0, STACKED)[0]

    assert_close(jax.jit(jax.value_and_grad(total))(PARAMS), expected())


def test_shard_map(f):
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], ("data",))

    @functools.partial(
        jax.shard_map, mesh=mesh, in_specs=(jax.P(), jax.P("data")), out_specs=jax.P()
    )
    def total(params, shard):
        return jax.lax.psum(f(params, jax.tree.map(lambda x: x[0], shard)), "data")

    assert_close(jax.jit(jax.value_and_grad(total))(PARAMS, STACKED), expected())


DERIVATIVES = {
    "jvp": lambda g: lambda x: jax.jvp(g, (x,), (jnp.ones(()),))[1],
    "jitted jvp": lambda g: jax.jit(lambda x: jax.jvp(g, (x,), (jnp.ones(()),))[1]),
    "jacfwd": jax.jacfwd,
    "jitted jacfwd": lambda g: jax.jit(jax.jacfwd(g)),
    "grad of grad": lambda g: jax.grad(jax.grad(g)),
    "hessian": jax.hessian,
}


@pytest.mark.parametrize("name", DERIVATIVES)
def test_further_derivatives_work_on_segment_and_elsewhere_say_to_use_it(backend, name):
    def g(scale):
        return loss(jax.tree.map(lambda p: p * scale, PARAMS), GRAPHS[0], backend)

    if backend != "segment":
        with pytest.raises(NotImplementedError, match='backend="segment"'):
            DERIVATIVES[name](g)(1.0)
        return
    lower = jax.grad(g) if name in ("grad of grad", "hessian") else g
    assert_close(DERIVATIVES[name](g)(1.0), (lower(1.002) - lower(0.998)) / 0.004, 0.01)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_layers_lower_for_accelerators_with_no_scatter_and_no_cpu_kernel(platform):
    graph = graphs.batch([g._replace(edges={"weight": np.ones(30, np.float32)}) for g in GRAPHS])
    params = PARAMS | {
        "cheb": F.init_cheb(KEY, 6, 6, 3),
        "additive": F.init_attention(KEY, 6, 6, additive=True),
    }

    def all_layers(params, nodes, edges, graph):
        graph = F.cheb_conv(params["cheb"], graph._replace(nodes=nodes, edges=edges))
        graph = F.glocal_conv(params["additive"], graph, dropout=0.5, key=KEY)
        return loss(params, F.glocal_conv(params["glocal"], graph, normalise_beta=True), "auto")

    traced = jax.jit(jax.grad(all_layers, (0, 1, 2))).trace(params, graph.nodes, graph.edges, graph)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.gather" in text
    assert "scatter" not in text
    assert "@glocal_" not in text

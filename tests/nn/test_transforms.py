"""Every layer under JAX's transformations, on every back end."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.nn import functional as F
from tests.oracles import assert_close, random_graph

KEY = jax.random.key(0)
PARAMS = {
    "glocal": F.init_attention(KEY, 6, 3, 2),
    "gatv2": F.init_gatv2(KEY, 6, 3, 2, edge_features=1),
    "gcn": F.init_gcn(KEY, 6, 6),
}
EDGES = {"features": np.linspace(-1, 1, 30, dtype=np.float32)}
GRAPHS = [random_graph(12, 30, 6, seed)._replace(edges=EDGES) for seed in range(2)]
STACKED = jax.tree.map(lambda *leaves: np.stack(leaves), *GRAPHS)


def loss(params, graph, backend):
    """Covers every primitive."""
    graph = F.glocal_conv(params["glocal"], graph, backend=backend)
    graph = F.gatv2_conv(params["gatv2"], graph, backend=backend)
    graph = F.gcn_conv(params["gcn"], graph, use_beta=True, backend=backend)
    return jnp.sum(jnp.sin(graph.nodes["features"]))


@pytest.fixture
def f(backend):
    return functools.partial(loss, backend=backend)


with_auto = pytest.mark.parametrize("backend", ["auto", *ops.BACKENDS], indirect=True)


@functools.cache
def expected():
    each = jax.jit(jax.value_and_grad(loss), static_argnums=2)
    return jax.tree.map(jnp.add, *(each(PARAMS, graph, "segment") for graph in GRAPHS))


@pytest.mark.slow
@with_auto
def test_eager(f):
    assert_close(jax.value_and_grad(lambda p: sum(f(p, g) for g in GRAPHS))(PARAMS), expected())


@pytest.mark.parametrize(
    "backend",
    ["auto", *(pytest.param(name, marks=pytest.mark.slow) for name in ops.BACKENDS)],
    indirect=True,
)
def test_grad_of_vmap(f):
    total = jax.value_and_grad(lambda p: jax.vmap(f, (None, 0))(p, STACKED).sum())
    assert_close(jax.jit(total)(PARAMS), expected())


@pytest.mark.slow
@with_auto
def test_vmap_of_grad(f):
    each = jax.jit(jax.vmap(jax.value_and_grad(f), (None, 0)))(PARAMS, STACKED)
    assert_close(jax.tree.map(lambda x: x.sum(0), each), expected())


@pytest.mark.slow
@with_auto
def test_scan_with_remat(f):
    def total(params):
        step = jax.checkpoint(lambda carry, graph: (carry + f(params, graph), None))
        return jax.lax.scan(step, 0.0, STACKED)[0]

    assert_close(jax.jit(jax.value_and_grad(total))(PARAMS), expected())


@pytest.mark.slow
@with_auto
def test_shard_map(f):
    if jax.device_count() < 2:
        pytest.skip("one device")
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("data",))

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


def scaled_loss(scale, backend):
    params = jax.tree.map(lambda p: p * scale, PARAMS)
    graph = F.glocal_conv(params["glocal"], GRAPHS[0], backend=backend)
    return jnp.sin(F.gcn_conv(params["gcn"], graph, backend=backend).nodes["features"]).sum()


@functools.cache
def finite_differences():
    """Give estimates of the first derivative and of the second."""
    value_and_slope = jax.jit(jax.value_and_grad(scaled_loss), static_argnums=1)
    above, below = (np.array(value_and_slope(x, "segment")) for x in (1.002, 0.998))
    return (above - below) / 0.004


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "name"),
    [(backend, name) for backend in ("auto", "segment") for name in DERIVATIVES]
    + [(backend, "hessian") for backend in ops.BACKENDS if backend != "segment"],
    indirect=["backend"],
)
def test_further_derivatives_equal_finite_differences(backend, name):
    derivative = DERIVATIVES[name](functools.partial(scaled_loss, backend=backend))
    first, second = finite_differences()
    if name in ("grad of grad", "hessian"):
        assert_close(jax.jit(derivative)(1.0), second, 0.01)
    else:
        assert_close(derivative(1.0), first, 0.01)

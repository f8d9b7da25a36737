"""Derivatives beyond the first gradient, which fused back ends take through their sums."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from glocal_jax import ops
from glocal_jax.ops.verify import cases
from tests.oracles import assert_close, bipartite_edges

SQUARE, BIPARTITE = bipartite_edges(9, 9, 40), bipartite_edges(9, 6, 40)
GIVEN_LOGITS = {"node_terms": False, "edge_logits": True, "self_loops": False, "beta": False}

# Each primitive's edges, operands and function.
PRIMITIVES = {
    "aggregate": (BIPARTITE, cases.aggregate_operands((2, 3), (2,)), cases.reduced("mean", "max")),
    "rows of edges": (BIPARTITE, cases.relu_sum_operands(3), cases.through_edges),
    "relu_sum": (BIPARTITE, cases.relu_sum_operands(3), cases.relu_summed),
    "edge_dot": (BIPARTITE, cases.edge_dot_operands(2, 3), cases.dotted),
    "attention": (
        SQUARE,
        cases.attention_operands(2, 3, edge_logits=True, rate=0.3),
        ops.attend,
    ),
    "bipartite attention": (BIPARTITE, cases.attention_operands(2, 3, rate=0.3), ops.attend),
    "given logits": (BIPARTITE, cases.attention_operands(2, 3, **GIVEN_LOGITS), ops.attend),
    "attention weights": (SQUARE, cases.attention_operands(2, 3), ops.attention_weights),
    "GATv2": (BIPARTITE, cases.gatv2_operands(2, 3, features=2), ops.gatv2_logits),
}
QUICK = {("auto", name) for name in ("aggregate", "edge_dot", "relu_sum", "attention", "GATv2")}


def energy(name, backend, dtype=np.float32):
    """Give a smooth function of all a primitive's floats, and those floats as one vector."""
    edges, build, function = PRIMITIVES[name]
    random = np.random.default_rng(0)
    operands = build(lambda *shape: random.normal(size=shape).astype(dtype), edges)
    leaves, structure = jax.tree.flatten(operands)
    x, unravel = ravel_pytree({i: leaf for i, leaf in enumerate(leaves) if leaf.dtype == dtype})

    def total(x):
        floats = unravel(x)
        operands = structure.unflatten([floats.get(i, leaf) for i, leaf in enumerate(leaves)])
        return sum(jnp.sin(out).sum() for out in jax.tree.leaves(function(operands, backend)))

    return total, x


def force_loss(f):
    return lambda x: f(x) + jnp.sum(jax.grad(f)(x) ** 2)


@functools.cache
def reverse_over_reverse(name, backend):
    f, x = energy(name, backend)
    return jax.jit(jax.grad(force_loss(f)))(x)


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        pytest.param(backend, name, marks=() if (backend, name) in QUICK else pytest.mark.slow)
        for backend in ("auto", "cuda", "flat", "gather")
        for name in PRIMITIVES
        if backend != "gather" or name in ("aggregate", "attention", "GATv2")
    ],
    indirect=["backend"],
)
def test_a_loss_on_gradients_equals_the_reference(backend, name):
    assert_close(reverse_over_reverse(name, backend), reverse_over_reverse(name, "segment"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["aggregate", "edge_dot", "relu_sum", "attention", "GATv2"])
def test_forward_mode_gives_what_reverse_mode_does(name):
    f, x = energy(name, "auto")
    direction = jnp.cos(jnp.arange(len(x)))
    _, found = jax.jit(lambda x: jax.jvp(force_loss(f), (x,), (direction,)))(x)
    assert_close(found, reverse_over_reverse(name, "segment") @ direction, 1e-4)


@pytest.mark.slow
def test_a_loss_on_gradients_works_under_remat_scan_vmap_and_shard_map():
    f, x = energy("attention", "auto")
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("data",))

    def twice(x):
        step = jax.checkpoint(lambda total, x: (total + f(x) / 2, None))
        return jax.lax.scan(step, 0 * x[0], jnp.stack([x, x]))[0]

    @functools.partial(jax.shard_map, mesh=mesh, in_specs=jax.P("data"), out_specs=jax.P())
    def total(xs):
        return jax.lax.psum(jax.vmap(force_loss(twice))(xs).sum(), "data")

    found = jax.jit(jax.grad(total))(jnp.stack([x] * 4))
    assert_close(found, jnp.stack([reverse_over_reverse("attention", "segment")] * 4))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "attention" else pytest.mark.slow)
        for name in PRIMITIVES
    ],
)
def test_in_float64_a_second_derivative_equals_a_finite_difference(name):
    """So the reference is right, and "auto", which takes it for float64, rounds nowhere."""
    with jax.enable_x64():
        f, x = energy(name, "auto", np.float64)
        run = jax.jit(jax.value_and_grad(force_loss(f)))
        step = 1e-5 * jnp.cos(jnp.arange(len(x)))
        difference = (run(x + step)[0] - run(x - step)[0]) / 2
        np.testing.assert_allclose(run(x)[1] @ step, difference, rtol=1e-6)

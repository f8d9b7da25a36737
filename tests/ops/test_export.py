"""One exported function for graphs of any size."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from glocal_jax import ops
from glocal_jax.graphs import Edges
from tests.oracles import assert_close, bipartite_edges


def every_primitive(at_sender, at_receiver, senders, receivers, backend):
    edges = Edges(senders, receivers, at_sender.shape[0], at_receiver.shape[0])
    messages = edges.with_self_loops()
    p = ops.GATv2(
        at_sender[:, 0],
        at_receiver[:, 0],
        jnp.ones((2, 2)),
        features=ops.at_senders(messages, at_sender[:, 1], backend),
        kernel=jnp.eye(4),
        edges=edges,
        self_loops=True,
    )
    a = ops.Attention(
        at_sender,
        edges,
        self_loops=True,
        receiver_logits=at_receiver[..., 0],
        edge_logits=ops.gatv2_logits(p, backend),
        rate=0.3,
        seed=jnp.array([1, 2], jnp.uint32),
    )
    dots = ops.edge_dot(edges, at_sender, at_receiver, backend)
    reduced = [ops.aggregate(edges, at_sender, r, dots, backend) for r in ("mean", "max")]
    return ops.attend(a, backend), ops.attention_weights(a, backend), reduced


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["flat", "segment"])
def test_every_primitive_and_its_gradient_take_symbolic_counts(backend):
    def run(*arguments, backend=backend):
        def total(at_sender):
            results = every_primitive(at_sender, *arguments[1:], backend)
            return sum(jnp.sin(x).sum() for x in jax.tree.leaves(results)), results

        return jax.grad(total, has_aux=True)(arguments[0])

    n_sender, n_receiver, n_edge = jax.export.symbolic_shape("senders, receivers, edges")
    rows = [jax.ShapeDtypeStruct((n, 2, 4), jnp.float32) for n in (n_sender, n_receiver)]
    ends = jax.ShapeDtypeStruct((n_edge,), jnp.int32)
    exported = jax.export.export(jax.jit(run))(*rows, ends, ends)

    random = np.random.default_rng(0)
    for counts in [(5, 9, 12), (8, 3, 3000)]:  # the second has hubs
        edges = bipartite_edges(*counts)
        rows = [random.normal(size=(n, 2, 4)).astype(np.float32) for n in counts[:2]]
        arguments = *rows, edges.senders, edges.receivers
        expected = jax.jit(lambda *x: run(*x, backend="auto"))(*arguments)
        assert_close(exported.call(*arguments), expected, 1e-4)


def test_an_exported_sum_stays_accurate_at_a_hub():
    def total(values, senders):
        edges = Edges(senders, jnp.zeros_like(senders), values.shape[0], 1)
        return ops.aggregate(edges, values, backend="flat")

    n_node, n_edge = jax.export.symbolic_shape("nodes, edges")
    shapes = jax.ShapeDtypeStruct((n_node,), "float32"), jax.ShapeDtypeStruct((n_edge,), "int32")
    exported = jax.export.export(jax.jit(total))(*shapes)
    found = exported.call(np.full(2, 0.1, np.float32), np.ones(10**6, np.int32))
    np.testing.assert_allclose(found, 1e5, rtol=1e-4)

"""What `glocal_jax.ops` exported in its releases, called as it was then, against dense NumPy."""

import jax
import numpy as np
import pytest

from glocal_jax import ops
from tests.oracles import assert_close

RANDOM = np.random.default_rng(0)
# The fourth edge is a loop, and the last is absent.
SENDERS, RECEIVERS = np.int32([0, 1, 2, 2, 3, 7]), np.int32([1, 2, 0, 2, 2, 0])
N_NODE = 4


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def leaky_relu(x):
    return np.where(x > 0, x, 0.2 * x)


@pytest.mark.parametrize("skip_loops", [False, True])
def test_sums(skip_loops):
    edges = ops.Edges(SENDERS, RECEIVERS, skip_loops)
    exist = np.array([True, True, True, not skip_loops, True, False])
    into = np.eye(N_NODE)[RECEIVERS].T * exist[None]
    values, weights, rows = normal(N_NODE, 3), normal(6), normal(6, 3)
    messages = weights[:, None] * values[SENDERS % N_NODE]
    assert np.array_equal(edges.reversed().exist(N_NODE), exist)
    assert_close(ops.propagate(values, weights, edges, "auto"), into @ messages)
    assert_close(ops.collect(rows, edges, N_NODE, "auto"), into @ rows)


def test_attention():
    values, as_sender, as_receiver = normal(N_NODE, 2, 3), normal(2, 3), normal(2, 3)
    beta, edges = normal(N_NODE), ops.Edges(SENDERS, RECEIVERS, skip_loops=True)
    a = ops.Attention(values, as_sender, as_receiver, beta, edges, np.uint32([1, 2]))

    linked = np.eye(N_NODE)
    linked[RECEIVERS[:5], SENDERS[:5]] = 1
    sending, receiving = (np.einsum("nhw,hw->nh", values, v) for v in (as_sender, as_receiver))
    shares = linked[..., None] * np.exp(leaky_relu(receiving[:, None] + sending[None]))
    alpha = shares / shares.sum(axis=1, keepdims=True)
    out = jax.jit(lambda a: ops.attend(a, "auto"))(a)
    assert_close(out, np.einsum("ijh,j,jhw->ihw", alpha, beta, values))
    of_edges, of_loops = ops.attention_weights(a)
    assert_close(of_edges[:3], alpha[RECEIVERS[:3], SENDERS[:3]])
    assert_close(of_loops, np.einsum("iih->ih", alpha))


def test_pair_logits():
    at_sender, at_receiver, attention = normal(N_NODE, 6), normal(N_NODE, 6), normal(2, 3)
    features, kernel = normal(5, 2), normal(2, 6)
    edges = ops.Edges(SENDERS[:5], RECEIVERS[:5])
    pairs = ops.Pairs(at_sender, at_receiver, attention, features, kernel, edges)
    sums = at_sender[edges.senders] + at_receiver[edges.receivers] + features @ kernel
    expected = np.einsum("ehw,hw->eh", leaky_relu(sums).reshape(5, 2, 3), attention)
    assert_close(ops.pair_logits(pairs, "auto"), expected)

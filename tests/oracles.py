"""Seeded graphs, and the paper's equations on dense matrices in float64."""

import jax
import numpy as np

from glocal_jax.graphs import Edges
from glocal_jax.graphs.convert.edge_lists import make_graph


def graph_from(n, senders, receivers, features=5, seed=0):
    random = np.random.default_rng(seed)
    nodes = {
        "features": random.normal(size=(n, features)).astype(np.float32),
        "beta": random.uniform(0.2, 3, n).astype(np.float32),
    }
    return make_graph(n, senders, receivers, nodes)


def random_graph(n=23, edges=70, features=5, seed=0):
    """Unsorted edges, with loops and repeats among them."""
    return graph_from(n, *np.random.default_rng(seed).integers(n, size=(2, edges)), features, seed)


def with_nodes(graph, **fields):
    return graph._replace(nodes={**graph.nodes, **fields})


def edge_counts(graph, self_loops=True):
    counts = np.zeros((graph.n_node.sum(),) * 2)
    np.add.at(counts, (graph.receivers, graph.senders), 1)
    if self_loops:
        np.fill_diagonal(counts, 1)
    return counts


def dense_alpha(params, graph, self_loops=True):
    """Eq. 7 as [receiver, sender, head], summed over repeated edges, and the values."""
    p = {name: np.asarray(value, float) for name, value in params.items()}
    values = (graph.nodes["features"] @ p["kernel"]).reshape(-1, *p["sender_attention"].shape)
    logits = (values * p["receiver_attention"]).sum(-1)[:, None] + (
        values * p["sender_attention"]
    ).sum(-1)
    counts = edge_counts(graph, self_loops)[..., None]
    logits = np.where(counts > 0, np.maximum(logits, 0.2 * logits), -1e300)
    shares = counts * np.exp(logits - logits.max(1, keepdims=True))
    return shares / shares.sum(1, keepdims=True).clip(1e-300), values


def dense_glocal(params, graph, self_loops=True, concat=True, normalise_beta=False):
    """Eq. 13, or Eq. 12 given a beta_kernel."""
    alpha, values = dense_alpha(params, graph, self_loops)
    beta = np.asarray(graph.nodes["beta"], float)

    def scaled(weights):
        weights = weights * beta[None, :, None]
        return weights / weights.sum(1, keepdims=True).clip(1e-300) if normalise_beta else weights

    if "beta_kernel" in params:
        other = graph.nodes["features"] @ np.asarray(params["beta_kernel"], float)
        out = np.einsum("ijh,jhw->ihw", alpha, values)
        out += (scaled(edge_counts(graph, self_loops)[..., None])[..., 0] @ other).reshape(
            out.shape
        )
    else:
        out = np.einsum("ijh,jhw->ihw", scaled(alpha), values)
    return (out.reshape(len(out), -1) if concat else out.mean(1)) + np.asarray(params["bias"])


def assert_close(actual, expected, tolerance=1e-5):
    """Each array agrees to `tolerance` of its largest value."""
    for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        a, e = np.asarray(a, float), np.asarray(e, float)
        assert a.shape == e.shape
        assert np.isfinite(a).all()
        scale = max(np.abs(e).max(initial=0), 0.1)
        np.testing.assert_allclose(a, e, rtol=0, atol=tolerance * scale)


def bipartite_edges(n_sender, n_receiver, n_edge):
    """Unsorted edges, with absent ones among them. The last receiver has none."""
    random = np.random.default_rng(0)
    senders = random.integers(-1, n_sender + 1, n_edge)
    receivers = random.integers(-1, n_receiver - 1, n_edge)
    return Edges(senders, receivers, n_sender, n_receiver)


def present_edges(edges):
    """List (index, sender, receiver) for the edges with both ends in range."""
    ends = enumerate(zip(edges.senders.tolist(), edges.receivers.tolist(), strict=True))
    return [
        (e, j, i) for e, (j, i) in ends if 0 <= j < edges.n_sender and 0 <= i < edges.n_receiver
    ]

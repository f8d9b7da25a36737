import functools
import tracemalloc

import jax
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn
from glocal_jax.graphs.data import columns
from tests.graphs.sampling.test_sampler import labelled, untidy


@jax.jit
def weighted_sum(x, block, edges):
    """Messages from other nodes, less the receiver's own row: so loops must have equal ends."""
    x_sender, x_receiver = x
    weights = edges["features"][:, :1] * (block.senders != block.receivers)[:, None]
    messages = weights * x_sender[block.senders]
    return jax.ops.segment_sum(messages, block.receivers, block.n_receiver) - x_receiver


def dense(graph):
    matrix = np.zeros((graph.n_node[0],) * 2)
    np.add.at(matrix, (graph.receivers, graph.senders), graph.edges["features"][:, 0])
    np.fill_diagonal(matrix, -1)
    return matrix


@pytest.mark.parametrize(
    ("graph", "max_edges"), [(untidy(), 7), (untidy(1), 2**16), (labelled(9, [], []), 4)]
)
def test_blocks_of_any_size_give_the_dense_product(graph, max_edges):
    x = graph.nodes["features"]
    result = graphs.infer_layerwise(graph, [weighted_sum] * 2, x, graph.edges, max_edges=max_edges)
    np.testing.assert_allclose(result, dense(graph) @ dense(graph) @ x, atol=1e-4)


def test_only_a_hub_gets_a_larger_block_and_outputs_go_to_a_file(monkeypatch):
    monkeypatch.setattr(columns, "_IN_MEMORY", 1000)
    n = 20_000
    graph = labelled(n, [*range(n), *range(3000)], [*range(1, n), 0, *[7] * 3000], width=1)
    sizes = []

    def wide(x, block):
        sizes.append(len(block.senders))
        degrees = np.bincount(block.receivers, minlength=block.n_receiver)[: block.n_receiver]
        return {"degree": degrees, "wide": np.zeros((block.n_receiver, 512), np.float32)}

    graphs.infer_layerwise(untidy(), [], None)  # its imports are not counted
    tracemalloc.start()
    result = graphs.infer_layerwise(graph, [wide], graph.nodes, max_edges=500)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(result["degree"], np.bincount(graph.receivers))
    assert sorted(sizes)[-2:] == [500, 4000]
    assert peak < result["wide"].nbytes / 5


def test_slips_are_explained():
    graph = untidy()
    x = graph.nodes["features"]
    with pytest.raises(ValueError, match="x needs 30 rows"):
        graphs.infer_layerwise(graph, [], x[1:])
    with pytest.raises(ValueError, match="a layer's output for a block needs 30 rows"):
        graphs.infer_layerwise(graph, [lambda x, block: x[0]], x)
    with pytest.raises(ValueError, match="not a batch of 2 graphs"):
        graphs.infer_layerwise(graphs.batch([graph]), [], x)


class Net(nnx.Module):
    def __init__(self, rngs):
        self.attention = nn.GATConv(3, 4, dropout=0.5, rngs=rngs)
        self.norm, self.dropout = nnx.BatchNorm(4, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, x, edges):
        return self.dropout(self.norm(self.attention(x, edges)))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: net,
        lambda net: net.__call__,
        lambda net: lambda *given: net(*given),
        lambda net: functools.partial(nnx.jit(Net.__call__), net),
        lambda net: lambda x, block, held={"net": [net]}: held["net"][0](x, block),
        lambda net: eval("lambda *given: [net(*given) for _ in '.'][0]", {"net": net}),
    ],
)
def test_layers_in_training_mode_give_the_exact_result_and_keep_their_mode(wrap):
    graph, net = untidy(), Net(nnx.Rngs(0))
    x = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    exact = nnx.clone(net)
    exact.eval()
    net.train()
    found = graphs.infer_layerwise(graph, [wrap(net)], x, max_edges=64)
    np.testing.assert_allclose(found, exact(x, graphs.Edges.of(graph)), atol=1e-5)
    assert not (net.dropout.deterministic or net.attention.deterministic)
    assert not net.norm.use_running_average and not net.norm.mean[...].any()

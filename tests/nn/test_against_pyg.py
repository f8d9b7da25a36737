"""With the same weights, outputs and gradients are PyG's."""

import warnings

import jax
import numpy as np
import pytest

from glocal_jax import graphs
from glocal_jax.nn import functional as F
from tests.oracles import assert_close

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    pyg = pytest.importorskip("torch_geometric")
    import torch

KEY = jax.random.key(0)


@pytest.fixture
def data():
    """Directed and weighted, with some loops, an isolated node and no repeated edge."""
    random = np.random.default_rng(0)
    index = np.stack(np.divmod(random.choice(400, 90, replace=False), 20))
    x, weight = random.normal(size=(21, 5)), random.uniform(0.5, 2, 90)
    return pyg.data.Data(
        torch.tensor(x).float().requires_grad_(),
        torch.tensor(index),
        edge_weight=torch.tensor(weight).float().requires_grad_(),
    )


def compare(ours, params, theirs, tensors, data, weighted):
    """`tensors` maps each parameter's name to PyG's tensors, which hold kernels transposed."""
    params = params | {"bias": params["bias"] + 0.5}

    def as_ours(name, pick):
        parts = [pick(t).detach().numpy() for t in tensors[name]]
        return np.stack([p.T if name == "kernel" else p for p in parts]).reshape(params[name].shape)

    for name, own in tensors.items():
        for tensor, value in zip(own, np.reshape(params[name], (len(own), -1)), strict=True):
            value = value.reshape(tensor.shape[::-1]).T if name == "kernel" else value
            tensor.data = torch.tensor(np.array(value)).reshape(tensor.shape)
    out = theirs(data.x, data.edge_index, *([data.edge_weight] if weighted else []))
    out.sin().sum().backward()

    graph = graphs.from_pyg(data)
    result, pull = jax.vjp(
        lambda p, x, e: ours(p, graph._replace(nodes=x, edges=e)).nodes,
        params,
        graph.nodes["features"],
        graph.edges,
    )
    d_params, d_x, d_edges = pull(np.cos(result))
    assert_close(result, out.detach().numpy())
    assert_close(d_params, {name: as_ours(name, lambda t: t.grad) for name in params})
    assert_close(d_x, data.x.grad.numpy())
    if weighted:
        assert_close(d_edges["weight"], data.edge_weight.grad.numpy())


@pytest.mark.parametrize("concat", [True, False])
def test_gat(backend, data, concat):
    layer = pyg.nn.GATConv(5, 6, heads=3, concat=concat)
    tensors = {
        "kernel": [layer.lin.weight],
        "sender_attention": [layer.att_src],
        "receiver_attention": [layer.att_dst],
        "bias": [layer.bias],
    }
    params = F.init_attention(KEY, 5, 6, 3, concat=concat)
    compare(
        lambda p, g: F.gat_conv(p, g, concat=concat, backend=backend),
        params,
        layer,
        tensors,
        data,
        False,
    )


def test_gcn(backend, data):
    layer = pyg.nn.GCNConv(5, 6)
    tensors = {"kernel": [layer.lin.weight], "bias": [layer.bias]}
    compare(
        lambda p, g: F.gcn_conv(p, g, backend=backend),
        F.init_gcn(KEY, 5, 6),
        layer,
        tensors,
        data,
        True,
    )


def test_chebyshev(backend, data):
    layer = pyg.nn.ChebConv(5, 6, K=4)
    tensors = {"kernel": [lin.weight for lin in layer.lins], "bias": [layer.bias]}
    compare(
        lambda p, g: F.cheb_conv(p, g, backend=backend),
        F.init_cheb(KEY, 5, 6, 4),
        layer,
        tensors,
        data,
        True,
    )


def test_a_pyg_batch_converts_to_several_graphs(data):
    graph = graphs.from_pyg(pyg.data.Batch.from_data_list([data, data]))
    assert (graph.n_node.tolist(), graph.n_edge.tolist()) == ([21, 21], [90, 90])
    assert_close(graph.nodes["beta"], np.tile(graphs.from_pyg(data).nodes["beta"], 2))

"""With the same weights, outputs and gradients are PyG's."""

import copy
import functools
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn
from tests.nn.layers import LAYERS, WIDTH, sample_graph
from tests.oracles import assert_close, with_nodes
from tests.pyg import pyg, torch

GRAPH = with_nodes(sample_graph(), beta=np.ones(21, np.float32))
INDEX = torch.tensor(np.stack([GRAPH.senders, GRAPH.receivers])).long()


def weights(layer):
    return nnx.state(layer, nnx.Param)


@functools.cache
def by_pyg(name):
    """Give a PyG layer, its output, and the gradients of its weights, nodes and edges."""
    listed = LAYERS[name]
    torch.manual_seed(0)
    layer = getattr(pyg.nn, listed.twin)(WIDTH, *listed.sizes, **listed.pyg)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    x = torch.tensor(GRAPH.nodes["features"], requires_grad=True)
    edges = [torch.tensor(GRAPH.edges[listed.edges], requires_grad=True)] if listed.edges else []
    out = layer(x, INDEX, *edges) if listed.sizes else layer(x)
    out.sin().sum().backward()
    gradients = copy.deepcopy(layer)
    for own, original in zip(gradients.parameters(), layer.parameters(), strict=True):
        own.data = original.grad
    d_edges = [e.grad.numpy() for e in edges]
    return layer, out.detach().numpy(), (weights(nn.from_pyg(gradients)), x.grad.numpy(), d_edges)


@pytest.mark.parametrize("name", LAYERS)
def test_outputs_and_gradients(backend, name):
    listed, (theirs, expected, expected_gradients) = LAYERS[name], by_pyg(name)
    layer = listed.make()
    nn.use_backend(layer, backend)
    graphdef, _, rest = nnx.split(layer, nnx.Param, ...)

    def loss(params, x, edges):
        graph = with_nodes(GRAPH, features=x)._replace(edges=edges and {listed.edges: edges[0]})
        out = nnx.merge(graphdef, params, rest)(graph).nodes["features"]
        return jnp.sin(out).sum(), out

    edges = [GRAPH.edges[listed.edges]] if listed.edges else []
    gradients, out = jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))(
        weights(nn.from_pyg(theirs)), GRAPH.nodes["features"], edges
    )
    assert_close(out, expected)
    assert_close(gradients, expected_gradients, 3e-5)


@pytest.mark.parametrize("name", LAYERS)
def test_a_converted_layer_has_the_settings_too(name):
    theirs, expected, _ = by_pyg(name)
    assert_close(jax.jit(nn.from_pyg(theirs))(GRAPH).nodes["features"], expected)


def test_a_converted_layer_keeps_its_mode_and_a_lazy_one_its_width():
    theirs = pyg.nn.GATv2Conv(-1, 4, dropout=0.5).eval()
    with pytest.raises(ValueError, match="call it once first"):
        nn.from_pyg(theirs)
    expected = theirs(torch.tensor(GRAPH.nodes["features"]), INDEX).detach().numpy()
    ours = nn.from_pyg(theirs, backend="flat")
    assert (ours.dropout, ours.backend) == (0.5, "flat")
    assert_close(ours(GRAPH).nodes["features"], expected)


@pytest.mark.parametrize(
    ("name", "inputs", "options", "message"),
    [
        ("GATConv", 5, {"residual": True}, "residual=False only"),
        ("GATConv", 5, {"edge_dim": 2, "fill_value": 0.0}, "fill_value='mean' only"),
        ("GATConv", (5, 3), {}, "bipartite"),
        ("GCNConv", 5, {"improved": True}, "improved=False only"),
        ("GCNConv", 5, {"aggr": "max"}, "aggr='add' only"),
        ("SAGEConv", 5, {}, "SAGEConv has no counterpart"),
    ],
)
def test_what_has_no_counterpart_is_refused(name, inputs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nn.from_pyg(getattr(pyg.nn, name)(inputs, 4, **options))


def test_gatv2_s_attention_weights(backend):
    theirs = by_pyg("gatv2")[0]
    _, (_, alpha) = theirs(torch.tensor(GRAPH.nodes["features"]), INDEX, None, True)
    ours = functools.partial(nn.from_pyg(theirs, backend=backend), return_weights=True)
    edges, nodes = jax.jit(ours)(GRAPH)[1]
    found = np.vstack([edges[GRAPH.senders != GRAPH.receivers], nodes])
    assert_close(found, alpha.detach().numpy())


@pytest.mark.parametrize("reduction", ["sum", "mean", "max"])
def test_pooling(reduction):
    batch = graphs.batch([GRAPH, sample_graph(9, 20, seed=1)])
    x = torch.tensor(batch.nodes["features"][:30], requires_grad=True)
    theirs = getattr(pyg.nn, f"global_{reduction.replace('sum', 'add')}_pool")
    expected = theirs(x, torch.tensor([0] * 21 + [1] * 9))
    expected.sin().sum().backward()
    out, pull = jax.vjp(
        lambda x: nn.pool(batch._replace(nodes=x), reduction)[:2], batch.nodes["features"]
    )
    assert_close((out, pull(jnp.cos(out))[0][:30]), (expected.detach().numpy(), x.grad.numpy()))


def test_the_regression_example_trains_as_its_pyg_twin_does():
    path = Path(__file__).parents[2] / "examples" / "graph_regression.py"
    assert len(path.read_text(encoding="utf-8").splitlines()) < 60
    example = runpy.run_path(str(path))
    data, (first, norm, second) = example["molecules"](64), example["pyg_layers"]()
    ours = example["train"](example["Model"](first, norm, second), data, epochs=4)

    optimiser = torch.optim.SGD(torch.nn.ModuleList([first, norm, second]).parameters(), 0.05)
    theirs = []
    for _ in range(4):
        for b in pyg.loader.DataLoader(data, example["BATCH"]):
            x = norm(first(b.x, b.edge_index, b.edge_attr), b.batch).relu()
            out = pyg.nn.global_mean_pool(second(x, b.edge_index, b.edge_attr), b.batch)
            loss = torch.nn.functional.mse_loss(out[:, 0], b.y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            theirs.append(loss.item())
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    assert ours[-1] < ours[0] / 2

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
from tests.nn.layers import IN_PYG, LAYERS, ONE_OF_EACH, WIDTH, each_of, sample_graph
from tests.oracles import assert_close, with_nodes
from tests.pyg import pyg, torch

GRAPH = with_nodes(sample_graph(), beta=np.ones(21, np.float32))
INDEX = torch.tensor(np.stack([GRAPH.senders, GRAPH.receivers])).long()


def weights(layer):
    return nnx.state(layer, nnx.Param)


def with_random_weights(layer):
    torch.manual_seed(0)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return layer


def weight_gradients(layer):
    """Give a PyG layer's gradients under our parameters' names."""
    gradients = copy.deepcopy(layer)
    for own, original in zip(gradients.parameters(), layer.parameters(), strict=True):
        own.data = torch.zeros_like(own) if original.grad is None else original.grad
    return weights(nn.from_pyg(gradients))


@functools.cache
def by_pyg(name):
    """Give a PyG layer, its output, and the gradients of its weights, nodes and edges."""
    listed = LAYERS[name]
    layer = with_random_weights(listed.make_pyg())
    x = torch.tensor(GRAPH.nodes["features"], requires_grad=True)
    edges = [torch.tensor(GRAPH.edges[listed.edges], requires_grad=True)] if listed.edges else []
    out = layer(x, INDEX, *edges) if "Conv" in listed.name else layer(x)
    out.sin().sum().backward()
    d_edges = [e.grad.numpy() for e in edges]
    return layer, out.detach().numpy(), (weight_gradients(layer), x.grad.numpy(), d_edges)


@each_of(IN_PYG, quick=ONE_OF_EACH)
def test_outputs_and_gradients(backend, name):
    listed, (theirs, expected, expected_gradients) = LAYERS[name], by_pyg(name)
    layer = nn.from_pyg(theirs) if listed.takes_mlp else listed.make()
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


@each_of(IN_PYG, quick=["sage max", "gcn unnormalised"])
def test_a_converted_layer_has_the_settings_too(name):
    theirs, expected, _ = by_pyg(name)
    assert_close(jax.jit(nn.from_pyg(theirs))(GRAPH).nodes["features"], expected)


def test_a_maximum_s_ties_share_the_gradient_as_in_pyg(backend):
    """Whole numbers through a ReLU tie often, at 0 and above it."""
    whole = np.round(GRAPH.nodes["features"])
    theirs = with_random_weights(pyg.nn.SAGEConv(WIDTH, 4, aggr="max"))
    x = torch.tensor(whole, requires_grad=True)
    theirs(x.relu(), INDEX).sin().sum().backward()
    ours, edges = nn.from_pyg(theirs), graphs.Edges.of(GRAPH)
    nn.use_backend(ours, backend)
    gradient = jax.jit(jax.grad(lambda x: jnp.sin(ours(jax.nn.relu(x), edges)).sum()))(whole)
    assert_close(gradient, x.grad.numpy(), 3e-5)


@each_of([name for name in IN_PYG if LAYERS[name].bipartite], quick=["gat with edges", "sage"])
def test_bipartite_outputs_and_gradients(name):
    n_sender, n_receiver = (13, 8) if LAYERS[name].edges else (8, 13)
    listed, random = LAYERS[name], np.random.default_rng(0)
    one_width = listed.takes_mlp or "shared" in name or name == "gat"
    widths = WIDTH, WIDTH if one_width else 2
    theirs = with_random_weights(listed.make_pyg(WIDTH if one_width else widths))
    ends = np.divmod(random.choice(n_sender * (n_receiver - 1), 40, replace=False), n_receiver - 1)
    shapes = [(n_sender, widths[0]), (n_receiver, widths[1])] + [(40, 3)] * bool(listed.edges)
    arrays = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    expected = theirs(tuple(tensors[:2]), torch.tensor(np.stack(ends)), *tensors[2:])
    expected.sin().sum().backward()
    graphdef, params = nnx.split(nn.from_pyg(theirs))

    def loss(params, arrays, edges):
        out = nnx.merge(graphdef, params)(tuple(arrays[:2]), edges, *arrays[2:])
        return jnp.sin(out).sum(), out

    edges = graphs.Edges(*ends, n_sender, n_receiver)
    gradients, out = jax.jit(jax.grad(loss, (0, 1), has_aux=True))(params, arrays, edges)
    assert_close(out, expected.detach().numpy())
    of_inputs = [torch.zeros_like(t) if t.grad is None else t.grad for t in tensors]
    assert_close(gradients, (weight_gradients(theirs), [g.numpy() for g in of_inputs]), 3e-5)


def test_chebyshev_uses_each_graph_s_lambda_max_and_a_vector_edge_attr():
    data = [
        pyg.data.Data(
            torch.tensor(graph.nodes["features"]),
            torch.tensor(np.stack([graph.senders, graph.receivers])).long(),
            torch.tensor(graph.edges["weight"]),
            lambda_max=lambda_max,
        )
        for graph, lambda_max in [(GRAPH, 1.3), (sample_graph(9, 20, seed=1), 1.8)]
    ]
    theirs, b = pyg.nn.ChebConv(WIDTH, 4, 3), pyg.data.Batch.from_data_list(data)
    expected = theirs(b.x, b.edge_index, b.edge_attr, b.batch, b.lambda_max).detach().numpy()
    ours, batch = jax.jit(nn.from_pyg(theirs)), graphs.batch(list(graphs.from_pyg(data)))
    out = ours(batch).nodes["features"]
    assert_close(out[:30], expected)
    arrays = batch.nodes["features"], graphs.Edges.of(batch), batch.edges["weight"]
    assert_close(ours(*arrays, lambda_max=batch.globals["lambda_max"]), out)


@pytest.mark.parametrize("normalize", [True, False])
def test_gcn_keeps_the_last_of_a_node_s_loops_as_pyg_does(backend, normalize):
    index = np.array([[0, 1, 1, 2, 1, 0, 1, 3], [0, 1, 0, 1, 1, 0, 1, 3]])
    weights, x = np.float32([3, 5, 1, 2, 7, 0.25, 0.5, 0]), GRAPH.nodes["features"][:4]
    theirs = pyg.nn.GCNConv(WIDTH, 4, add_self_loops=normalize, normalize=normalize)
    expected = theirs(*map(torch.tensor, (x, index, weights))).detach().numpy()
    ours = jax.jit(nn.from_pyg(theirs, backend=backend))
    assert_close(ours(x, graphs.Edges(*index, 4), weights), expected)


@pytest.mark.parametrize("name", ["GCNConv", "ChebConv"])
@pytest.mark.parametrize("field", ["edge_weight", "edge_attr"])
def test_a_column_of_weights_in_pyg_s_data_is_used(name, field):
    x, weights = torch.tensor(GRAPH.nodes["features"]), torch.tensor(GRAPH.edges["weight"])
    theirs = LAYERS["gcn" if name == "GCNConv" else "chebyshev"].make_pyg()
    graph = graphs.from_pyg(pyg.data.Data(x, INDEX, **{field: weights[:, None]}))
    found = jax.jit(nn.from_pyg(theirs))(graph).nodes["features"]
    assert_close(found, theirs(x, INDEX, weights).detach().numpy())


def test_converted_layers_drop_different_edges():
    theirs = pyg.nn.GATConv(WIDTH, 4, dropout=0.5)
    forward = nnx.jit(lambda layer: layer(GRAPH).nodes["features"])
    assert not np.allclose(forward(nn.from_pyg(theirs)), forward(nn.from_pyg(theirs)))


def test_a_converted_layer_keeps_its_mode_and_a_lazy_one_its_width():
    theirs = pyg.nn.GATv2Conv(-1, 4, dropout=0.5).eval()
    with pytest.raises(ValueError, match="call it once first"):
        nn.from_pyg(theirs)
    expected = theirs(torch.tensor(GRAPH.nodes["features"]), INDEX).detach().numpy()
    ours = nn.from_pyg(theirs, backend="flat")
    assert (ours.dropout, ours.backend) == (0.5, "flat")
    assert_close(jax.jit(ours)(GRAPH).nodes["features"], expected)


@pytest.mark.parametrize(
    ("name", "inputs", "options", "message"),
    [
        ("GATConv", 5, {"flow": "target_to_source"}, "flow='source_to_target' only"),
        ("GATConv", 5, {"edge_dim": 2, "fill_value": 0.0}, "fill_value='mean' only"),
        ("TransformerConv", 5, {"aggr": "mean"}, "aggr='add' only"),
        ("SAGEConv", 5, {"aggr": "lstm"}, "aggr='add' or 'mean' or 'max' only"),
        ("SAGEConv", 5, {"aggr": ["mean", "max"]}, "aggr='add' or 'mean' or 'max' only"),
        ("GCNConv", 5, {"improved": True}, "improved=False only"),
        ("GCNConv", 5, {"aggr": "max"}, "aggr='add' only"),
        ("GraphConv", 5, {}, "GraphConv has no counterpart"),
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
    ours = jax.jit(lambda x: nn.pool(x, reduction, n_node=batch.n_node)[:2])
    out, pull = jax.vjp(ours, batch.nodes["features"])
    assert_close((out, pull(jnp.cos(out))[0][:30]), (expected.detach().numpy(), x.grad.numpy()))


@pytest.mark.slow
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

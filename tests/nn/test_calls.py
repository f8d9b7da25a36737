"""The ways to build and call a layer, and what a wrong call is told."""

import functools
import inspect
import pickle

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn, ops
from glocal_jax.nn import functional as F
from glocal_jax.nn import linen
from tests.nn.layers import sample_graph
from tests.oracles import assert_close

GRAPH, RNGS = sample_graph(), nnx.Rngs(0)
X, EDGES = GRAPH.nodes["features"], graphs.Edges.of(GRAPH)
BIPARTITE = graphs.Edges([0, 20], [1, 1], 21, 2)
BLOCK = graphs.Edges([0, 20], [1, 1], 21, 2, is_block=True)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (nn.GATConv, (X, EDGES, GRAPH.edges["features"]), "built without edge features"),
        (nn.TransformerConv, (X, EDGES, GRAPH.edges["features"]), "built without edge features"),
        (nn.GlocalConv, (X, EDGES), "needs β"),
        (nn.SAGEConv, (X, np.zeros((2, 90), int)), r"must be a graphs.Edges, not ndarray"),
        (nn.SAGEConv, (X,), "edges"),
        (nn.SAGEConv, (GRAPH, EDGES), "a graph holds its own edges"),
        (nn.SAGEConv, (X[:20], EDGES), "21 senders and 21 receivers, and x has 20 rows"),
        (nn.SAGEConv, (X, BIPARTITE), r"takes \(x_sender, x_receiver\)"),
        (nn.SAGEConv, ((X, X[:3]), BIPARTITE), "x has 21 and 3 rows"),
        (nn.SAGEConv, ((X, None), BIPARTITE), "pass zeros"),
        (nn.SAGEConv, (X[:, 0], EDGES), r"\[node, feature\] array, not of shape \(21,\)"),
        (nn.SAGEConv, (X[:, :2], EDGES), "takes 5 features, not 2"),
        (nn.GCNConv, ((X, X), EDGES), "not bipartite"),
        (nn.GCNConv, (X, EDGES, GRAPH.edges["features"]), "one number for each of 90 edges"),
    ],
)
def test_a_wrong_call_is_explained(kind, arguments, message):
    layer = kind(5, 4, rngs=RNGS)
    with pytest.raises((TypeError, ValueError), match=message):
        jax.eval_shape(lambda: layer(*arguments))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.SAGEConv(5, 4, aggregate="add", rngs=RNGS), "'sum', 'mean', 'max'"),
        (lambda: nn.GATv2Conv((5, 3), 4, share_weights=True, rngs=RNGS), "of one width"),
        (lambda: nn.GINEConv(jnp.tanh, edge_features=3), "needs rngs="),
        (lambda: nn.GINEConv(jnp.tanh, edge_features=3, rngs=RNGS), "in_features="),
        (lambda: nn.GINEConv(jnp.tanh)(GRAPH), r"must have shape \(90, 5\)"),
        (lambda: nn.GINConv(jnp.tanh)((X, X[:2, :3]), BIPARTITE), "need one width"),
        (lambda: nn.ChebConv(5, 4, rngs=RNGS)(GRAPH, lambda_max=np.ones(2)), "edges' 1 graphs"),
        (lambda: nn.pool(X, n_node=np.zeros(21, int)), "add up to 21 nodes, not 0"),
        (lambda: F.transformer_conv({}, X, EDGES), "argument: 'heads'"),
    ],
)
def test_options_that_do_not_fit_are_explained(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("n_node", [None, np.array(21), np.array([21.0])])
def test_a_convolution_takes_a_graph_whatever_form_its_size_has(n_node):
    out = jax.eval_shape(nn.GCNConv(5, 4, rngs=RNGS), GRAPH._replace(n_node=n_node))
    assert out.nodes["features"].shape == (21, 4)


@pytest.mark.parametrize(
    ("kind", "function", "options"),
    [
        (nn.SAGEConv, F.sage_conv, {"aggregate": "max", "normalize": True}),
        (nn.TransformerConv, F.transformer_conv, {"heads": 2, "concat": False}),
    ],
)
def test_a_function_on_a_module_s_parameters_gives_its_result(kind, function, options):
    layer = kind(5, 4, **options, rngs=RNGS)
    params = nnx.to_pure_dict(nnx.state(layer))
    pure = jax.jit(functools.partial(pickle.loads(pickle.dumps(function)), **options))
    assert_close(pure(params, X, EDGES), jax.jit(layer)(X, EDGES))
    with pytest.raises(TypeError, match="use_bias"):  # it is for the initialiser
        function(params, X, EDGES, **options, use_bias=False)


@pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv, nn.GlocalConv])
@pytest.mark.parametrize("n_item", [2, 21])
def test_between_two_sets_of_nodes_the_user_must_say_whether_there_are_loops(kind, n_item):
    pair, edges = (X, X[:n_item] + 1), graphs.Edges([0, 20], [1, 1], 21, n_item)
    beta = {"beta": np.ones(21)} if kind is nn.GlocalConv else {}
    with pytest.raises(ValueError, match="self_loops=False between two kinds of node"):
        jax.eval_shape(kind(5, 4, rngs=RNGS), pair, edges, **beta)
    out = jax.jit(kind(5, 4, self_loops=False, rngs=RNGS))(pair, edges, **beta)
    assert not out[0].any()  # user 0 does not reach item 0
    assert out[1].all()


def test_on_a_sampled_block_attention_adds_loops():
    default, told = (nn.GATConv(5, 4, self_loops=s, rngs=nnx.Rngs(0)) for s in (None, True))
    assert_close(jax.jit(default)((X, X[:2]), BLOCK), jax.jit(told)((X, X[:2]), BIPARTITE))


def test_dropout_set_on_a_layer_built_without_it_is_obeyed():
    late, other = (nn.GATConv(5, 4, rngs=nnx.Rngs(0)) for _ in range(2))
    built = nn.GATConv(5, 4, dropout=0.5, rngs=nnx.Rngs(0))
    late.dropout = 0.5
    other.set_attributes(dropout=0.5)
    forward = nnx.jit(lambda layer, key=None: layer(X, EDGES, key=key))
    assert_close(forward(late, jax.random.key(1)), forward(built, jax.random.key(1)))
    first = forward(late)
    assert not np.allclose(first, forward(late))
    assert not np.allclose(first, forward(other))
    with pytest.raises(ValueError, match="dropout rate"):
        late.dropout = 1.5


def test_a_transformer_drops_an_edge_s_features_with_its_value():
    """A lone edge has weight 1, so its message is dropped whole or doubled whole."""
    layer = nn.TransformerConv(5, 4, 2, edge_features=3, root_weight=False, dropout=0.5, rngs=RNGS)
    ring = graphs.Edges(np.arange(21), np.roll(np.arange(21), 1), 21)
    forward = jax.jit(layer, static_argnames="deterministic")
    arguments = X, ring, GRAPH.edges["features"][:21]
    factors = forward(*arguments, key=jax.random.key(0)) / forward(*arguments, deterministic=True)
    assert set(np.round(np.asarray(factors), 2).ravel()) == {0, 2}


def test_a_transformer_holds_no_row_for_each_edge(backend):
    if not ops.BACKENDS[backend].fused:
        pytest.skip("it is not fused")
    n, heads, width = 500, 8, 64
    edges = graphs.Edges(*np.indices((n, n)).reshape(2, -1), n)
    layer = nn.TransformerConv(5, width, heads, backend=backend, rngs=RNGS)
    gradient = jax.jit(jax.grad(lambda layer, x, edges: jnp.sin(layer(x, edges)).sum(), (0, 1)))
    lowered = gradient.lower(layer, np.ones((n, 5)), edges)
    assert lowered.compile().memory_analysis().temp_size_in_bytes < 0.2 * n * n * heads * width * 4


def test_a_gcn_says_how_to_use_whole_numbers_on_the_edges_as_weights():
    counts = GRAPH._replace(edges={"features": np.ones((90, 1), int)})
    with pytest.warns(UserWarning, match=r'put them in edges\["weight"\]'):
        jax.eval_shape(nn.GCNConv(5, 4, rngs=RNGS), counts)


def test_use_backend_reaches_a_module_of_one_s_own_but_no_other_kind_of_back_end():
    class Own(nnx.Module):
        def __init__(self, backend):
            self.backend = backend

    model = nnx.List([nn.GINConv(Own("auto")), Own("cudnn")])
    nn.use_backend(model, "flat")
    assert [model[0].backend, model[0].mlp.backend, model[1].backend] == ["flat", "flat", "cudnn"]


def test_a_linen_layer_has_the_same_parameters_for_a_sampled_block_as_for_a_whole_graph():
    def names(module, *arguments):
        return set(jax.eval_shape(module.init, jax.random.key(0), *arguments)["params"])

    whole = names(linen.GATConv(4), X, EDGES)
    assert names(linen.GATConv(4), (X, X[:2]), BLOCK) == whole
    assert names(linen.GATConv(4), (X, X[:2, :3]), BLOCK) == whole | {"receiver_kernel"}
    assert names(flax.linen.remat(linen.GATConv)(4), X, EDGES) == whole


def test_layers_can_be_subclassed():
    class Wide(nn.GATConv):
        def __init__(self, features, *, rngs):
            super().__init__(features, 16, heads=2, rngs=rngs)

    class Activated(linen.GATConv):
        def __call__(self, graph):
            return jnp.tanh(super().__call__(graph).nodes["features"])

    assert list(inspect.signature(Wide).parameters) == ["features", "rngs"]
    assert jax.eval_shape(Wide(5, rngs=RNGS), X, EDGES).shape == (21, 32)
    out, _ = jax.eval_shape(Activated(4).init_with_output, jax.random.key(0), GRAPH)
    assert out.shape == (21, 4)


def test_help_shows_each_argument():
    parameters = inspect.signature(nn.GATConv).parameters
    assert list(parameters)[:3] == ["in_features", "out_features", "heads"]
    assert {"residual", "dropout", "rngs"} <= set(parameters)
    assert "softmax_j" in nn.GATConv.__doc__

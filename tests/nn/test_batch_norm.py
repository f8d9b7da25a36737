"""Padding changes nothing in a GIN whose MLP has a BatchNorm."""

import flax.linen
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn
from glocal_jax.nn import linen
from tests.nn.layers import sample_graph
from tests.oracles import assert_close

PARTS = [sample_graph(9, 20, seed=1), sample_graph()]
UNPADDED, PADDED = jraph.batch_np(PARTS), graphs.batch(PARTS, graphs.Shape(48, 128, 5))
X, EDGES, REAL = PADDED.nodes["features"], graphs.Edges.of(PADDED), np.arange(48) < 30

# What the MLP is given for the real nodes, and the same normalised.
SUMS = UNPADDED.nodes["features"].astype(float)
np.add.at(SUMS, UNPADDED.receivers, UNPADDED.nodes["features"][UNPADDED.senders])
SUMS += 3  # so that padding is no longer at the mean
EXPECTED = (SUMS - SUMS.mean(axis=0)) / np.sqrt(SUMS.var(axis=0) + 1e-5)


def shift(x):
    return x + 3


class Plain(nnx.Module):
    def __init__(self, norm):
        self.norm = norm

    def __call__(self, x):
        return self.norm(shift(x))


class Masked(Plain):
    def __call__(self, x, mask=None):
        return self.norm(shift(x), mask=mask)


def gin(wrap=Plain):
    norm = nnx.BatchNorm(5, momentum=0.0, rngs=nnx.Rngs(0))
    return nn.GINConv(wrap(norm)), norm


def sequential(norm):
    return nnx.Sequential(shift, nnx.Sequential(norm))


CALLS = {
    "mask": lambda layer: layer(X, EDGES, mask=REAL),
    "column": lambda layer: layer(X, EDGES, mask=REAL[:, None]),
    "padded graph": lambda layer: layer(PADDED).nodes["features"],
    "jraph's padding": lambda layer: layer(jraph.pad_with_graphs(UNPADDED, 48, 128, 5)).nodes[
        "features"
    ],
    "unpadded graph": lambda layer: layer(UNPADDED).nodes["features"],
    "all real": lambda layer: layer(X[:30], graphs.Edges.of(UNPADDED), mask=True),
}


@pytest.mark.parametrize(
    ("wrap", "call"), [(sequential, call) for call in CALLS] + [(Plain, "mask"), (Masked, "mask")]
)
def test_outputs_and_statistics_are_those_of_the_real_nodes(wrap, call):
    layer, norm = gin(wrap)
    assert_close(nnx.jit(CALLS[call])(layer)[:30], EXPECTED)
    assert_close((norm.mean[...], norm.var[...]), (SUMS.mean(axis=0), SUMS.var(axis=0)))


class Block(Masked):
    """It gives the mask on by position, and reads an attribute of its norm."""

    def __init__(self, norm):
        self.inner = Masked(norm)

    def __call__(self, x, mask=None):
        return self.inner(x[:, : self.inner.norm.num_features], mask)


class FixedCall(nnx.BatchNorm):
    def __call__(self, x, mask=None):
        return super().__call__(shift(x), mask=mask)


MLPS = {
    "function": lambda norm: lambda x: norm(shift(x)),
    "method": lambda norm: Plain(norm).__call__,
    "function in a module": lambda norm: nnx.Sequential(shift, lambda x: norm(x)),
    "rematerialised": lambda norm: lambda x: nnx.remat(Plain.__call__)(Plain(norm), x),
    "nested modules": Block,
    "subclass": lambda norm: norm,
}


@pytest.mark.parametrize("name", MLPS)
def test_a_norm_is_masked_however_it_is_reached(name):
    kind = FixedCall if name == "subclass" else nnx.BatchNorm
    norm = kind(5, momentum=0.0, rngs=nnx.Rngs(0))
    attributes = set(vars(norm))

    def call(norm, mask):
        return nn.functional.gin_conv({}, X, EDGES, mask=mask, mlp=MLPS[name](norm))

    assert_close(nnx.jit(call)(norm, REAL)[:30], EXPECTED)
    assert_close(norm.mean[...], SUMS.mean(axis=0))
    with pytest.raises(ValueError, match="mask=True if there is no padding"):
        call(norm, None)
    assert type(norm) is kind and set(vars(norm)) == attributes


def test_a_function_may_give_the_norm_a_mask_itself():
    layer, _ = gin(lambda norm: lambda x: norm(shift(x), mask=REAL[:, None]))
    assert_close(layer(X, EDGES)[:30], EXPECTED)


@pytest.mark.parametrize("edges", [EDGES, graphs.Edges(PADDED.senders, PADDED.receivers, 48)])
def test_training_with_no_mask_is_refused_and_evaluation_is_not(edges):
    layer, _ = gin()
    with pytest.raises(ValueError, match=r"mask=jraph\.get_node_padding_mask"):
        nnx.eval_shape(lambda layer: layer(X, edges), layer)
    layer.eval()
    assert_close(jax.jit(layer)(X, edges)[:30], SUMS / np.sqrt(1 + 1e-5))


def test_the_edges_of_one_graph_need_no_mask():
    x, edges = PARTS[1].nodes["features"], graphs.Edges.of(PARTS[1])
    out = nnx.jit(lambda layer: layer(x, edges))(gin()[0])
    assert_close(out.std(axis=0), np.ones(5))


def test_a_batch_that_is_all_padding_leaves_the_statistics():
    layer, norm = gin()
    assert np.isfinite(nnx.jit(lambda layer: layer(X, EDGES, mask=False))(layer)).all()
    assert_close((norm.mean[...], norm.var[...]), (np.zeros(5), np.ones(5)))


def test_a_function_that_takes_a_mask_is_given_it_in_gine_too():
    layer = nn.GINEConv(lambda x, mask: jnp.where(mask[:, None], 1, 0 * x))
    out = jax.jit(layer)(PADDED._replace(edges=np.ones((128, 5)))).nodes["features"]
    np.testing.assert_array_equal(out[:, 0], REAL)


def test_an_mlp_needs_no_signature():
    assert_close(nn.GINConv(np.tanh)(X, EDGES)[:30], np.tanh(SUMS - 3))


def test_in_linen():
    norm = flax.linen.BatchNorm(use_running_average=False, momentum=0.0)
    layer = linen.GINConv(flax.linen.Sequential([shift, norm]))
    variables = jax.jit(layer.init)(jax.random.key(0), X, EDGES)
    train = jax.jit(lambda mask: layer.apply(variables, X, EDGES, mask=mask, mutable="batch_stats"))
    out, statistics = train(REAL)
    assert_close(out[:30], EXPECTED)
    assert_close(jax.tree.leaves(statistics), [SUMS.mean(axis=0), SUMS.var(axis=0)])
    assert_close(train(np.zeros(48, bool))[1]["batch_stats"], variables["batch_stats"])
    with pytest.raises(ValueError, match="mask=True if there is no padding"):
        train(None)

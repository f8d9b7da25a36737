"""`from_pyg` on a GIN's network, what it refuses, and weights copied the other way."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import graphs, nn
from glocal_jax.nn.pyg.weights import copy_to_pyg
from tests.nn.layers import IN_PYG, LAYERS, WIDTH, each_of, sample_graph
from tests.oracles import assert_close
from tests.pyg import pyg, torch

GRAPH = sample_graph()
X = torch.tensor(GRAPH.nodes["features"])
INDEX = torch.tensor(np.stack([GRAPH.senders, GRAPH.receivers])).long()
T = torch.nn


def trained_gin(network):
    """Give a GIN whose weights and running statistics are not the initial ones."""
    torch.manual_seed(0)
    layer = pyg.nn.GINConv(network, train_eps=True)
    for parameter in layer.parameters():
        T.init.normal_(parameter, std=0.5)
    layer(X, INDEX)
    return layer


def run(layer, graph=GRAPH):
    return nnx.jit(lambda layer: layer(graph).nodes["features"])(layer)[:21]


NETWORKS = {
    "pyg's": lambda: pyg.nn.MLP([WIDTH, 7, 4]),
    "activation first": lambda: pyg.nn.MLP([WIDTH, 7, 4], act_first=True, plain_last=False),
    "no norm": lambda: pyg.nn.MLP([WIDTH, 7, 4], norm=None, act="elu"),
    "sequential": lambda: T.Sequential(
        T.Linear(WIDTH, 7),
        T.BatchNorm1d(7, eps=0.1, momentum=0.4, affine=False),
        T.Sequential(T.GELU(), T.LayerNorm(7), T.LeakyReLU(0.3), T.Identity()),
        T.Linear(7, 4, bias=False),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_gin_trains_on_a_padded_batch_and_then_evaluates_as_pyg_s_does(name):
    theirs = trained_gin(NETWORKS[name]())
    ours = nn.from_pyg(theirs)
    padded = graphs.batch([GRAPH], graphs.Shape(40, 128, 3))
    assert_close(run(ours, padded), theirs(X, INDEX).detach().numpy())
    ours.eval()
    assert_close(run(ours), theirs.eval()(X, INDEX).detach().numpy())


def test_the_gradients_through_a_batch_norm_on_a_padded_batch_are_pyg_s():
    theirs = trained_gin(NETWORKS["pyg's"]())
    padded = graphs.batch([GRAPH], graphs.Shape(40, 128, 3))
    loss = nnx.grad(lambda layer: jnp.sin(layer(padded).nodes["features"][:21]).sum())
    steps = nnx.jit(loss)(nn.from_pyg(theirs))["mlp"]["layers"]
    first, norm = steps[0], steps[1]
    theirs(X, INDEX).sin().sum().backward()
    assert_close(first["kernel"][...], theirs.nn.lins[0].weight.grad.numpy().T, 3e-5)
    assert_close(norm["scale"][...], theirs.nn.norms[0].module.weight.grad.numpy(), 3e-5)


def test_each_step_keeps_its_own_mode():
    theirs = trained_gin(pyg.nn.MLP([WIDTH, 7, 4], dropout=0.5))
    theirs.nn.norms.eval()
    _, norm, _, dropout, _ = nn.from_pyg(theirs).mlp.layers
    assert (norm.use_running_average, dropout.deterministic, dropout.rate) == (True, False, 0.5)
    assert_close(run(nn.from_pyg(theirs.eval())), theirs(X, INDEX).detach().numpy())


def test_a_network_written_by_hand_gets_pyg_s_weights_by_their_order():
    theirs = trained_gin(T.Sequential(T.Linear(WIDTH, 7), T.BatchNorm1d(7), T.Softplus())).eval()
    with pytest.raises(ValueError, match=r"Softplus inside a GIN.*mlp="):
        nn.from_pyg(theirs)
    rngs = nnx.Rngs(0)
    mlp = nnx.Sequential(nnx.Linear(WIDTH, 7, rngs=rngs), nnx.BatchNorm(7, rngs=rngs), nnx.softplus)
    assert_close(run(nn.from_pyg(theirs, mlp=mlp)), theirs(X, INDEX).detach().numpy())
    with pytest.raises(ValueError, match="no layer to take the weights of BatchNorm1d"):
        nn.from_pyg(theirs, mlp=nnx.Linear(WIDTH, 7, rngs=rngs))
    assert nn.from_pyg(theirs, mlp=jnp.tanh).mlp is jnp.tanh


def test_a_module_written_by_hand_gets_pyg_s_weights_by_their_names():
    class Theirs(T.Module):
        def __init__(self):
            super().__init__()
            self.value, self.gate = T.Linear(WIDTH, 4), T.Linear(WIDTH, 4)

        def forward(self, x):
            return self.value(x) * self.gate(x).sigmoid()

    class Ours(nnx.Module):
        def __init__(self):
            self.gate, self.value = (nnx.Linear(WIDTH, 4, rngs=nnx.Rngs(0)) for _ in range(2))

        def __call__(self, x):
            return self.value(x) * nnx.sigmoid(self.gate(x))

    theirs = trained_gin(Theirs())
    with pytest.raises(TypeError, match="pass the network as mlp="):
        nn.from_pyg(theirs)
    assert_close(run(nn.from_pyg(theirs, mlp=Ours())), theirs(X, INDEX).detach().numpy())


def subclass(base):
    return type(base.__name__, (base,), {"__module__": __name__})


ALTERATIONS = {
    "subclass": lambda layer: setattr(layer, "__class__", subclass(type(layer))),
    "subclass inside": lambda layer: setattr(layer, "lin_l", subclass(T.Linear)(5, 4)),
    "hook": lambda layer: layer.register_forward_hook(lambda *_: None),
    "message hook": lambda layer: layer.register_message_forward_hook(lambda *_: None),
    "backward hook inside": lambda layer: layer.lin_r.register_full_backward_hook(lambda *_: None),
    "spectral norm": lambda layer: T.utils.spectral_norm(layer.lin_l),
    "parametrization": lambda layer: T.utils.parametrizations.spectral_norm(layer.lin_l),
    "method": lambda layer: setattr(layer, "message", lambda x_j: -x_j),
    "tied": lambda layer: setattr(layer.lin_r, "weight", layer.lin_l.weight),
}


@pytest.mark.parametrize("name", ALTERATIONS)
def test_a_layer_that_may_compute_something_else_is_refused(name):
    layer = pyg.nn.SAGEConv(5, 4)
    ALTERATIONS[name](layer)
    with pytest.raises((TypeError, ValueError), match=r"no counterpart|tied or replaced"):
        nn.from_pyg(layer)


@each_of(IN_PYG, quick=["gatv2 shared", "transformer with wide edges", "gine", "chebyshev"])
def test_our_weights_copied_to_pyg_come_back_the_same(name):
    random = np.random.default_rng(0)
    shapes = nnx.to_flat_state(nnx.state(nn.from_pyg(LAYERS[name].make_pyg()), nnx.Param))
    values = {".".join(map(str, path)): random.normal(size=p.shape) for path, p in shapes}

    def value_of(name, shape):
        assert shape == values[name].shape
        return values[name]

    theirs = LAYERS[name].make_pyg()
    copy_to_pyg(theirs, value_of)
    back = jax.tree.leaves(nnx.state(nn.from_pyg(theirs), nnx.Param))
    assert_close(back, list(values.values()))

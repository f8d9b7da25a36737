"""The layers that the shared suites test. A new layer needs one row in `LAYERS`."""

from typing import NamedTuple

import flax.linen
import jax
import numpy as np
import pytest
from flax import nnx

from glocal_jax import nn
from glocal_jax.graphs import Edges
from glocal_jax.nn import linen
from tests.oracles import graph_from

WIDTH, EDGE_WIDTH = 5, 3
PYG_NAMES = {
    "aggregate": "aggr",
    "edge_features": "edge_dim",
    "epsilon": "eps",
    "gated": "beta",
    "self_loops": "add_self_loops",
    "use_bias": "bias",
}


class Listed(NamedTuple):
    name: str
    sizes: tuple  # the positional arguments after the input's width
    options: dict
    edges: str | None = None  # the field of the edges that it reads
    bipartite: bool = True

    @property
    def takes_mlp(self):
        return self.name.startswith("GIN")

    def make(self, in_features=WIDTH, **more):
        rngs = nnx.Rngs(0)
        first = nnx.Linear(WIDTH, 6, rngs=rngs) if self.takes_mlp else in_features
        return getattr(nn, self.name)(first, *self.sizes, **self.options, **more, rngs=rngs)

    def make_linen(self):
        sizes = (flax.linen.Dense(6),) if self.takes_mlp else self.sizes
        return getattr(linen, self.name)(*sizes, **self.options)

    def make_pyg(self, in_features=WIDTH):
        from tests.pyg import pyg, torch

        first = in_features
        if self.takes_mlp:
            first = torch.nn.Sequential(
                torch.nn.Linear(WIDTH, 7), torch.nn.ReLU(), torch.nn.Linear(7, 6)
            )
        options = {PYG_NAMES.get(name, name): value for name, value in self.options.items()}
        twin = getattr(pyg.nn, self.name.replace("Glocal", "GAT"))
        return twin(first, *self.sizes, **options)

    def on_arrays(self, layer, x, edges, graph):
        """Call a layer in the array form, with the edge data and the β that `graph` holds."""
        edge_data = [graph.edges[self.edges]] if self.edges else []
        beta = {"beta": graph.nodes["beta"]} if self.name == "GlocalConv" else {}
        return layer(x, edges, *edge_data, **beta)


EDGES, SLOPE, MEAN = {"edge_features": EDGE_WIDTH}, {"negative_slope": 0.1}, {"concat": False}
BARE, RESIDUAL = {"self_loops": False, "use_bias": False}, {"residual": True}
LAYERS = {
    "gat": Listed("GATConv", (6, 3), MEAN | RESIDUAL),
    "gat with edges": Listed("GATConv", (6, 3), EDGES | SLOPE, "features"),
    "glocal with edges": Listed("GlocalConv", (6, 3), EDGES | BARE, "features"),
    "gatv2": Listed("GATv2Conv", (6, 3), {}),
    "gatv2 with edges": Listed("GATv2Conv", (6, 3), EDGES | SLOPE | RESIDUAL, "features"),
    "gatv2 shared": Listed("GATv2Conv", (6, 3), {"share_weights": True} | BARE | MEAN),
    "transformer": Listed("TransformerConv", (6, 3), {}),
    "transformer with edges": Listed(
        "TransformerConv", (6, 3), EDGES | MEAN | {"gated": True}, "features"
    ),
    "transformer with wide edges": Listed(
        "TransformerConv", (2, 3), EDGES | {"root_weight": False, "use_bias": False}, "features"
    ),
    "sage": Listed("SAGEConv", (4,), {}),
    "sage sum": Listed("SAGEConv", (6,), {"aggregate": "sum", "root_weight": False}),
    "sage max": Listed("SAGEConv", (4,), {"aggregate": "max", "project": True, "normalize": True}),
    "gin": Listed("GINConv", (), {"eps": 0.3}),
    "gine": Listed("GINEConv", (), EDGES | {"train_eps": True}, "features"),
    "interaction": Listed("InteractionNetwork", (6, 8), {}),
    "interaction with edges": Listed(
        "InteractionNetwork", (6, 8), EDGES | {"aggregate": "mean"}, "features"
    ),
    "gcn": Listed("GCNConv", (6,), {}, "weight", bipartite=False),
    "gcn unnormalised": Listed("GCNConv", (6,), {"normalize": False}, "weight", bipartite=False),
    "chebyshev": Listed("ChebConv", (6, 4), {}, "weight", bipartite=False),
    "graph norm": Listed("GraphNorm", (), {"epsilon": 0.01}, bipartite=False),
}
IN_PYG = [name for name in LAYERS if not name.startswith("interaction")]
# The first row of each class, for checks that its options cannot affect.
ONE_OF_EACH = list({listed.name: name for name, listed in reversed(LAYERS.items())}.values())


def each_of(names, quick):
    """Parametrise a test by layers. Only those in `quick` are outside the slow suite."""
    marks = {name: () if name in quick else pytest.mark.slow for name in names}
    return pytest.mark.parametrize("name", [pytest.param(n, marks=m) for n, m in marks.items()])


def sample_graph(n=21, n_edge=90, seed=0):
    """Directed, with some loops, an isolated node and no repeated edge."""
    random = np.random.default_rng(seed)
    ends = np.divmod(random.choice((n - 1) ** 2, n_edge, replace=False), n - 1)
    edges = {
        "weight": random.uniform(0.5, 2, n_edge).astype(np.float32),
        "features": random.normal(size=(n_edge, EDGE_WIDTH)).astype(np.float32),
    }
    return graph_from(n, *ends, WIDTH, seed)._replace(edges=edges)


def on_graph_s_arrays(listed, layer):
    """Give a jitted function from a graph to the result of the array form."""
    return jax.jit(lambda g: listed.on_arrays(layer, g.nodes["features"], Edges.of(g), g))

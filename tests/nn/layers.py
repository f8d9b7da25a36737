"""The layers that the shared suites test. List a new one here."""

from typing import NamedTuple

import numpy as np
from flax import nnx

from glocal_jax import nn
from tests.oracles import graph_from

WIDTH, EDGE_WIDTH = 5, 3


class Listed(NamedTuple):
    name: str
    sizes: tuple
    options: dict
    pyg: dict  # the same options by PyG's names
    edges: str | None = None  # the field that it reads

    def make(self, **more):
        return getattr(nn, self.name)(WIDTH, *self.sizes, **self.options, **more, rngs=nnx.Rngs(0))

    @property
    def twin(self):
        return "GATConv" if self.name == "GlocalConv" else self.name


EDGES, PYG_EDGES = {"edge_features": EDGE_WIDTH}, {"edge_dim": EDGE_WIDTH}
SLOPE, MEAN, SHARED = {"negative_slope": 0.1}, {"concat": False}, {"share_weights": True}
BARE, PYG_BARE = {"self_loops": False, "use_bias": False}, {"add_self_loops": False, "bias": False}
LAYERS = {
    "gat": Listed("GATConv", (6, 3), MEAN, MEAN),
    "gat with edges": Listed("GATConv", (6, 3), EDGES | SLOPE, PYG_EDGES | SLOPE, "features"),
    "glocal with edges": Listed(
        "GlocalConv", (6, 3), EDGES | BARE, PYG_EDGES | PYG_BARE, "features"
    ),
    "gatv2": Listed("GATv2Conv", (6, 3), {}, {}),
    "gatv2 with edges": Listed("GATv2Conv", (6, 3), EDGES | SLOPE, PYG_EDGES | SLOPE, "features"),
    "gatv2 shared": Listed("GATv2Conv", (6, 3), SHARED | BARE | MEAN, SHARED | PYG_BARE | MEAN),
    "gcn": Listed("GCNConv", (6,), {}, {}, "weight"),
    "chebyshev": Listed("ChebConv", (6, 4), {}, {}, "weight"),
    "graph norm": Listed("GraphNorm", (), {"epsilon": 0.01}, {"eps": 0.01}),
}


def sample_graph(n=21, n_edge=90, seed=0):
    """Directed, with some loops, an isolated node and no repeated edge."""
    random = np.random.default_rng(seed)
    ends = np.divmod(random.choice((n - 1) ** 2, n_edge, replace=False), n - 1)
    edges = {
        "weight": random.uniform(0.5, 2, n_edge).astype(np.float32),
        "features": random.normal(size=(n_edge, EDGE_WIDTH)).astype(np.float32),
    }
    return graph_from(n, *ends, WIDTH, seed)._replace(edges=edges)

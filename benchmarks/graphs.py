"""The graph layers and whole epochs beside PyG and jraph, on any device."""

import functools
from dataclasses import replace

from benchmarks import running
from benchmarks.workloads import Maker, on_words, seeded, with_sparse_graph
from glocal_jax.bench.workloads.cases import CALLS, PASSES, Case
from glocal_jax.bench.workloads.graphs import stand_ins
from glocal_jax.bench.workloads.interaction.workload import MESSAGES, mesh_graph

_MAIN = Case(measures=CALLS)
_SWEPT = Case(measures=("forward", "step"))
_GRADIENT = Case(measures=("forward", "gradient"))
_ONE_LAYER = Case(inputs=128, depth=1, measures=("gradient",))
_EPOCH = ("forward", *PASSES)  # the forward pass checks that the networks are equal

# Slow cases leave out the forms of PyG that have not been its fastest there.
_BEST_PEERS = ("pyg-edge-index", "pyg-sparse", "pyg-graphed", "pyg-eager-graphed")
_ALL_PEERS = ("pyg", "pyg-compiled", "pyg-torch-sparse", *_BEST_PEERS)
_LOADERS = ("pyg", "pyg-sparse")

ONE_LAYER = {
    "one SAGE layer": "sage",
    "one GIN layer": "gin",
    "one Transformer layer": "transformer",
    "one GATv2 layer": "gatv2",
    "one GAT layer": "gat",
    "one GCN layer": "gcn",
}
_INTERACTION = replace(MESSAGES, measures=("gradient",))
INTERACTION = {
    "messages alone": _INTERACTION,
    "a block that updates its edges": replace(_INTERACTION, edge_features=128),
}
_INTERACTION_SYSTEMS = ("auto", "jraph", "dense", "pyg", "pyg-compiled", "pyg-graphed")


def _one_layer(layer: str) -> Maker:
    case = replace(_ONE_LAYER, layer=layer)
    return on_words(case, with_sparse_graph(case, ("auto", "grouped", "dense", *_ALL_PEERS)))


RECORDED = {
    "main": on_words(_MAIN, ("auto", "grouped", "flat", "segment", "jraph", "dense", *_ALL_PEERS)),
    "160 graphs": on_words(replace(_SWEPT, batch_size=160), ("auto", "dense", *_BEST_PEERS)),
    **{name: _one_layer(layer) for name, layer in ONE_LAYER.items()},
    **{name: seeded(case, mesh_graph, _INTERACTION_SYSTEMS) for name, case in INTERACTION.items()},
    "small graphs": seeded(
        replace(stand_ins.SMALL, measures=_EPOCH),
        stand_ins.small_graphs,
        ("auto", "host-fed", "jraph", "pyg-compiled", *_LOADERS),
    ),
    "word graphs": on_words(Case(measures=_EPOCH), ("auto", *_LOADERS)),
}
CASES = RECORDED | {
    "4 graphs": on_words(replace(_SWEPT, batch_size=4)),
    "degree 2": seeded(_SWEPT, functools.partial(stand_ins.zipf_graphs, 16, 2)),
    "degree 32": seeded(_SWEPT, functools.partial(stand_ins.zipf_graphs, 16, 32)),
    "1 head": on_words(replace(_SWEPT, heads=1, width=128)),
    "16 heads": on_words(replace(_SWEPT, heads=16, width=8)),
    "GATv2": on_words(replace(_GRADIENT, layer="gatv2")),
    "edge features": on_words(replace(_GRADIENT, layer="gat", edge_features=8)),
    "large graph": seeded(stand_ins.LARGE, stand_ins.large_graph),
}

if __name__ == "__main__":
    running.main("graphs", __doc__, CASES, usual=list(RECORDED))

"""An epoch of neighbour sampling beside PyG's `NeighborLoader`, which needs pyg-lib."""

import functools

from benchmarks import running
from benchmarks.workloads import seeded
from glocal_jax.bench.workloads.sampling.examples import SAMPLED_NODES, graph_to_sample
from glocal_jax.bench.workloads.sampling.workload import SAMPLED

_PEERS = ("pyg", "pyg-bipartite", "pyg-sparse", "pyg-workers")
_TENFOLD = functools.partial(graph_to_sample, 10 * SAMPLED_NODES)
CASES = {
    "sampled": seeded(SAMPLED, graph_to_sample, ("auto", "host-fed", *_PEERS)),
    "ten times the nodes": seeded(SAMPLED, _TENFOLD, ("auto",)),
}

if __name__ == "__main__":
    running.main("sampling", __doc__, CASES)

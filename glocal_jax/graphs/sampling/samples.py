"""A batch of seeds with its sampled neighbourhood, and how one is built under `jit`."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree, UInt32

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.rows import computed_once, device_rows
from glocal_jax.graphs.sampling.csr import CSR
from glocal_jax.graphs.sampling.hop_shapes import Hop
from glocal_jax.graphs.sampling.hops import Rows, expand


class Sample(NamedTuple):
    """What a `Sampler` gives for one batch of seeds. It is a pytree, of the same shapes each time.

    Each block's receivers are the first of its senders, and are the next block's senders. The
    last block's receivers are the seeds. A node may have several rows, and some rows are padding,
    which sends nothing to a real one.

    Args:
        nodes: the graph's `nodes`, gathered at `ids`.
        edges: for each block, the graph's `edges`, with a row for each of the block's edges. An
            absent edge has zeros.
        blocks: the `Edges` of each layer, the input layer's first.
        ids: each row's node in the graph, [row]. The first `batch_size` are the seeds.
        mask: which of the seeds are real, [batch_size]. Only an epoch's end has others.

    Example:
        >>> import numpy as np
        >>> from scipy.sparse import csr_array
        >>> from glocal_jax import graphs
        >>> graph = graphs.from_scipy(csr_array(np.ones((6, 6))), np.eye(6))
        >>> sample = next(iter(graphs.Sampler(graph, (2,), seeds=[4, 5], batch_size=3)))
        >>> sample.mask.tolist()
        [True, True, False]
        >>> sample.ids[:3][sample.mask].tolist()
        [4, 5]
    """

    nodes: PyTree[Array]
    edges: tuple[PyTree[Array], ...]
    blocks: tuple[Edges, ...]
    ids: Int[Array, " row"]
    mask: Bool[Array, " seed"]


class SampledGraph(NamedTuple):
    """The arrays that samples are drawn from."""

    csr: CSR
    nodes: PyTree[Array]
    edges: PyTree[Array]


class SeedBatch(NamedTuple):
    """All that differs from one sample to the next. Leading axes hold several."""

    ids: Int[np.ndarray, "*batch seed"]
    mask: Bool[np.ndarray, "*batch seed"]
    keys: UInt32[np.ndarray, "*batch hop 2"]


def draw_sample(csr: CSR, seeds: SeedBatch, hops: tuple[Hop, ...]) -> Sample:
    """Give a sample without features. Its `edges` are the edges' ids, if the CSR has them."""
    seed_rows = Rows(jnp.asarray(seeds.ids), jnp.asarray(seeds.mask))
    rows = seed_rows
    blocks: list[Edges] = []
    edge_ids: list[Array | None] = []
    for hop, key in zip(hops, jnp.asarray(seeds.keys), strict=True):
        rows, block, places = expand(csr, rows, key, hop, n_seed=len(seeds.ids))
        ids = None if csr.edge_ids is None else device_rows(csr.edge_ids, places, fill=csr.n_edge)
        blocks.insert(0, block)
        edge_ids.insert(0, ids)
    return Sample(None, tuple(edge_ids), tuple(blocks), computed_once(rows.ids), seed_rows.mask)


@dataclasses.dataclass(frozen=True)
class SampleBuilder:
    """Draws a sample and gathers its features, as a function that `jit` can compare."""

    hops: tuple[Hop, ...]

    def __call__(self, graph: SampledGraph, seeds: SeedBatch) -> Sample:
        with jax.named_scope("sample_neighbours"):
            sample = draw_sample(graph.csr, seeds, self.hops)

        def node_rows(array: Array) -> Array:
            return jnp.take(array, sample.ids, axis=0, mode="clip")

        def edge_rows(ids: Array) -> PyTree[Array]:
            return jax.tree.map(lambda array: device_rows(array, ids), graph.edges)

        with jax.named_scope("gather_features"):
            nodes = jax.tree.map(node_rows, graph.nodes)
            edges = tuple(edge_rows(ids) for ids in sample.edges)
        return sample._replace(nodes=nodes, edges=edges)

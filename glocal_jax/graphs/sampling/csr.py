"""One large graph, checked, with its edges grouped by receiver."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Int, PyTree
from jraph import GraphsTuple

from glocal_jax.graphs.data.examples import is_graph
from glocal_jax.graphs.dtypes import as_numbers, device_type, first_overflow
from glocal_jax.graphs.fields import check_edges, checked_counts, edge_ends


class CSR(NamedTuple):
    """Node `i` receives from `senders[offsets[i] : offsets[i + 1]]`.

    The arrays are NumPy's on the host, and JAX's on a device.
    """

    offsets: Int[np.ndarray, " node+1"]
    senders: Int[np.ndarray, " edge"]
    edge_ids: Int[np.ndarray, " edge"] | None  # each edge's place in the graph, if it is needed

    @property
    def n_node(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_edge(self) -> int:
        return len(self.senders)


def by_receiver(graph: GraphsTuple, *, keep_edge_ids: bool) -> CSR:
    """Check a single graph and group its edges. Repeated edges stay, in their order."""
    import scipy.sparse

    if not is_graph(graph):
        raise TypeError(
            f"expected one GraphsTuple, not {type(graph).__name__}; "
            "take dataset[0] of a Dataset, or convert PyG's Data with graphs.from_pyg"
        )
    node_counts, edge_counts = checked_counts(graph, "the graph")
    if len(node_counts) > 1:
        raise ValueError(
            f"expected one graph, not a batch of {len(node_counts)} graphs (padding counts as "
            "one); many small graphs go to graphs.Batcher"
        )
    n_node, n_edge = node_counts[0], edge_counts[0]
    check_edges(graph, n_node)
    senders, receivers = (np.asarray(ends, np.int32) for ends in edge_ends(graph))

    # A matrix with a column for each edge: SciPy converts it by a counting sort, in linear time.
    entries = (receivers, np.arange(n_edge, dtype=np.int32))
    incidence = scipy.sparse.csr_array((np.ones(n_edge, bool), entries), shape=(n_node, n_edge))
    offsets = incidence.indptr.astype(np.int32, copy=False)
    edge_ids = incidence.indices.astype(np.int32, copy=False)
    return CSR(offsets, senders[edge_ids], edge_ids if keep_edge_ids else None)


def checked_features(name: str, features: PyTree[ArrayLike], n_row: int) -> PyTree[np.ndarray]:
    """Give features that have `n_row` rows of numbers, as arrays. Nothing is copied."""

    def check(path: jax.tree_util.KeyPath, leaf: ArrayLike) -> np.ndarray | jax.Array:
        place = f"{name}{jax.tree_util.keystr(path)}"
        array = leaf if isinstance(leaf, jax.Array) else as_numbers(leaf, place)
        if array.shape[:1] != (n_row,):
            raise ValueError(f"{place} needs {n_row} rows, but has shape {array.shape}")
        if isinstance(array, np.ndarray) and first_overflow(array) is not None:
            raise ValueError(f"{place} overflows {device_type(array.dtype)}")
        return array

    return jax.tree.map_with_path(check, features)

"""Who sends to whom: what the array form of every graph layer takes."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import TypeAlias, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int
from jraph import GraphsTuple

from glocal_jax.graphs.fields import edge_ends, is_traced

Indices: TypeAlias = ArrayLike | Sequence[int]
_Leaves: TypeAlias = tuple[Array, Array, Array | None]

_LARGEST_INDEX = 2**31 - 1


def _as_indices(name: str, given: Indices) -> Int[Array, " edge"]:
    """Give indices in 32 bits. A number that does not fit stays out of range."""
    # JAX would wrap NumPy's int64 round to some other node, so those are narrowed on the host.
    library = jnp if isinstance(given, jax.Array) or is_traced(given) else np
    indices = library.asarray(given)
    if indices.ndim != 1:
        raise ValueError(f"{name} must be a vector, not of shape {indices.shape}")
    if indices.shape != (0,) and indices.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {indices.dtype}")
    if indices.dtype.itemsize > 4:
        fits = (indices >= 0) & (indices <= _LARGEST_INDEX)
        indices = library.where(fits, indices, _LARGEST_INDEX)
    return jnp.asarray(indices.astype(np.int32))


def _as_count(name: str, given: int) -> int:
    if jax.export.is_symbolic_dim(given):
        return cast(int, given)
    try:
        count = operator.index(given)
    except TypeError:
        raise ValueError(
            f"{name} must be an integer that is known under jit, such as x.shape[0], not {given!r}"
        ) from None
    if not 0 <= count < _LARGEST_INDEX:
        raise ValueError(f"{name} must be at least 0 and below 2**31 - 1, not {count}")
    return count


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Edges:
    """Directed edges from `n_sender` nodes to `n_receiver` nodes, in any order.

    It is a pytree whose two counts are static; under `jax.export` they may be symbolic. An edge
    with an end out of range, such as -1, is absent. That is how edges are padded or dropped
    without a change of shape.

    Args:
        senders: each edge's source, [edge].
        receivers: each edge's target, [edge].
        n_sender: the number of nodes that may send.
        n_receiver: the number of nodes that may receive; by default `n_sender`.
        n_node: if the nodes are a batch of graphs, each graph's size, [graph]. Only layers that
            work graph by graph, such as `GraphNorm`, read it.

    Example:
        >>> from glocal_jax.graphs import Edges
        >>> edges = Edges(senders=[0, 1, -1], receivers=[0, 0, 1], n_sender=3, n_receiver=2)
        >>> edges.in_degrees()
        Array([2, 0], dtype=int32)
    """

    senders: Int[Array, " edge"]
    receivers: Int[Array, " edge"]
    n_sender: int
    n_receiver: int
    n_node: Int[Array, " graph"] | None

    def __init__(
        self,
        senders: Indices,
        receivers: Indices,
        n_sender: int,
        n_receiver: int | None = None,
        *,
        n_node: Indices | None = None,
    ) -> None:
        senders = _as_indices("senders", senders)
        receivers = _as_indices("receivers", receivers)
        if senders.shape != receivers.shape:
            raise ValueError(
                "senders and receivers must be vectors of one length, "
                f"not of shapes {senders.shape} and {receivers.shape}"
            )
        n_sender = _as_count("n_sender", n_sender)
        n_receiver = n_sender if n_receiver is None else _as_count("n_receiver", n_receiver)
        n_node = None if n_node is None else _as_indices("n_node", n_node)
        self._fill(senders, receivers, n_sender, n_receiver, n_node)

    def _fill(self, *values: Array | int | None) -> None:
        for field, value in zip(dataclasses.fields(self), values, strict=True):
            object.__setattr__(self, field.name, value)

    @classmethod
    def of(cls, graph: GraphsTuple) -> "Edges":
        """Give the edges of a graph, or of a batch of graphs.

        Args:
            graph: its nodes' arrays give the count or, if it has none, `graph.n_node` does.
        """
        node_arrays = jax.tree.leaves(graph.nodes)
        if node_arrays:
            count = np.shape(node_arrays[0])[0]
        elif is_traced(graph.n_node):
            raise ValueError(
                "under jit, a graph with no node arrays does not show how many nodes it has; "
                "use Edges(graph.senders, graph.receivers, n_sender)"
            )
        else:
            count = int(np.sum(graph.n_node))
        senders, receivers = edge_ends(graph)
        return cls(senders, receivers, count, n_node=graph.n_node)

    @property
    def n_edge(self) -> int:
        """The number of edges, absent ones included."""
        return self.senders.shape[0]

    @property
    def n_loop(self) -> int:
        """The number of nodes that can have a self loop: the smaller of the two counts."""
        return jax.core.min_dim(self.n_sender, self.n_receiver)

    def present(self) -> Bool[Array, " edge"]:
        """Say which edges have both ends in range."""
        has_sender = (self.senders >= 0) & (self.senders < self.n_sender)
        has_receiver = (self.receivers >= 0) & (self.receivers < self.n_receiver)
        return has_sender & has_receiver

    def in_degrees(self) -> Int[Array, " receiver"]:
        """Count each receiver's edges."""
        return jax.ops.segment_sum(
            self.present().astype(jnp.int32), self.receivers, self.n_receiver
        )

    def reversed(self) -> "Edges":
        """Turn each edge round."""
        return Edges(
            self.receivers, self.senders, self.n_receiver, self.n_sender, n_node=self.n_node
        )

    def without_self_loops(self) -> "Edges":
        """Make each edge from node i to node i absent."""
        senders = jnp.where(self.senders == self.receivers, -1, self.senders)
        return Edges(senders, self.receivers, self.n_sender, self.n_receiver, n_node=self.n_node)

    def with_self_loops(self) -> "Edges":
        """Make the given self loops absent, and append one for each of the first `n_loop` nodes."""
        others = self.without_self_loops()
        loops = jnp.arange(self.n_loop, dtype=jnp.int32)
        senders = jnp.concatenate([others.senders, loops])
        receivers = jnp.concatenate([others.receivers, loops])
        return Edges(senders, receivers, self.n_sender, self.n_receiver, n_node=self.n_node)

    def incidence(self) -> "Edges":
        """Make each edge its own sender, so that a primitive takes one row for each edge."""
        indices = jnp.where(self.present(), jnp.arange(self.n_edge, dtype=jnp.int32), -1)
        return Edges(indices, self.receivers, self.n_edge, self.n_receiver)

    def tree_flatten(self) -> tuple[_Leaves, tuple[int, int]]:
        return (self.senders, self.receivers, self.n_node), (self.n_sender, self.n_receiver)

    @classmethod
    def tree_unflatten(cls, counts: tuple[int, int], leaves: _Leaves) -> "Edges":
        senders, receivers, n_node = leaves
        edges = object.__new__(cls)  # JAX also puts placeholders in a pytree, so nothing is checked
        edges._fill(senders, receivers, *counts, n_node)
        return edges

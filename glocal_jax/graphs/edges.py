"""Who sends to whom: what the array form of every graph layer takes."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int
from jraph import GraphsTuple

from glocal_jax.graphs.fields import device_ends, narrow_indices


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Edges:
    """Directed edges from `n_sender` nodes to `n_receiver` nodes, in any order.

    It is a pytree whose two counts are static. An edge with an end out of range is absent, which
    is how edges are padded or dropped without a change of shape.

    Args:
        senders: each edge's source, [edge].
        receivers: each edge's target, [edge].
        n_sender: the number of nodes that may send.
        n_receiver: the number of nodes that may receive; by default `n_sender`.

    Example:
        >>> from glocal_jax.graphs import Edges
        >>> edges = Edges(senders=[0, 1, 2], receivers=[0, 0, 1], n_sender=3, n_receiver=2)
        >>> edges.receivers
        Array([0, 0, 1], dtype=int32)
    """

    senders: Int[Array, " edge"]
    receivers: Int[Array, " edge"]
    n_sender: int
    n_receiver: int

    def __init__(
        self, senders: Any, receivers: Any, n_sender: int, n_receiver: int | None = None
    ) -> None:
        n_receiver = n_sender if n_receiver is None else n_receiver
        self._fill(narrow_indices(senders), narrow_indices(receivers), n_sender, n_receiver)

    def _fill(self, *values: Any) -> None:
        for field, value in zip(dataclasses.fields(self), values, strict=True):
            object.__setattr__(self, field.name, value)

    @classmethod
    def of(cls, graph: GraphsTuple) -> "Edges":
        """Give the edges of a graph, or of a batch of graphs."""
        rows = jax.tree.leaves(graph.nodes)
        n_node = rows[0].shape[0] if rows else int(np.sum(graph.n_node))
        return cls(*device_ends(graph), n_node)

    def tree_flatten(self) -> tuple[tuple[Array, Array], tuple[int, int]]:
        return (self.senders, self.receivers), (self.n_sender, self.n_receiver)

    @classmethod
    def tree_unflatten(cls, counts: tuple[int, int], ends: tuple[Array, Array]) -> "Edges":
        edges = object.__new__(cls)  # JAX also puts placeholders in a pytree, so nothing is checked
        edges._fill(*ends, *counts)
        return edges

"""Who sends to whom: what the array form of every graph layer takes."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int
from jraph import GraphsTuple

from glocal_jax.graphs.fields import edge_ends, is_traced
from glocal_jax.graphs.sharding import on_any_mesh

Indices: TypeAlias = ArrayLike | Sequence[int]

_LARGEST_INDEX = 2**31 - 1
SPARE_ENTRIES = 32  # at the end of a `Grouping`, so that kernels may read ahead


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


class Grouping(NamedTuple):
    """The present edges, grouped by one end and otherwise in order: compressed sparse rows.

    Node i has `entries[starts[i]:starts[i + 1]]`. An entry is the node at the edge's other end,
    and the edge's index. Zeros follow the last entry.
    """

    starts: Int[Array, " node+1"]
    entries: Int[Array, "entry 2"]


class _Groupings(NamedTuple):
    """By one end: the grouping of some edges, and of what layers make of their self loops."""

    as_given: Grouping | None = None
    without_self_loops: Grouping | None = None
    with_self_loops: Grouping | None = None


def _group(library: Any, others: Array, owners: Array, n_owner: int, kept: Array) -> Grouping:
    """Group the edges that are `kept` by their `owners`, in NumPy or in `jax.numpy`."""
    owners = library.where(kept, owners, n_owner)
    order = library.argsort(owners, stable=True).astype(np.int32)
    starts = library.searchsorted(owners[order], library.arange(n_owner + 1, dtype=np.int32))
    entries = library.where(kept[order, None], library.stack([others[order], order], axis=1), 0)
    entries = library.pad(entries, ((0, SPARE_ENTRIES), (0, 0)))
    return Grouping(jnp.asarray(starts.astype(np.int32)), jnp.asarray(entries))


def _groupings(others: Array, owners: Array, n_other: int, n_owner: int) -> _Groupings:
    library: Any = jnp if is_traced((others, owners)) else np  # NumPy compiles nothing
    others, owners = library.asarray(others), library.asarray(owners)
    present = (others >= 0) & (others < n_other) & (owners >= 0) & (owners < n_owner)
    loopless = present & (others != owners)
    loops = library.arange(jax.core.min_dim(n_other, n_owner), dtype=np.int32)
    all_others, all_owners = (library.concatenate([ends, loops]) for ends in (others, owners))
    all_kept = library.concatenate([loopless, library.ones_like(loops, bool)])
    return _Groupings(
        _group(library, others, owners, n_owner, present),
        _group(library, others, owners, n_owner, loopless),
        _group(library, all_others, all_owners, n_owner, all_kept),
    )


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
        is_block: whether the receivers are the first `n_receiver` of the senders, as in a block
            that a `Sampler` gives. Layers then know that sender i and receiver i are one node.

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
    is_block: bool
    # `dataclasses.replace` does not copy these two, so changed edges never keep an old grouping.
    _incoming: _Groupings = dataclasses.field(init=False, repr=False)
    _outgoing: _Groupings = dataclasses.field(init=False, repr=False)

    def __init__(
        self,
        senders: Indices,
        receivers: Indices,
        n_sender: int,
        n_receiver: int | None = None,
        *,
        n_node: Indices | None = None,
        is_block: bool = False,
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
        self._fill(senders=senders, receivers=receivers, n_node=n_node)
        self._fill(n_sender=n_sender, n_receiver=n_receiver, is_block=bool(is_block))
        self._fill(_incoming=_Groupings(), _outgoing=_Groupings())

    def _fill(self, **fields: object) -> "Edges":
        """Set fields of an object that nobody else has seen yet."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)
        return self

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

    @property
    def by_receiver(self) -> Grouping | None:
        """The grouping by receiver that `grouped` made, or None. Only kernels read it."""
        return self._incoming.as_given

    @property
    def by_sender(self) -> Grouping | None:
        """The grouping by sender that `grouped` made, or None. Only kernels read it."""
        return self._outgoing.as_given

    @on_any_mesh
    def grouped(self) -> "Edges":
        """Give the same edges, carrying their grouping by receiver and by sender.

        The `native` and `cuda` back ends otherwise group the edges in every step. So for a graph
        that does not change, call this once outside `jit`, and pass the result to the step. Results
        are the same with and without it.

        The grouping takes about 50 bytes for each node and each edge. It passes on to `reversed`,
        `with_self_loops` and `without_self_loops`. Edges that are made in any other way have none.

        Example:
            >>> import jax.numpy as jnp
            >>> from glocal_jax.graphs import Edges
            >>> from glocal_jax.nn.functional import aggregate
            >>> edges = Edges(senders=[0, 1], receivers=[1, 1], n_sender=2).grouped()
            >>> aggregate(edges, jnp.array([1.0, 2.0]))
            Array([0., 3.], dtype=float32)
        """
        return dataclasses.replace(self)._fill(
            _incoming=_groupings(self.senders, self.receivers, self.n_sender, self.n_receiver),
            _outgoing=_groupings(self.receivers, self.senders, self.n_receiver, self.n_sender),
        )

    def with_grouping(
        self, by_receiver: Grouping, by_sender: Grouping, *, self_loops: bool = False
    ) -> "Edges":
        """Attach a grouping that a back end made: of these edges, or of `with_self_loops()`."""
        name = "with_self_loops" if self_loops else "as_given"
        return dataclasses.replace(self)._fill(
            _incoming=self._incoming._replace(**{name: by_receiver}),
            _outgoing=self._outgoing._replace(**{name: by_sender}),
        )

    @on_any_mesh
    def present(self) -> Bool[Array, " edge"]:
        """Say which edges have both ends in range."""
        has_sender = (self.senders >= 0) & (self.senders < self.n_sender)
        has_receiver = (self.receivers >= 0) & (self.receivers < self.n_receiver)
        return has_sender & has_receiver

    @on_any_mesh
    def in_degrees(self) -> Int[Array, " receiver"]:
        """Count each receiver's edges."""
        return jax.ops.segment_sum(
            self.present().astype(jnp.int32), self.receivers, self.n_receiver
        )

    def reversed(self) -> "Edges":
        """Turn each edge round."""
        turned = Edges(
            self.receivers, self.senders, self.n_receiver, self.n_sender, n_node=self.n_node
        )
        return turned._fill(
            is_block=self.is_block, _incoming=self._outgoing, _outgoing=self._incoming
        )

    @on_any_mesh
    def without_self_loops(self) -> "Edges":
        """Make each edge from node i to node i absent."""
        senders = jnp.where(self.senders == self.receivers, -1, self.senders)
        return dataclasses.replace(self, senders=senders)._fill(
            _incoming=self._incoming._replace(as_given=self._incoming.without_self_loops),
            _outgoing=self._outgoing._replace(as_given=self._outgoing.without_self_loops),
        )

    @on_any_mesh
    def with_self_loops(self) -> "Edges":
        """Make the given self loops absent, and append one for each of the first `n_loop` nodes."""
        others = self.without_self_loops()
        loops = jnp.arange(self.n_loop, dtype=jnp.int32)
        senders = jnp.concatenate([others.senders, loops])
        receivers = jnp.concatenate([others.receivers, loops])
        return dataclasses.replace(self, senders=senders, receivers=receivers)._fill(
            _incoming=_Groupings(self._incoming.with_self_loops),
            _outgoing=_Groupings(self._outgoing.with_self_loops),
        )

    @on_any_mesh
    def incidence(self) -> "Edges":
        """Make each edge its own sender, so that a primitive takes one row for each edge."""
        indices = jnp.where(self.present(), jnp.arange(self.n_edge, dtype=jnp.int32), -1)
        edges = Edges(indices, self.receivers, self.n_edge, self.n_receiver)
        if self.by_receiver is None:
            return edges
        starts, entries = self.by_receiver
        entries = jnp.broadcast_to(entries[:, 1:], entries.shape)
        return edges._fill(_incoming=_Groupings(Grouping(starts, entries)))

    def tree_flatten(self) -> tuple[tuple, tuple]:
        arrays = tuple(getattr(self, name) for name in _ARRAYS)
        return arrays, tuple(getattr(self, name) for name in _STATIC)

    @classmethod
    def tree_unflatten(cls, static: tuple, arrays: tuple) -> "Edges":
        edges = object.__new__(cls)  # JAX also puts placeholders in a pytree, so nothing is checked
        return edges._fill(**dict(zip(_ARRAYS + _STATIC, (*arrays, *static), strict=True)))


_ARRAYS = "senders", "receivers", "n_node", "_incoming", "_outgoing"
_STATIC = "n_sender", "n_receiver", "is_block"

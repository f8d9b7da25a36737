"""Gathers, and segment sums that stay accurate at a node with very many edges.

A scatter adds its terms one by one, so in float32 a million of them are off by about 1%. Here a
hub's edges are dealt among spare rows, which are then added up. That also keeps a GPU's atomics
from queueing on one row.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.fields import owner_of

_EDGES_PER_ROW = 512  # about


def take_or_zero(rows: Array, index: Int[Array, "*shape"]) -> Array:
    """Gather rows. An index out of range gives zeros."""
    return rows.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def take_clipped(rows: Array, index: Int[Array, "*shape"]) -> Array:
    """Gather rows. An index out of range gives the nearest row."""
    return rows.at[index].get(mode="clip", wrap_negative_indices=False)


def zero_absent(edges: Edges, rows: Float[Array, "edge column"]) -> Float[Array, "edge column"]:
    """Clear the rows of absent edges, whatever they hold."""
    return jnp.where(edges.present()[:, None], rows, 0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Segments:
    """Edges grouped by one end. Absent edges point out of range, so padding piles up nowhere."""

    count: int = dataclasses.field(metadata={"static": True})  # of nodes
    ids: Int[Array, " edge"]  # each edge's node
    rows: Int[Array, " edge"]  # that node, or one of its spare rows, which follow the nodes'
    owners: Int[Array, " spare"]  # each spare row's node

    def sum(self, per_edge: Float[Array, "edge ..."]) -> Float[Array, "node ..."]:
        """Sum each node's edges."""
        n_spare = self.owners.shape[0]
        sums = jax.ops.segment_sum(per_edge, self.rows, self.count + n_spare)
        if n_spare == 0:
            return sums
        return sums.at[self.owners].add(sums[self.count :], mode="drop")[: self.count]

    def take(self, per_node: Float[Array, "node ..."]) -> Float[Array, "edge ..."]:
        """Give each edge its node's row, in a way whose gradient is `sum`."""
        return _take(self, per_node)

    def first(self, n_edge: int) -> "Segments":
        """Keep the first edges only."""
        return dataclasses.replace(self, ids=self.ids[:n_edge], rows=self.rows[:n_edge])


@jax.custom_jvp
def _take(segments: Segments, per_node: Array) -> Array:
    return take_or_zero(per_node, segments.ids)


@_take.defjvp
def _take_jvp(
    primals: tuple[Segments, Array], tangents: tuple[Segments, Array]
) -> tuple[Array, Array]:
    """Only the derivative goes through the spare rows, so the forward pass copies no table."""
    segments, per_node = primals
    _, tangent = tangents
    if segments.owners.shape[0] != 0:
        tangent = jnp.concatenate([tangent, take_or_zero(tangent, segments.owners)])
    return _take(segments, per_node), take_or_zero(tangent, segments.rows)


def segments_of(ids: Int[Array, " edge"], count: int) -> Segments:
    """Group edges by their nodes' `ids`, which are `count` for absent edges."""
    n_edge = ids.shape[0]
    n_spare = n_edge // _EDGES_PER_ROW
    symbolic = jax.export.is_symbolic_dim(n_spare)
    if symbolic:
        n_spare += 1  # so that no array may be empty
    elif n_spare < 2:
        return Segments(count, ids, ids, ids[:0])
    nowhere = count + n_spare

    spares_of_node = jax.ops.segment_sum(jnp.ones_like(ids), ids, count) // _EDGES_PER_ROW
    spare_ends = jnp.cumsum(spares_of_node, dtype=jnp.int32)
    n_choice, end = take_or_zero(jnp.stack([spares_of_node, spare_ends], axis=1), ids).T
    scrambled = jnp.arange(n_edge, dtype=jnp.uint32) * np.uint32(0x9E3779B1) >> 8
    choice = jax.lax.rem(scrambled.astype(jnp.int32), n_choice.clip(1))
    own_row = jnp.where(ids < count, ids, nowhere)
    rows = jnp.where(n_choice > 0, count + end - 1 - choice, own_row)

    if symbolic or jax.export.is_symbolic_dim(count):  # a binary search needs a known depth
        owners = jnp.cumsum(jax.ops.segment_sum(jnp.ones_like(spare_ends), spare_ends, n_spare))
    else:
        owners = owner_of(spare_ends, n_spare)
    return Segments(count, ids, rows, jnp.where(owners < count, owners, nowhere))


def by_receiver(edges: Edges) -> Segments:
    ids = jnp.where(edges.present(), edges.receivers, edges.n_receiver)
    return segments_of(ids, edges.n_receiver)


def by_sender(edges: Edges) -> Segments:
    return by_receiver(edges.reversed())

"""Segment sums that stay accurate at a node with very many edges.

A scatter adds its terms one by one, so in float32 a million of them are off by about 1%. Here a
hub's edges are dealt among spare rows, which are then added up. That also keeps a GPU's atomics
from queueing on one row.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from glocal_jax.graphs.fields import owner_of
from glocal_jax.ops.graph.operands import Edges

_PER_ROW = 512  # edges, about


def take(rows: Array, index: Int[Array, " edge"]) -> Array:
    """Give zeros for an index out of range."""
    return rows.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False)


class Ends(NamedTuple):
    """One end of each edge. Absent edges point out of range, so padding piles up nowhere."""

    n_node: int
    node: Int[Array, " edge"]
    row: Int[Array, " edge"]  # the node, or one of its spare rows, which follow the nodes'
    owner: Int[Array, " spare"]

    def sum(self, per_edge: Float[Array, "edge ..."]) -> Float[Array, "node ..."]:
        rows = jax.ops.segment_sum(per_edge, self.row, self.n_node + len(self.owner))
        if not len(self.owner):
            return rows
        return rows.at[self.owner].add(rows[self.n_node :], mode="drop")[: self.n_node]

    def take(self, per_node: Float[Array, "node ..."]) -> Float[Array, "edge ..."]:
        """Give each edge its node's row, in a way whose gradient is `sum`."""
        return take(self._with_spares(per_node), self.row)

    def take_any(self, per_node: Float[Array, "node ..."]) -> Float[Array, "edge ..."]:
        """Do the same with no mask, which is quicker: an absent edge gets some node's row."""
        anywhere = jnp.arange(len(self.row)) % self.n_node
        rows = jnp.where(self.node < self.n_node, self.row, anywhere)
        return self._with_spares(per_node).at[rows].get(mode="promise_in_bounds")

    def _with_spares(self, rows: Array) -> Array:
        return jnp.concatenate([rows, take(rows, self.owner)]) if len(self.owner) else rows


def ends_at(node: Int[Array, " edge"], n_node: int) -> Ends:
    """`node` is `n_node` for an absent edge."""
    n_spare = len(node) // _PER_ROW
    if n_spare < 2:
        return Ends(n_node, node, node, node[:0])
    shares = jax.ops.segment_sum(jnp.ones_like(node), node, n_node) // _PER_ROW
    upto = jnp.cumsum(shares, dtype=jnp.int32)
    count, end = take(jnp.stack([shares, upto], axis=1), node).T
    scrambled = jnp.arange(len(node), dtype=jnp.uint32) * np.uint32(0x9E3779B1) >> 8
    spare = n_node + end - 1 - jax.lax.rem(scrambled.astype(jnp.int32), count.clip(1))
    nowhere = n_node + n_spare
    row = jnp.where(count > 0, spare, jnp.where(node < n_node, node, nowhere))
    owner = owner_of(upto, n_spare)
    return Ends(n_node, node, row, jnp.where(owner < n_node, owner, nowhere))


def both_ends(edges: Edges, n_node: int) -> tuple[Ends, Ends]:
    """Give the senders and the receivers."""
    exist = edges.exist(n_node)
    senders, receivers = (jnp.where(exist, e, n_node) for e in (edges.senders, edges.receivers))
    return ends_at(senders, n_node), ends_at(receivers, n_node)

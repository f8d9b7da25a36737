"""Fixed-width neighbour tables, which turn sums over edges into gathers and dense sums."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.indexing import take_clipped


class NeighbourTable(NamedTuple):
    """Each receiver's edges, in consecutive rows. A hub takes many rows, and any receiver one.

    So the table's size follows from the numbers of nodes and edges alone, whatever the degrees.
    """

    owner: Int[Array, " row"]
    neighbour: Int[Array, "row cell"]  # the owner itself in an empty cell: no row is a hot spot
    edge: Int[Array, "row cell"]
    filled: Bool[Array, "row cell"]
    rows_left: Int[Array, " row"]  # of the same owner, this one included
    first_row: Int[Array, " receiver"]

    def combine(
        self, rows: Float[Array, "row ..."], join: Callable[[Array, Array], Array] = jnp.add
    ) -> Float[Array, "receiver ..."]:
        """Join each receiver's rows in a fixed binary tree, as deep as the largest hub needs."""
        rows_left = self.rows_left.reshape(-1, *(1,) * (rows.ndim - 1))

        def double(state: tuple[Array, Array]) -> tuple[Array, Array]:
            step, rows = state
            ahead = take_clipped(rows, jnp.arange(len(rows), dtype=jnp.int32) + step)
            return 2 * step, jnp.where(rows_left > step, join(rows, ahead), rows)

        most = self.rows_left.max()
        _, rows = jax.lax.while_loop(lambda state: state[0] < most, double, (jnp.int32(1), rows))
        return take_clipped(rows, self.first_row)

    def total(self, cells: Float[Array, "row cell head"]) -> Float[Array, "receiver head"]:
        """Sum each receiver's cells. Empty cells must hold zero."""
        return self.combine(cells.sum(axis=1))

    def weighted_sum(
        self, weights: Float[Array, "row cell head"], values: Float[Array, "sender head width"]
    ) -> Float[Array, "receiver head width"]:
        """Sum neighbours' values a cell at a time, so that no row x cell x width array exists."""

        def term(cell: int) -> Array:
            message = weights[:, cell, :, None] * take_clipped(values, self.neighbour[:, cell])
            return jnp.where(self.filled[:, cell, None, None], message, 0)

        first, *others = map(term, range(weights.shape[1]))
        return self.combine(sum(others, first))

    def dots(self, at_owner: Array, at_neighbour: Array) -> Float[Array, "row cell head"]:
        """Give each cell's dot product of its two ends' rows."""

        def one_cell(neighbour: Array) -> Array:
            products = take_clipped(at_owner, self.owner) * take_clipped(at_neighbour, neighbour)
            return products.sum(axis=-1)

        return jnp.moveaxis(jax.lax.map(one_cell, self.neighbour.T), 0, 1)

    def by_edge(
        self, cells: Float[Array, "row cell head"], edges: Edges
    ) -> Float[Array, "edge head"]:
        """Put the cells in the order of the edges. Absent edges get zeros."""
        n_edge, present = edges.n_edge, edges.present()
        of_cells = jnp.where(self.filled, self.edge, n_edge)
        of_absent = jnp.where(present, n_edge, jnp.arange(n_edge))  # these hold their places
        order = jnp.argsort(jnp.append(of_cells, of_absent))[:n_edge]
        rows = take_clipped(cells.reshape(-1, cells.shape[-1]), order)
        return jnp.where(present[:, None], rows, 0)


def _search(ascending: Array, queries: Array) -> Array:
    return jnp.searchsorted(ascending, queries, method="scan_unrolled").astype(jnp.int32)


def build_table(edges: Edges, n_loop: int = 0) -> NeighbourTable:
    """Lay edges out by receiver, on the device. XLA shares the work among layers.

    If the last `n_loop` edges are added loops, they fill cells that the table has anyway.
    """
    n_node = edges.n_receiver
    owners = jnp.where(edges.present(), edges.receivers, n_node)
    ids = jnp.arange(edges.n_edge, dtype=jnp.int32)
    owners, order = jax.lax.sort((owners, ids), num_keys=1, is_stable=True)
    starts = _search(owners, jnp.arange(n_node + 1, dtype=jnp.int32))
    degree = jnp.diff(starts)

    n_cell = 8 if edges.n_edge < 64 * n_node else 32
    rows_of_node = jnp.maximum((degree + n_cell - 1) // n_cell, 1)
    row_ends = jnp.cumsum(rows_of_node, dtype=jnp.int32)
    first_row = row_ends - rows_of_node
    rows = jnp.arange(n_node + (edges.n_edge - n_loop) // n_cell, dtype=jnp.int32)
    owner = jnp.minimum(_search(row_ends, rows + 1), n_node - 1)

    earlier_cells = (rows - take_clipped(first_row, owner)) * n_cell
    rank = earlier_cells[:, None] + jnp.arange(n_cell, dtype=jnp.int32)[None]
    filled = rank < take_clipped(degree, owner)[:, None]
    edge = take_clipped(order, take_clipped(starts, owner)[:, None] + rank)
    return NeighbourTable(
        owner=owner,
        neighbour=jnp.where(filled, take_clipped(edges.senders, edge), owner[:, None]),
        edge=edge,
        filled=filled,
        rows_left=take_clipped(row_ends, owner) - rows,
        first_row=first_row,
    )

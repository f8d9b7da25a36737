"""Fixed-width neighbour tables, which turn sums over edges into gathers and dense sums."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from glocal_jax.ops.graph.operands import Edges


class Table(NamedTuple):
    """Each node's incoming edges, in consecutive rows. A hub takes many rows, any node one.

    So the table's size follows from the numbers of nodes and edges alone, whatever the degrees.
    """

    owner: Int[Array, " row"]
    neighbour: Int[Array, "row cell"]  # the owner itself in an empty cell: no row is a hot spot
    edge: Int[Array, "row cell"]
    filled: Bool[Array, "row cell"]
    rows_left: Int[Array, " row"]  # of the same owner, this one included
    first_row: Int[Array, " node"]

    def combine(self, rows: Float[Array, "row ..."], join: Callable = jnp.add) -> Array:
        """Join each node's rows in a fixed binary tree, as deep as the largest hub needs."""
        rows_left = self.rows_left.reshape(-1, *(1,) * (rows.ndim - 1))

        def double(state: tuple[Array, Array]) -> tuple[Array, Array]:
            step, rows = state
            ahead = take(rows, jnp.arange(len(rows), dtype=jnp.int32) + step)
            return 2 * step, jnp.where(rows_left > step, join(rows, ahead), rows)

        most = self.rows_left.max()
        _, rows = jax.lax.while_loop(lambda state: state[0] < most, double, (jnp.int32(1), rows))
        return take(rows, self.first_row)

    def total(self, cells: Float[Array, "row cell ..."]) -> Float[Array, "node ..."]:
        """Sum one number for each cell. Empty cells must hold zero."""
        return self.combine(cells.sum(axis=1))

    def weighted_sum(self, weights: Float[Array, "row cell *head"], values: Array) -> Array:
        """Sum neighbours' values a cell at a time, so that no row x cell x width array exists."""
        terms = [
            weights[:, cell, ..., None] * take(values, self.neighbour[:, cell])
            for cell in range(weights.shape[1])
        ]
        return self.combine(sum(terms[1:], terms[0]))

    def products(self, at_owner: Array, at_neighbour: Array) -> Float[Array, "row cell *head"]:
        """Give each cell's dot product of its two ends' rows."""

        def one_cell(neighbour: Array) -> Array:
            return jnp.sum(take(at_owner, self.owner) * take(at_neighbour, neighbour), axis=-1)

        return jnp.moveaxis(jax.lax.map(one_cell, self.neighbour.T), 0, 1)


def take(rows: Array, index: Int[Array, "*shape"]) -> Array:
    return rows.at[index].get(mode="clip", wrap_negative_indices=False)


def _search(ascending: Array, queries: Array) -> Array:
    return jnp.searchsorted(ascending, queries, method="scan_unrolled").astype(jnp.int32)


def build_table(edges: Edges, n_node: int, own_loops: bool = False) -> Table:
    """Lay edges out by receiver, on the device. XLA shares the work among layers."""
    nodes = jnp.arange(n_node, dtype=jnp.int32)
    owners = jnp.where(edges.exist(n_node), edges.receivers, n_node)
    owners = jnp.append(owners, jnp.int32(n_node))  # so that no array is empty
    ids = jnp.arange(len(owners), dtype=jnp.int32)
    owners, order = jax.lax.sort((owners, ids), num_keys=1, is_stable=True)
    bounds = _search(owners, jnp.arange(n_node + 1, dtype=jnp.int32))
    degree = jnp.diff(bounds)

    n_cell = 8 if len(owners) < 64 * n_node else 32
    n_rows = jnp.maximum((degree + own_loops + n_cell - 1) // n_cell, 1)
    row_ends = jnp.cumsum(n_rows, dtype=jnp.int32)
    first_row = row_ends - n_rows
    rows = jnp.arange(n_node + len(owners) // n_cell, dtype=jnp.int32)
    owner = jnp.minimum(_search(row_ends, rows + 1), n_node - 1)

    # A node's own loop, if it has one, has rank -1.
    cells = jnp.arange(n_cell, dtype=jnp.int32)[None] - own_loops
    rank = ((rows - take(first_row, owner)) * n_cell)[:, None] + cells
    filled = rank < take(degree, owner)[:, None]
    edge = take(order, take(bounds, owner)[:, None] + rank)
    neighbour = take(jnp.append(edges.senders, nodes[0]), edge)
    return Table(
        owner=owner,
        neighbour=jnp.where(filled & (rank >= 0), neighbour, owner[:, None]),
        edge=jnp.where(rank < 0, ~owner[:, None], edge),
        filled=filled,
        rows_left=take(row_ends, owner) - rows,
        first_row=first_row,
    )

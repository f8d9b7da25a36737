"""Group edges by receiver and by sender on the GPU, with the radix sort of kernels/grouping.cu."""

import math

import jax.numpy as jnp

from glocal_jax.graphs.edges import SPARE_ENTRIES, Edges, Grouping
from glocal_jax.ops.backends.cuda.launching import WARP, Kernel, Sizes
from glocal_jax.ops.gradients import vary_alike

_WARPS, _MOST_BITS = 8, 10  # of a block, and of a digit
_THREADS = WARP * _WARPS


def groupings(edges: Edges) -> tuple[Grouping, Grouping]:
    """Give the edges' groupings by receiver and by sender: their own, or new ones."""
    if edges.by_receiver and edges.by_sender:
        return edges.by_receiver, edges.by_sender
    by_receiver, by_sender = _sort(edges)
    return edges.by_receiver or by_receiver, edges.by_sender or by_sender


def _sort(edges: Edges) -> tuple[Grouping, Grouping]:
    """Launch two kernels, and one more for each ten bits of the number of nodes.

    They depend on the edges alone, so XLA launches them once for all layers.
    """
    n_node, n_edge = max(edges.n_sender, edges.n_receiver, 1), edges.n_edge
    passes = math.ceil(n_node.bit_length() / _MOST_BITS)
    bits = math.ceil(n_node.bit_length() / passes)
    # Each tile reads the counts of all tiles. So many tiles make that eight reads for each edge.
    most_tiles = max(math.isqrt(8 * n_edge >> bits), 1)
    turns = max(math.ceil(n_edge / most_tiles / _THREADS), 1)
    tiles = max(math.ceil(n_edge / turns / _THREADS), 1)
    sizes = Sizes(edges.n_sender, edges.n_receiver, n_edge, turns=turns, bits=bits)
    ends = vary_alike([edges.senders, edges.receivers])
    table_type, item_type = ((passes, 2, tiles, 2**bits), jnp.int32), ((2, n_edge, 2), jnp.int32)

    [tables] = Kernel("grouping", "count_digits", _WARPS).launch(
        (tiles, 2), sizes._replace(sort_pass=passes - 1), ends, [table_type]
    )
    items = None
    for number in range(passes):
        settings = ("first", number == 0), ("last", number == passes - 1)
        tables, items = Kernel("grouping", "sort_by_digit", _WARPS, settings).launch(
            (tiles, 2),
            sizes._replace(sort_pass=number),
            [*ends, items, tables],
            [table_type, item_type],
            aliases={3: 0},
        )

    n_entry = n_edge + SPARE_ENTRIES
    shapes = (edges.n_receiver + 1,), (n_entry, 2), (edges.n_sender + 1,), (n_entry, 2)
    blocks = math.ceil(max(n_entry, n_node + 1) / _THREADS)
    arrays = Kernel("grouping", "write_groupings", _WARPS).launch(
        (blocks, 2), sizes, [*ends, items], [(shape, jnp.int32) for shape in shapes]
    )
    return Grouping(*arrays[:2]), Grouping(*arrays[2:])

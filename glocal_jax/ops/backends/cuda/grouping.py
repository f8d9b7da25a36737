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
    return _own_or_sorted(edges, edges, self_loops=False)


def grouped_for_walks(edges: Edges, self_loops: bool) -> Edges:
    """Group edges for kernels that add `self_loops` of their own, and so must find none given.

    That also spares them the loops with which `jraph.pad_with_graphs` fills a batch.
    """
    walked = edges.without_self_loops() if self_loops else edges
    return edges.with_grouping(*_own_or_sorted(walked, edges, self_loops))


def _own_or_sorted(walked: Edges, given: Edges, self_loops: bool) -> tuple[Grouping, Grouping]:
    if walked.by_receiver and walked.by_sender:
        return walked.by_receiver, walked.by_sender
    fewer, more = sorted([given.n_sender, given.n_receiver])
    if more > 4 * (fewer + given.n_edge):
        # A few rows of a large table. Its starts cost more than a sort, and may never be read.
        [by_receiver], [by_sender] = (_sort(e, self_loops, 1) for e in (given, given.reversed()))
    else:
        by_receiver, by_sender = _sort(given, self_loops, 2)
    return walked.by_receiver or by_receiver, walked.by_sender or by_sender


def _sort(edges: Edges, self_loops: bool, directions: int) -> list[Grouping]:
    """Group by receiver and, with two `directions`, by sender.

    It launches two kernels, and one more for each ten bits of the number of nodes. They depend on
    the edges alone, so XLA launches them once for all layers.
    """
    counts = [edges.n_receiver, edges.n_sender][:directions]
    n_node, n_edge = max(*counts, 1), edges.n_edge
    passes = math.ceil(n_node.bit_length() / _MOST_BITS)
    bits = math.ceil(n_node.bit_length() / passes)
    # Each tile reads the counts of all tiles. So many tiles make that eight reads for each edge.
    most_tiles = max(math.isqrt(8 * n_edge >> bits), 1)
    turns = max(math.ceil(n_edge / most_tiles / _THREADS), 1)
    tiles = max(math.ceil(n_edge / turns / _THREADS), 1)
    sizes = Sizes(edges.n_sender, edges.n_receiver, n_edge, turns=turns, bits=bits)
    ends = vary_alike([edges.senders, edges.receivers])
    table_type = (directions, tiles, 2**bits), jnp.int32
    item_type = (directions, n_edge, 2), jnp.int32

    loops = "loops", self_loops
    [table] = Kernel("grouping", "count_digits", _WARPS, (loops,)).launch(
        (tiles, directions), sizes, ends, [table_type]
    )
    items = None
    for number in range(passes):
        settings = loops, ("first", number == 0), ("last", number == passes - 1)
        table, items = Kernel("grouping", "sort_by_digit", _WARPS, settings).launch(
            (tiles, directions),
            sizes._replace(sort_pass=number),
            [*ends, items, table],
            [table_type, item_type],
            zeroed=0 if number < passes - 1 else -1,
        )

    n_entry = n_edge + SPARE_ENTRIES
    shapes = [shape for count in counts for shape in [(count + 1,), (n_entry, 2)]]
    shapes += [(0,)] * (4 - len(shapes))
    blocks = math.ceil(max(n_entry, n_node + 1) / _THREADS)
    arrays = Kernel("grouping", "write_groupings", _WARPS).launch(
        (blocks, directions), sizes, [*ends, items], [(shape, jnp.int32) for shape in shapes]
    )
    return [Grouping(*arrays[:2]), Grouping(*arrays[2:])][:directions]

"""How the CUDA kernels are laid over a graph: edges grouped by node, and rows shared by lanes."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int

from glocal_jax.ops.ffi.extension import Result
from glocal_jax.ops.ffi.launching import GROUPING, THREADS, Module, Sizes
from glocal_jax.ops.graph.operands import Edges

QUAD, _WARP = 4, 32
_TILE = 4 * THREADS  # kTile in grouping.cu


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class Teams:
    """One file's kernels, for rows of `heads` x `width` numbers. See ffi/cuda/teams.cuh."""

    def __init__(self, file: str, sizes: Sizes, heads: int, width: int, **flags: bool) -> None:
        quads = width // QUAD
        lanes = min(_power_of_two(quads), _WARP)
        self.team = min(_power_of_two(heads) * lanes, _WARP)
        self.parts = -(-heads * lanes // self.team)  # teams that one row takes
        self.sizes = sizes._replace(heads=heads, quads=quads)
        settings = {"LANES": lanes, "CHUNKS": -(-quads // lanes), "TEAM": self.team}
        settings |= {name.upper(): int(on) for name, on in flags.items()}
        self.module = Module(file, tuple(settings.items()))

    def blocks(self, count: int) -> int:
        """Give the number of blocks that have a team for each of `count` rows."""
        return -(-count * self.team // THREADS)

    def launch(
        self, kernel: str, count: int, operands: Sequence[Array], results: Sequence[Result]
    ) -> Any:
        grid = self.blocks(count), self.parts
        return self.module.launch(kernel, grid, self.sizes, operands, results)


def group(edges: Edges, n_node: int) -> tuple[Int[Array, " bound"], Int[Array, "edge 2"]]:
    """Give where each receiver's entries start, and the entries: a sender and an edge's index.

    It depends on the edges alone, so XLA does it once for all layers.
    """
    n_edge, ends = len(edges.senders), (edges.senders, edges.receivers)
    sizes = Sizes(n_node, n_edge, edges.skip_loops)
    by_edge, tiles = -(-n_edge // THREADS), n_node // _TILE + 1

    def run(kernel: str, blocks: int, operands: Any, *shapes: Any, aliases: Any = None) -> Any:
        results = [(shape, jnp.int32) for shape in shapes]
        return GROUPING.launch(kernel, (blocks, 1), sizes, operands, results, aliases)

    zeros = jnp.zeros_like(edges.senders, shape=(n_node,))
    degrees, places = run("count", by_edge, [*ends, zeros], (n_node,), (n_edge,), aliases={2: 0})
    [totals] = run("sum_tiles", tiles, [degrees], (tiles,))
    [starts] = run("scan", tiles, [degrees, totals], (n_node + 1,))
    [unordered] = run("place", by_edge, [edges.receivers, places, starts], (n_edge,))
    [entries] = run("order", by_edge, [*ends, starts, unordered], (n_edge, 2))
    return starts, entries

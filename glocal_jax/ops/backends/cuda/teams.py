"""How the CUDA kernels are laid over a graph: edges grouped by node, and rows shared by lanes."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Int

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.cuda.launching import GROUPING, THREADS, Module
from glocal_jax.ops.backends.cuda.sizes import Sizes
from glocal_jax.ops.extension import Result
from glocal_jax.ops.gradients import Shape

QUAD, _WARP = 4, 32
_TILE = 4 * THREADS  # kTile in grouping.cu


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class Teams:
    """One file's kernels, for rows of `heads` x `width` numbers. See kernels/teams.cuh."""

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
        self, kernel: str, count: int, operands: Sequence[Array | None], results: Sequence[Result]
    ) -> list[Array]:
        """Run a team for each of `count` rows. An operand that is None is passed as empty."""
        arrays = [jnp.zeros(0, jnp.float32) if x is None else x for x in operands]
        grid = self.blocks(count), self.parts
        return self.module.launch(kernel, grid, self.sizes, arrays, results)


def sizes_of(edges: Edges, self_loops: bool = False) -> Sizes:
    n_loop = edges.n_loop if self_loops else 0
    return Sizes(edges.n_sender, edges.n_receiver, edges.n_edge, n_loop)


def csr(
    edges: Edges, self_loops: bool = False
) -> tuple[Int[Array, " receiver+1"], Int[Array, "edge 2"]]:
    """Give where each receiver's entries start, and the entries: a sender and an edge's index.

    With `self_loops` the given loops are left out. It depends on the edges alone, so XLA does it
    once for all layers.
    """
    sizes = sizes_of(edges, self_loops)
    n_node, n_edge = edges.n_receiver, edges.n_edge
    ends = [edges.senders, edges.receivers]
    edge_blocks = -(-n_edge // THREADS)
    tiles = n_node // _TILE + 1

    def run(
        kernel: str,
        blocks: int,
        operands: list[Array],
        shapes: list[Shape],
        aliases: dict[int, int] | None = None,
    ) -> list[Array]:
        results = [(shape, jnp.int32) for shape in shapes]
        return GROUPING.launch(kernel, (blocks, 1), sizes, operands, results, aliases)

    zeros = jnp.zeros_like(edges.senders, shape=(n_node,))
    degrees, places = run("count", edge_blocks, [*ends, zeros], [(n_node,), (n_edge,)], {2: 0})
    [totals] = run("sum_tiles", tiles, [degrees], [(tiles,)])
    [starts] = run("scan", tiles, [degrees, totals], [(n_node + 1,)])
    [unordered] = run("place", edge_blocks, [edges.receivers, places, starts], [(n_edge,)])
    [entries] = run("order", edge_blocks, [*ends, starts, unordered], [(n_edge, 2)])
    return starts, entries

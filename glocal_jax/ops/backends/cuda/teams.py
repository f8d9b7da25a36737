"""Lay a kernel's threads over a graph. kernels/teams.cuh and kernels/walks.cuh explain how."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array

from glocal_jax.graphs.edges import Edges
from glocal_jax.ops.backends.cuda import driver
from glocal_jax.ops.backends.cuda.grouping import groupings
from glocal_jax.ops.backends.cuda.launching import WARP, Kernel, Sizes
from glocal_jax.ops.extension import Result

QUAD = 4  # numbers that a lane reads at once
Operands = Sequence[Array | None]

_PIECE = 32  # as in walks.cuh
# A warp takes several nodes in turn only if that leaves enough warps to fill an H100 three times.
_ENOUGH_WARPS, _MOST_TURNS = 3 * 4096, 4


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _walking_warps() -> int:
    """Give the warps in a block that walks rows: one, unless so few would leave the GPU half idle.

    A block's place is free only when all its warps are through, and rows differ in length.
    """
    return 1 if max((gpu.resident_blocks for gpu in driver.gpus()), default=32) >= 32 else 2


class Teams:
    """Launches one file's kernels on some edges, for rows of `heads` heads of `quads` quads.

    `settings` are the file's flags and counts, or take the place of the layout's own.
    """

    def __init__(self, file: str, edges: Edges, heads: int, quads: int, **settings: int) -> None:
        lanes = min(power_of_two(quads), WARP)
        self.team = min(power_of_two(heads) * lanes, WARP)
        self.parts = math.ceil(heads * lanes / self.team)  # teams that one row takes
        self.file, self.edges = file, edges
        self.settings = {"heads": heads, "quads": quads, "row": heads * quads, "team": self.team}
        self.settings |= {"lanes": lanes, "share": min(lanes, 4), "chunks": -(-quads // lanes)}
        self.settings |= settings
        n_loop = edges.n_loop if settings.get("loops") else 0
        self.sizes = Sizes(edges.n_sender, edges.n_receiver, edges.n_edge, n_loop)

    def _kernel(self, name: str, warps: int, settings: dict[str, int]) -> Kernel:
        return Kernel(self.file, name, warps, tuple((self.settings | settings).items()))

    def _warps(self, n_team: int) -> int:
        return math.ceil(n_team * self.team / WARP)

    def walk(
        self,
        name: str,
        operands: Operands,
        results: Sequence[Result],
        sums: tuple[int, int] = (1, 0),
        **settings: int,
    ) -> list[Array]:
        """Run a kernel that walks each receiver's edges.

        `sums` says what it adds up on the way: how many rows, and how many numbers in each lane.
        """
        edges = self.edges
        n_slot = math.ceil(edges.n_edge / _PIECE) if edges.n_edge >= 2 * _PIECE else 0
        node_warps = self._warps(edges.n_receiver)
        turns = min(max(node_warps // _ENOUGH_WARPS, 1), _MOST_TURNS)
        slot_turns = min(turns, 2, self.team)  # a piece is longer than most rows
        piece_warps = self._warps(math.ceil(n_slot / slot_turns))
        kernel = self._kernel(name, _walking_warps(), settings)
        blocks = math.ceil((piece_warps + math.ceil(node_warps / turns)) / kernel.warps)
        rows, numbers = sums
        per_lane = rows * QUAD * self.settings["chunks"] + numbers
        # Most of it stays unwritten. As floats, `jax_debug_nans` might find a NaN there.
        partial_sums = (self.parts, n_slot, per_lane * self.team), jnp.uint32
        arrivals = (self.parts, n_slot), jnp.int32
        return kernel.launch(
            (blocks, self.parts),
            self.sizes._replace(turns=turns, piece_warps=piece_warps, slot_turns=slot_turns),
            [*operands, *groupings(edges)[0], edges.receivers],
            [partial_sums, arrivals, *results],
            zeroed=1,
        )[2:]

    def for_each_receiver(
        self, name: str, operands: Operands, results: Sequence[Result], **settings: int
    ) -> list[Array]:
        """Run a kernel that has a team for each receiver."""
        kernel = self._kernel(name, 4, settings)
        blocks = math.ceil(self._warps(self.edges.n_receiver) / kernel.warps)
        return kernel.launch((blocks, self.parts), self.sizes, operands, results)

    def message_blocks(self, warps: int, turns: int) -> int:
        """Count the blocks in which each team takes `turns` rounds of messages."""
        in_round = {1: 4, 2: 2}.get(self.settings["chunks"], 1)  # kAhead
        n_team = math.ceil((self.sizes.n_edge + self.sizes.n_loop) / (in_round * turns))
        return math.ceil(self._warps(n_team) / warps)

    def for_each_message(
        self,
        name: str,
        operands: Operands,
        results: Sequence[Result],
        warps: int = 4,
        turns: int = 1,
        **settings: int,
    ) -> list[Array]:
        """Run a kernel that takes the messages in their given order."""
        return self._kernel(name, warps, settings).launch(
            (self.message_blocks(warps, turns), self.parts),
            self.sizes._replace(turns=turns),
            [*operands, self.edges.senders, self.edges.receivers],
            results,
        )

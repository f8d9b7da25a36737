"""The fixed sizes of each hop of a sample, which hold whatever is drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

_WORTH_MERGING = 0.9  # the share of a sample's rows that merging must get below


class Hop(NamedTuple):
    """One step outward from the seeds. Its senders are the next hop's receivers."""

    fanout: int
    n_receiver: int
    n_sender: int
    n_edge: int
    n_drawing: int  # the most receivers that have more neighbours than `fanout`
    merged: bool  # whether a node that is reached twice gets one row


def plan_hops(
    degrees: Int[np.ndarray, " node"],
    seeds: Int[np.ndarray, " seed"],
    fanouts: Sequence[int],
    batch_size: int,
) -> tuple[Hop, ...]:
    """Size the hops, from the seeds outward.

    Shapes must hold the worst case, so merging repeated nodes saves rows only where a sample would
    outgrow the graph or its degrees. Elsewhere its table of all nodes would only cost time.
    """
    merged = merged_hops(degrees, seeds, fanouts, batch_size)
    unmerged = unmerged_hops([hop.fanout for hop in merged], batch_size)
    return merged if merged[-1].n_sender < _WORTH_MERGING * unmerged[-1].n_sender else unmerged


def unmerged_hops(fanouts: Sequence[int], batch_size: int) -> tuple[Hop, ...]:
    hops = []
    n_receiver = batch_size
    for fanout in fanouts:
        n_edge = n_receiver * fanout
        n_sender = n_receiver + n_edge
        hops.append(Hop(fanout, n_receiver, n_sender, n_edge, n_drawing=n_receiver, merged=False))
        n_receiver = n_sender
    return tuple(hops)


def merged_hops(
    degrees: Int[np.ndarray, " node"],
    seeds: Int[np.ndarray, " seed"],
    fanouts: Sequence[int],
    batch_size: int,
) -> tuple[Hop, ...]:
    """Make room for the receivers of the highest degrees. Only a seed can be among them twice."""
    further_copies = np.maximum(np.bincount(seeds, minlength=len(degrees)) - 1, 0)
    all_degrees = np.repeat(degrees, 1 + np.minimum(further_copies, batch_size))
    most_rows = len(degrees) + batch_size  # padding among the seeds takes rows too

    hops = []
    n_receiver = batch_size
    possible_degrees = degrees[seeds]
    for wanted in fanouts:
        highest = _largest(possible_degrees, n_receiver)
        fanout = max(min(wanted, int(highest.max())), 1)
        n_edge = max(int(np.minimum(highest, fanout).sum(dtype=np.int64)), 1)
        n_sender = min(n_receiver + n_edge, most_rows)
        n_drawing = int((highest > fanout).sum())
        hops.append(Hop(fanout, n_receiver, n_sender, n_edge, n_drawing, merged=True))
        n_receiver = n_sender
        possible_degrees = all_degrees
    return tuple(hops)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    return values if count >= len(values) else np.partition(values, -count)[-count:]

"""Draw the neighbours of many nodes under `jit`, one hop at a time, in fixed shapes.

The host groups the graph's edges by receiver (`by_receiver`) and sizes each hop for the worst case
(`plan_hops`). The device then draws each hop (`expand`), with no branch and no loop of unknown
length.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, PyTree, UInt32
from jraph import GraphsTuple

from glocal_jax.graphs.data.examples import is_graph
from glocal_jax.graphs.dtypes import as_numbers, device_type, first_overflow
from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.fields import check_edges, checked_counts, edge_ends
from glocal_jax.graphs.rows import computed_once, device_rows, running_sum

_WORTH_MERGING = 0.9  # the share of a sample's rows that merging must get below
_MOST_BITS = 32  # draws a node for which one integer can hold a flag for each step
_MOST_PAIRWISE = 64  # draws a node; for more, sorting is cheaper than comparing all pairs
_TAKEN, _FREE = -1, -2


class CSR(NamedTuple):
    """Node `i` receives from `senders[offsets[i] : offsets[i + 1]]`.

    The arrays are NumPy's on the host, and JAX's on a device.
    """

    offsets: Int[np.ndarray, " node+1"]
    senders: Int[np.ndarray, " edge"]
    edge_ids: Int[np.ndarray, " edge"] | None  # each edge's place in the graph, if it is needed

    @property
    def n_node(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_edge(self) -> int:
        return len(self.senders)


def by_receiver(graph: GraphsTuple, *, keep_edge_ids: bool) -> CSR:
    """Check a single graph and group its edges. Repeated edges stay, in their order."""
    import scipy.sparse

    if not is_graph(graph):
        raise TypeError(
            f"expected one GraphsTuple, not {type(graph).__name__}; "
            "take dataset[0] of a Dataset, or convert PyG's Data with graphs.from_pyg"
        )
    node_counts, edge_counts = checked_counts(graph, "the graph")
    if len(node_counts) > 1:
        raise ValueError(
            f"expected one graph, not a batch of {len(node_counts)} graphs (padding counts as "
            "one); many small graphs go to graphs.Batcher"
        )
    n_node, n_edge = node_counts[0], edge_counts[0]
    check_edges(graph, n_node)
    senders, receivers = (np.asarray(ends, np.int32) for ends in edge_ends(graph))

    # A matrix with a column for each edge: SciPy converts it by a counting sort, in linear time.
    entries = (receivers, np.arange(n_edge, dtype=np.int32))
    incidence = scipy.sparse.csr_array((np.ones(n_edge, bool), entries), shape=(n_node, n_edge))
    offsets = incidence.indptr.astype(np.int32, copy=False)
    edge_ids = incidence.indices.astype(np.int32, copy=False)
    return CSR(offsets, senders[edge_ids], edge_ids if keep_edge_ids else None)


def checked_features(name: str, features: PyTree[ArrayLike], n_row: int) -> PyTree[np.ndarray]:
    """Give features that have `n_row` rows of numbers, as arrays. Nothing is copied."""

    def check(path: jax.tree_util.KeyPath, leaf: ArrayLike) -> np.ndarray | jax.Array:
        place = f"{name}{jax.tree_util.keystr(path)}"
        array = leaf if isinstance(leaf, jax.Array) else as_numbers(leaf, place)
        if array.shape[:1] != (n_row,):
            raise ValueError(f"{place} needs {n_row} rows, but has shape {array.shape}")
        if isinstance(array, np.ndarray) and first_overflow(array) is not None:
            raise ValueError(f"{place} overflows {device_type(array.dtype)}")
        return array

    return jax.tree.map_with_path(check, features)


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
    """Size hops in which each drawn neighbour has a row of its own."""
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
    """Size hops in which each node has one row, for the worst case: the highest degrees.

    Only a seed can have several rows, if it is given several times.
    """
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


def draw_distinct(
    key: UInt32[Array, "2"], sizes: Int[Array, " node"], count: int
) -> Int[Array, "node count"]:
    """Draw `count` distinct numbers below each size. A size up to `count` gives 0, 1, 2 and on.

    This is Floyd's method, for all nodes at once.
    To draw k of d things, step j picks one of the first d - k + j + 1. If that is taken already, it
    takes the last of them, its fallback, which no earlier step could reach. So a pick is taken if
    an earlier step picked it too, or fell back to it. The picks are independent, and only that last
    question links the steps.
    """
    steps = jnp.arange(count, dtype=jnp.int32)[None, :]
    first_fallback = jnp.maximum(sizes - count, 0)[:, None]
    fallbacks = first_fallback + steps
    bits = random_bits(key, fallbacks.shape)
    picks = (bits % (fallbacks + 1).astype(jnp.uint32)).astype(jnp.int32)

    # The earlier step whose fallback a pick is, if there is one.
    owners = picks - first_fallback
    owners = jnp.where((owners >= 0) & (owners < steps), owners, _FREE)
    is_taken = (_taken_of_few if count <= _MOST_BITS else _taken_of_many)(picks, owners)
    drawn = jnp.where(is_taken, fallbacks, picks)
    return jnp.where(first_fallback > 0, drawn, steps)


def random_bits(key: UInt32[Array, "2"], shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    """Give random bits by hashing each position with the key. JAX's own compile slowly on CPU."""
    bits = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    for word in key:  # a round is MurmurHash3's finaliser
        bits ^= word
        bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return bits


def _repeats(picks: Int[Array, "node count"]) -> Bool[Array, "node count"]:
    """Say which picks an earlier step picked too."""
    count = picks.shape[1]
    if count <= _MOST_PAIRWISE:
        equal = picks[:, :, None] == picks[:, None, :]
        earlier = jnp.tri(count, k=-1, dtype=bool)[None]
        return (equal & earlier).any(axis=2)
    order = jnp.argsort(picks, axis=1, stable=True)
    ascending = jnp.take_along_axis(picks, order, axis=1)
    repeats = jnp.diff(ascending, axis=1, prepend=-1) == 0
    return jnp.put_along_axis(jnp.zeros_like(repeats), order, repeats, axis=1, inplace=False)


def _taken_of_few(
    picks: Int[Array, "node count"], owners: Int[Array, "node count"]
) -> Bool[Array, "node count"]:
    """Say which picks are taken already, step by step, with a node's flags in one integer."""
    count = picks.shape[1]
    step_bits = (np.uint32(1) << np.arange(count, dtype=np.uint32))[None, :]
    owner_bits = jnp.where(owners >= 0, np.uint32(1) << owners.astype(jnp.uint32), 0)

    flags = jnp.where(_repeats(picks), step_bits, 0).sum(axis=1, dtype=jnp.uint32)
    for step in range(1, count):
        owner_fell_back = (flags & owner_bits[:, step]) != 0
        flags |= jnp.where(owner_fell_back, step_bits[0, step], np.uint32(0))
    flags = computed_once(flags)
    return (flags[:, None] & step_bits) != 0


def _taken_of_many(
    picks: Int[Array, "node count"], owners: Int[Array, "node count"]
) -> Bool[Array, "node count"]:
    """Say which picks are taken already: a repeat is, and any other is if its owner's was."""
    answers = jnp.where(_repeats(picks), _TAKEN, owners)
    for _ in range((picks.shape[1] - 1).bit_length()):  # each round doubles a pointer's reach
        pointed_at = jnp.take_along_axis(answers, jnp.maximum(answers, 0), axis=1, mode="clip")
        answers = jnp.where(answers >= 0, pointed_at, answers)
    return answers == _TAKEN


class Rows(NamedTuple):
    """The nodes that a sample has reached. A row of padding repeats a node, and has no edges."""

    ids: Int[Array, " row"]
    mask: Bool[Array, " row"]


class _Drawn(NamedTuple):
    receivers: Int[Array, " edge"]  # rows
    places: Int[Array, " edge"]  # in the CSR
    mask: Bool[Array, " edge"]


def expand(
    csr: CSR, rows: Rows, key: UInt32[Array, "2"], hop: Hop, n_seed: int
) -> tuple[Rows, Edges, Int[Array, " edge"]]:
    """Draw neighbours for each row.

    Returns:
        The rows with the neighbours added, the edges among them, and each edge's place in the CSR.
        An absent edge's place is out of range.
    """
    offsets = jnp.asarray(csr.offsets)
    starts = offsets[rows.ids]
    degrees = jnp.where(rows.mask, offsets[rows.ids + 1] - starts, 0)
    drawn = (_draw_packed if hop.merged else _draw_table)(starts, degrees, key, hop)
    places = computed_once(jnp.where(drawn.mask, drawn.places, csr.n_edge))
    is_present = places < csr.n_edge

    receiver_ids = rows.ids[drawn.receivers]
    sender_ids = jnp.where(is_present, device_rows(csr.senders, places), receiver_ids)
    sender_ids = computed_once(sender_ids)
    # A loop stays on its own row. Layers that replace loops know one by its equal ends.
    leaves_row = sender_ids != receiver_ids
    neighbours = Rows(sender_ids, leaves_row)
    if hop.merged:
        rows, senders = _merge(rows, neighbours, hop, n_seed, csr.n_node)
    else:
        rows, senders = _append(rows, neighbours)
    senders = jnp.where(leaves_row, senders, drawn.receivers)

    senders = jnp.where(is_present, senders, hop.n_sender)
    receivers = jnp.where(is_present, drawn.receivers, hop.n_receiver)
    block = Edges(senders, receivers, hop.n_sender, hop.n_receiver, is_block=True)
    return rows, block, places


def _draw_table(starts: Array, degrees: Array, key: UInt32[Array, "2"], hop: Hop) -> _Drawn:
    """Give each receiver `fanout` edges, of which the last may be absent."""
    ranks = draw_distinct(key, degrees, hop.fanout)
    receivers = jnp.arange(hop.n_edge, dtype=jnp.int32) // hop.fanout
    places = starts[:, None] + ranks
    mask = ranks < degrees[:, None]
    return _Drawn(receivers, places.ravel(), mask.ravel())


def _draw_packed(starts: Array, degrees: Array, key: UInt32[Array, "2"], hop: Hop) -> _Drawn:
    """Lay the receivers' edges end to end, so that a large fan-out costs only what is there."""
    counts = jnp.minimum(degrees, hop.fanout)
    ends = running_sum(counts)
    edges = jnp.arange(hop.n_edge, dtype=jnp.int32)
    ending_here = jnp.zeros_like(edges).at[ends].add(1, mode="drop")
    receivers = jnp.minimum(running_sum(ending_here), hop.n_receiver - 1)
    ranks = edges - (ends - counts)[receivers]

    if hop.n_drawing:  # the other receivers take all their edges
        is_drawing = degrees > hop.fanout
        numbers = jnp.where(is_drawing, _numbered(is_drawing), hop.n_drawing)
        sizes = jnp.zeros(hop.n_drawing, jnp.int32).at[numbers].set(degrees, mode="drop")
        draws = draw_distinct(key, sizes, hop.fanout)
        drawn_ranks = draws.at[numbers[receivers], ranks].get(mode="clip")
        ranks = jnp.where(is_drawing[receivers], drawn_ranks, ranks)
    return _Drawn(receivers, starts[receivers] + ranks, edges < ends[-1])


def _numbered(mask: Bool[Array, " n"]) -> Int[Array, " n"]:
    """Number the true places from 0."""
    return running_sum(mask.astype(jnp.int32)) - 1


def _joined(rows: Rows, neighbours: Rows) -> Rows:
    ids = jnp.concatenate([rows.ids, neighbours.ids])
    mask = jnp.concatenate([rows.mask, neighbours.mask])
    return Rows(ids, mask)


def _append(rows: Rows, neighbours: Rows) -> tuple[Rows, Int[Array, " edge"]]:
    """Give every neighbour a row of its own, and say which."""
    own_rows = len(rows.ids) + jnp.arange(len(neighbours.ids), dtype=jnp.int32)
    return _joined(rows, neighbours), own_rows


def _merge(
    rows: Rows, neighbours: Rows, hop: Hop, n_seed: int, n_node: int
) -> tuple[Rows, Int[Array, " edge"]]:
    """Give a row to each neighbour that has none yet, and say which row each neighbour has."""
    both = _joined(rows, neighbours)
    mentions = jnp.arange(len(both.ids), dtype=jnp.int32)
    first_mentions = jnp.full(n_node, len(mentions), jnp.int32)
    mentioned = jnp.where(both.mask, both.ids, n_node)
    first_mentions = first_mentions.at[mentioned].min(mentions, mode="drop")[neighbours.ids]
    is_new = first_mentions == mentions[hop.n_receiver :]

    # After the seeds, the rows in use come first. New nodes follow, over the last hop's padding.
    n_used = n_seed + rows.mask[n_seed:].sum(dtype=jnp.int32)
    new_rows = jnp.where(is_new, n_used + _numbered(is_new), hop.n_sender)
    added = hop.n_sender - hop.n_receiver
    ids = jnp.concatenate([rows.ids, jnp.full(added, rows.ids[0])])
    ids = ids.at[new_rows].set(neighbours.ids, mode="drop")
    mask = jnp.pad(rows.mask, (0, added)).at[new_rows].set(True, mode="drop")

    row_of_mention = jnp.concatenate([mentions[: hop.n_receiver], new_rows])
    return Rows(ids, mask), device_rows(row_of_mention, first_mentions)

"""Sample one hop of neighbours under `jit`, with no branch and no loop of unknown length."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, UInt32

from glocal_jax.graphs.edges import Edges
from glocal_jax.graphs.rows import computed_once, device_rows, running_sum
from glocal_jax.graphs.sampling.csr import CSR
from glocal_jax.graphs.sampling.floyd import draw_distinct
from glocal_jax.graphs.sampling.hop_shapes import Hop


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
    return rows, Edges(senders, receivers, hop.n_sender, hop.n_receiver), places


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

"""Uniform draws without replacement, for many nodes at once, by Floyd's method.

To draw k of d things, step j picks one of the first d - k + j + 1. If that is taken already, it
takes the last of them, its fallback, which no earlier step could reach. So a pick is taken if an
earlier step picked it too, or fell back to it. The picks are independent, and only that last
question links the steps.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from glocal_jax.graphs.rows import computed_once

_MOST_BITS = 32  # draws a node for which one integer can hold a flag for each step
_MOST_PAIRWISE = 64  # draws a node; for more, sorting is cheaper than comparing all pairs
_TAKEN, _FREE = -1, -2


def draw_distinct(
    key: UInt32[Array, "2"], sizes: Int[Array, " node"], count: int
) -> Int[Array, "node count"]:
    """Draw `count` distinct numbers below each size. A size up to `count` gives 0, 1, 2 and on."""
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
    """Hash each position with the key. On CPU, Threefry would take a second to compile a hop."""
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
    """Go step by step, with a node's flags in the bits of one integer."""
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
    """A step that is no repeat has its owner's answer, found by pointer jumping."""
    answers = jnp.where(_repeats(picks), _TAKEN, owners)
    for _ in range((picks.shape[1] - 1).bit_length()):  # each round doubles a pointer's reach
        pointed_at = jnp.take_along_axis(answers, jnp.maximum(answers, 0), axis=1, mode="clip")
        answers = jnp.where(answers >= 0, pointed_at, answers)
    return answers == _TAKEN

"""Uniform draws without replacement, for many nodes at once, by Floyd's method.

To draw k of d things, step j picks one of the first d - k + j + 1. If that is taken already, it
takes the last of them, its fallback, which no earlier step could reach. The picks are independent,
and only the question of which were taken links the steps. That is answered without a loop.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

_MOST_PAIRWISE = 64  # draws a node; for more, sorting is cheaper than comparing all pairs
_TAKEN, _FREE = -1, -2


def draw_distinct(
    key: PRNGKeyArray, sizes: Int[Array, " node"], count: int
) -> Int[Array, "node count"]:
    """Draw `count` distinct numbers below each size. A size up to `count` gives 0, 1, 2 and on."""
    steps = jnp.arange(count, dtype=jnp.int32)[None, :]
    first_fallback = jnp.maximum(sizes - count, 0)[:, None]
    fallbacks = first_fallback + steps
    bits = jax.random.bits(key, fallbacks.shape, jnp.uint32)
    picks = (bits % (fallbacks + 1).astype(jnp.uint32)).astype(jnp.int32)

    # A pick is taken if an earlier step picked it, or fell back to it because its own pick was
    # taken. So a step either knows its answer, or points to an earlier step with the same answer.
    earlier_step = picks - first_fallback
    answers = jnp.where((earlier_step >= 0) & (earlier_step < steps), earlier_step, _FREE)
    answers = jnp.where(_repeats_earlier(picks), _TAKEN, answers)
    for _ in range((count - 1).bit_length()):  # each round doubles how far a pointer reaches
        pointed_at = jnp.take_along_axis(answers, jnp.maximum(answers, 0), axis=1, mode="clip")
        answers = jnp.where(answers >= 0, pointed_at, answers)

    drawn = jnp.where(answers == _TAKEN, fallbacks, picks)
    return jnp.where(first_fallback > 0, drawn, steps)


def _repeats_earlier(picks: Int[Array, "node count"]) -> Bool[Array, "node count"]:
    count = picks.shape[1]
    if count <= _MOST_PAIRWISE:
        equal = picks[:, :, None] == picks[:, None, :]
        earlier = jnp.tri(count, k=-1, dtype=bool)[None]
        return (equal & earlier).any(axis=2)
    order = jnp.argsort(picks, axis=1, stable=True)
    ascending = jnp.take_along_axis(picks, order, axis=1)
    repeats = jnp.diff(ascending, axis=1, prepend=-1) == 0
    return jnp.put_along_axis(jnp.zeros_like(repeats), order, repeats, axis=1, inplace=False)

"""Beam search, as one jitted function."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from experiments.systems.copyrnn.network import END, N_SPECIAL, NEVER, PAD, CopyRNN, Logits


def _log_probabilities(logits: Logits, source: Array) -> Float[Array, "document beam word"]:
    """Give each word what writing it and copying it from any place add up to."""
    write, copy = (jnp.exp(part - logits.normaliser[..., None]) for part in logits)
    both = jnp.concatenate([write, jnp.zeros_like(copy)], axis=-1)
    both = jax.vmap(lambda own, words, more: own.at[:, words].add(more))(both, source, copy)
    return jnp.where(both > 0, jnp.log(both), NEVER)


@nnx.jit(static_argnames=("beam", "depth"))
def beam_search(
    model: CopyRNN, source: Int[Array, "document place"], beam: int, depth: int
) -> tuple[Int[Array, "document phrase step"], Float[Array, "document phrase"]]:
    """Give phrases of 1 to `depth` - 1 words, and their log probabilities, best first.

    After each word the `beam` likeliest beginnings go on, and each of them is also ended there.
    Unused places in the beam have scores near `NEVER`.
    """
    memory, n_document = model.encode(source), len(source)
    rows = jnp.arange(n_document)[:, None]

    def step(carried: tuple, number: Array) -> tuple[tuple, tuple[Array, Array]]:
        state, last, words, scores = carried
        state, logits = model.decode(memory, state, last)
        longer = scores[..., None] + _log_probabilities(logits, source)
        going_on = longer.at[..., :N_SPECIAL].set(NEVER).reshape(n_document, -1)
        scores, best = jax.lax.top_k(going_on, beam)
        parent, last = jnp.divmod(best, longer.shape[-1])
        extended = words[rows, parent].at[..., number].set(last)
        return (state[rows, parent], last, extended, scores), (words, longer[..., END])

    start = (
        jnp.repeat(memory.start[:, None], beam, axis=1),
        jnp.full((n_document, beam), END, jnp.int32),
        jnp.full((n_document, beam, depth), PAD, jnp.int32),
        jnp.full((n_document, beam), NEVER, jnp.float32).at[:, 0].set(0),
    )
    words, scores = (x[1:].swapaxes(0, 1) for x in jax.lax.scan(step, start, jnp.arange(depth))[1])
    words, scores = words.reshape(n_document, -1, depth), scores.reshape(n_document, -1)
    order = jnp.argsort(-scores, axis=1)
    return words[rows, order], scores[rows, order]

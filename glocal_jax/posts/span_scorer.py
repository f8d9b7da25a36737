"""Scores of whole spans: from their tags, and from what the training posts say of their words."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from glocal_jax.posts.spans import MAX_SPAN, Label

_HIDDEN = 32


def span_logits(
    log_probabilities: Float[Array, "post time 5"], allowed: Bool[Array, "post time length"]
) -> Float[Array, "post time length"]:
    """Give each span's log odds of being tagged as a keyphrase, against being tagged as none."""
    odds = log_probabilities - log_probabilities[..., Label.NOT, None]
    time = odds.shape[1]
    odds = jnp.pad(odds, ((0, 0), (0, MAX_SPAN), (0, 0)))
    logits, opened = [odds[:, :time, Label.SINGLE]], odds[:, :time, Label.BEGIN]
    for extra in range(1, MAX_SPAN):
        ahead = odds[:, extra : extra + time]
        logits.append(opened + ahead[..., Label.END])
        opened += ahead[..., Label.MIDDLE]
    return jnp.where(allowed, jnp.stack(logits, axis=-1), -1e9)


def _at_ends(tokens: Float[Array, "post time x"]) -> Float[Array, "post time length x"]:
    """Give each span the row of its last token."""
    time, wide = tokens.shape[1], jnp.pad(tokens, ((0, 0), (0, MAX_SPAN), (0, 0)))
    return jnp.stack([wide[:, extra : extra + time] for extra in range(MAX_SPAN)], axis=2)


class PhraseScorer(nnx.Module):
    """What to add to a span's logit, given the phrase table's counts.

    It sees the counts of the span, of its first and last word, and of the two word pairs that its
    ends cut through.
    """

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.whole = nnx.Linear(4 + MAX_SPAN, _HIDDEN, rngs=rngs)
        self.first = nnx.Linear(8, _HIDDEN, use_bias=False, rngs=rngs)
        self.last = nnx.Linear(8, _HIDDEN, use_bias=False, rngs=rngs)
        self.output = nnx.Linear(_HIDDEN, 1, use_bias=False, rngs=rngs)

    def __call__(
        self, counts: Float[Array, "post time length 2"]
    ) -> Float[Array, "post time length"]:
        seen, gold = counts[..., 0], counts[..., 1]
        share = (gold + 0.1) / (seen + 1)
        features = jnp.stack(
            [jnp.log1p(seen) / 2, jnp.log1p(gold), gold > 0, jnp.log(share * 10) / 2], -1
        )
        words, pairs = features[:, :, 0], features[:, :, 1]
        pairs_before = jnp.pad(pairs[:, :-1], ((0, 0), (1, 0), (0, 0)))
        lengths = jnp.broadcast_to(jnp.eye(MAX_SPAN), (*seen.shape, MAX_SPAN))
        hidden = (
            self.whole(jnp.concatenate([features, lengths], axis=-1))
            + self.first(jnp.concatenate([words, pairs_before], axis=-1))[:, :, None]
            + _at_ends(self.last(jnp.concatenate([words, pairs], axis=-1)))
        )
        return self.output(nnx.relu(hidden))[..., 0]

"""BiLSTM, A-BiLSTM and HA-BiLSTM, single and joint. Equations are the human attention paper's."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from glocal_jax.nn import BiLSTM, WordAttention, dropout
from glocal_jax.ops import default_lstm_backend
from glocal_jax.posts.batches import Batch
from glocal_jax.posts.config import TaggerConfig
from glocal_jax.posts.spans import MAX_SPAN, Label

_HIDDEN = 32


def span_logits(
    log_probabilities: Float[Array, "row time 5"], allowed: Bool[Array, "row time length"]
) -> Float[Array, "row time length"]:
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


def _at_ends(tokens: Float[Array, "row time x"]) -> Float[Array, "row time length x"]:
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
        self, counts: Float[Array, "row time length 2"]
    ) -> Float[Array, "row time length"]:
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


Key = PRNGKeyArray | None  # None turns dropout off

_BYTE_WIDTH, _BYTE_HIDDEN, _HEAD = 16, 24, 100
_NOT_SHARE = 0.9  # about that share of a post's tokens are outside its keyphrase
_USUAL_GAZE = 0.1  # about the mean of N-ATRT
# (λ_word, λ_att) for each layer, by whether the model is joint. Without gaze the words share 1.
_HUMAN_WEIGHTS = {False: [(0.7, 0.3)], True: [(0.4, 0.2), (0.2, 0.2)]}


def _sum_of_post(x: Float[Array, "row time"], batch: Batch) -> Array:
    """Give each token the sum over its post."""
    if batch.posts is None:
        return x.sum(axis=1, keepdims=True)
    return jax.ops.segment_sum(x[0], batch.posts, len(batch.posts))[batch.posts][None]


def _log_softmax_in_post(logits: Float[Array, "row time length"], batch: Batch) -> Array:
    """Normalise over all the spans of each post."""
    if batch.posts is None:
        return nnx.log_softmax(logits, axis=(1, 2))
    highest = jax.lax.stop_gradient(logits[0]).max(axis=1)
    highest = jax.ops.segment_max(highest, batch.posts, len(batch.posts))[batch.posts]
    shifted = logits - highest[None, :, None]
    return shifted - jnp.log(_sum_of_post(jnp.exp(shifted).sum(axis=2), batch))[..., None]


class LayerOutput(NamedTuple):
    log_probabilities: Float[Array, "row time tag"]
    raw_attention: Float[Array, "row time"] | None  # Eq. 3
    attention: Float[Array, "row time"] | None  # Eq. 5


class _Layer(nnx.Module):
    """A BiLSTM, its attention and the output of Eq. 1."""

    def __init__(self, config: TaggerConfig, inputs: int, n_tag: int, rngs: nnx.Rngs) -> None:
        states = 2 * config.hidden
        self.lstm = BiLSTM(inputs, config.hidden, rngs=rngs)
        self.attention = (
            WordAttention(states, _HEAD, rngs=rngs) if config.attention != "none" else None
        )
        self.hidden = nnx.Linear(states, _HEAD, rngs=rngs)
        self.output = nnx.Linear(_HEAD, n_tag, rngs=rngs)
        if config.prior_bias:
            # From equal shares, the first steps can overshoot to "Not" everywhere, where the
            # squared error of a softmax has almost no gradient.
            shares = [_NOT_SHARE] + [(1 - _NOT_SHARE) / (n_tag - 1)] * (n_tag - 1)
            self.output.bias = nnx.Param(jnp.log(jnp.array(shares, jnp.float32)))
        if config.prior_attention and self.attention is not None:
            # From a half, Eq. 7's error outweighs the tags' and has one sign at every word. Adam
            # then turns the states into a constant, which saturates the attention and the tags.
            odds = _USUAL_GAZE / (1 - _USUAL_GAZE)
            self.attention.score.bias = nnx.Param(jnp.full(1, np.log(odds), jnp.float32))

    def predict(self, states: Array, batch: Batch) -> LayerOutput:
        raw = weights = None
        if self.attention is not None:
            # A row may hold several posts, so Eq. 5's sum is taken here and not by the layer.
            raw = self.attention(states, batch.lengths)[0] * batch.real
            weights = raw / _sum_of_post(raw, batch).clip(1e-12)
            # The paper does not say how attention reaches the tags. Here it scales each state,
            # by its weight times the post's length, so that even attention changes nothing.
            lengths = _sum_of_post(batch.real.astype(raw.dtype), batch)
            states = states * (weights * lengths)[..., None]
        return LayerOutput(
            nnx.log_softmax(self.output(jnp.tanh(self.hidden(states)))), raw, weights
        )


class Tagger(nnx.Module):
    """Word and character embeddings under one or two BiLSTM layers."""

    def __init__(
        self, config: TaggerConfig, vectors: Float[np.ndarray, "row width"], rngs: nnx.Rngs
    ) -> None:
        self.config = config
        self.words = nnx.Param(jnp.asarray(vectors))
        self.bytes = nnx.Param(jax.random.normal(rngs.params(), (256, _BYTE_WIDTH)))
        self.speller = BiLSTM(_BYTE_WIDTH, _BYTE_HIDDEN, rngs=rngs)
        inputs = vectors.shape[1] + 2 * _BYTE_HIDDEN
        sizes = (
            [(inputs, 2), (2 * config.hidden, len(Label))]
            if config.joint
            else [(inputs, len(Label))]
        )
        self.layers = nnx.List(_Layer(config, *size, rngs) for size in sizes)
        self.phrases = PhraseScorer(rngs) if config.phrase_table else None

    @property
    def wants_packed_posts(self) -> bool:
        """Say whether the LSTMs run on the C++ kernel. A scan would crawl along one long row."""
        backend = self.speller.backend
        if backend == "auto" and self.words.dtype == jnp.float32:
            backend = default_lstm_backend(jax.default_backend())
        return backend == "native"

    def _embed(self, batch: Batch, key: Key) -> Float[Array, "type feature"]:
        sizes = jnp.sum(batch.spelling > 0, axis=1)
        by_byte = self.speller.project(self.bytes[...])
        at = jnp.where(batch.spelling > 0, batch.spelling, 256)  # padding adds to no row
        states = self.speller.recur([_take(table, at) for table in by_byte], sizes)
        is_last = jnp.arange(states.shape[1])[None] == sizes[:, None] - 1
        forward = jnp.sum(states[..., :_BYTE_HIDDEN] * is_last[..., None], axis=1)
        known = (dropout(jnp.ones(len(sizes)), self.config.word_dropout, key) > 0) & (
            batch.rows > 0
        )
        words = _take(self.words[...], jnp.where(known, batch.rows, len(self.words)))
        return jnp.hstack([words, forward, states[:, 0, _BYTE_HIDDEN:]])

    def __call__(self, batch: Batch, key: Key = None) -> list[LayerOutput]:
        """Give each layer's output. The last has the five tags."""
        keys = [None] * 4 if key is None else list(jax.random.split(key, 4))
        rate = self.config.dropout
        states = dropout(self._embed(batch, keys[0]), rate, keys[1])  # so far, of types
        outputs = []
        for number, layer in enumerate(self.layers):
            projected = layer.lstm.project(states)
            if number == 0:
                projected = [_take(by_type, batch.types) for by_type in projected]
            states = dropout(layer.lstm.recur(projected, batch.real), rate, keys[2 + number])
            outputs.append(layer.predict(states, batch))
        return outputs

    def score_spans(self, last: LayerOutput, batch: Batch) -> Float[Array, "row time length"]:
        logits = span_logits(last.log_probabilities, batch.allowed)
        return logits if self.phrases is None else logits + self.phrases(batch.counts)

    def loss(self, batch: Batch, key: Key) -> tuple[Array, Array]:
        """Give Eq. 8 or 9, summed over posts, and the number of posts."""
        config, outputs, real = self.config, self(batch, key), batch.real
        human = config.attention == "human"
        weights = (
            _HUMAN_WEIGHTS[config.joint] if human else [(1 / len(outputs), 0.0)] * len(outputs)
        )
        total = jnp.zeros(())
        for output, (word_weight, gaze_weight) in zip(outputs, weights, strict=True):
            n_tag = output.log_probabilities.shape[-1]
            wanted = jax.nn.one_hot(jnp.minimum(batch.labels, n_tag - 1), n_tag)
            if config.loss == "squared":
                errors = (jnp.exp(output.log_probabilities) - wanted) ** 2
            else:
                errors = -wanted * output.log_probabilities
            total += word_weight * jnp.sum(errors * real[..., None])
            if human:
                total += gaze_weight * jnp.sum(self._gaze_errors(output, batch) ** 2 * real)
        if config.constrained:
            logits = self.score_spans(outputs[-1], batch)
            total -= jnp.sum(_log_softmax_in_post(logits, batch) * batch.gold)
        n_post = jnp.sum(real[:, 0]) + jnp.sum(real[:, 1:] & ~real[:, :-1])
        return total, n_post

    def _gaze_errors(self, output: LayerOutput, batch: Batch) -> Array:
        assert output.raw_attention is not None and output.attention is not None
        if self.config.gaze_loss == "raw":
            return output.raw_attention - batch.gaze
        return output.attention - batch.gaze / _sum_of_post(batch.gaze, batch).clip(1e-9)


def _take(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="fill", fill_value=0)

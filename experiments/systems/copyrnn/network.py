"""A bidirectional GRU encoder, and a GRU decoder with attention and copying.

Words are numbered within a document: the vocabulary first, and then one number for each place in
the source, which a word outside the vocabulary takes from its first occurrence.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from experiments.systems.copyrnn.config import GeneratorConfig
from experiments.systems.gru import gru_step
from glocal_jax.nn import dropout

PAD, END, UNKNOWN = range(3)  # END also stands before a phrase's first word
N_SPECIAL = 3
NEVER = -1e9  # a logit that softmax turns into zero, with a finite gradient

Key = PRNGKeyArray | None  # None turns dropout off


class Batch(NamedTuple):
    source: Int[Array, "document place"]
    targets: Int[Array, "document phrase step"]  # words, END, then PAD


class Memory(NamedTuple):
    """An encoded source."""

    source: Int[Array, "document place"]
    states: Float[Array, "document place hidden"]
    copy_keys: Float[Array, "document place hidden"]
    start: Float[Array, "document hidden"]  # the decoder's first state


class Logits(NamedTuple):
    """One softmax spans both, so writing and copying compete."""

    write: Float[Array, "*shape vocabulary"]
    copy: Float[Array, "*shape place"]

    @property
    def normaliser(self) -> Float[Array, "*shape"]:
        return jnp.logaddexp(*(jax.nn.logsumexp(part, axis=-1) for part in self))


def _fold(key: Key, number: int) -> Key:
    return None if key is None else jax.random.fold_in(key, number)


def _scores(queries: Array, keys: Array, allowed: Bool[Array, "document _ place"]) -> Array:
    return jnp.where(allowed, jnp.einsum("dph,dsh->dps", queries, keys), NEVER)


class CopyRNN(nnx.Module):
    """It departs from the paper in two ways, both to save time.

    Attention is a bilinear form, and the output layer shares the embeddings' weights.
    """

    def __init__(
        self, config: GeneratorConfig, start: Float[np.ndarray, "word width"], rngs: nnx.Rngs
    ) -> None:
        """`start` is added to small random embeddings."""
        (n_word, width), half = start.shape, max(config.hidden // 2, 1)
        hidden, self.rate = 2 * half, config.dropout
        noise = jax.random.uniform(rngs.params(), start.shape, minval=-0.1, maxval=0.1)
        self.embeddings, self.word_bias = nnx.Param(start + noise), nnx.Param(jnp.zeros(n_word))
        self.inputs = nnx.List(nnx.Linear(width, 3 * half, rngs=rngs) for _ in range(2))
        self.recurrent = nnx.List(nnx.Linear(half, 3 * half, rngs=rngs) for _ in range(2))
        self.bridge = nnx.Linear(hidden, hidden, rngs=rngs)
        self.query = nnx.Linear(hidden, hidden, rngs=rngs)
        self.copy_key = nnx.Linear(hidden, hidden, rngs=rngs)
        self.decoder_input = nnx.Linear(width + 2 * hidden, 3 * hidden, rngs=rngs)
        self.decoder_recurrent = nnx.Linear(hidden, 3 * hidden, rngs=rngs)
        self.readout = nnx.Linear(2 * hidden, width, rngs=rngs)

    @property
    def n_word(self) -> int:
        return len(self.word_bias)

    def _embed(self, words: Array, key: Key) -> Array:
        rows = self.embeddings[...][jnp.where(words < self.n_word, words, UNKNOWN)]
        return dropout(rows, self.rate, key)

    def _read(self, direction: int, x: Array, real: Array) -> tuple[Array, Array]:
        def step(state: Array, at: tuple[Array, Array]) -> tuple[Array, Array]:
            new = gru_step(state, at[0], self.recurrent[direction](state))
            return (jnp.where(at[1][:, None], new, state),) * 2

        projected = self.inputs[direction](x)
        start = jnp.zeros_like(projected[0, :, : projected.shape[-1] // 3])
        return jax.lax.scan(step, start, (projected, real), reverse=bool(direction))

    def encode(self, source: Int[Array, "document place"], key: Key = None) -> Memory:
        x = self._embed(source.T, key)
        lasts, states = zip(*(self._read(n, x, source.T != PAD) for n in range(2)), strict=True)
        joined = jnp.concatenate(states, axis=-1).swapaxes(0, 1)
        start = jnp.tanh(self.bridge(jnp.concatenate(lasts, axis=-1)))
        return Memory(source, joined, jnp.tanh(self.copy_key(joined)), start)

    def decode(
        self,
        memory: Memory,
        state: Float[Array, "document phrase hidden"],
        word: Int[Array, "document phrase"],
        key: Key = None,
    ) -> tuple[Float[Array, "document phrase hidden"], Logits]:
        """Take each phrase's last word, and give its next state and the next word's logits."""
        real = (memory.source != PAD)[:, None]
        attention = jax.nn.softmax(_scores(self.query(state), memory.states, real))
        # CopyNet's selective read (Gu et al. 2016): the places that the word may be copied from.
        holds = memory.source[:, None] == word[..., None]
        copied = jax.nn.softmax(_scores(state, memory.copy_keys, holds)) * holds
        context, read = (jnp.einsum("dps,dsh->dph", w, memory.states) for w in (attention, copied))
        x = jnp.concatenate([self._embed(word, _fold(key, 0)), context, read], axis=-1)
        state = gru_step(state, self.decoder_input(x), self.decoder_recurrent(state))
        seen = dropout(jnp.concatenate([state, context], axis=-1), self.rate, _fold(key, 1))
        write = self.readout(seen) @ self.embeddings[...].T + self.word_bias[...][None, None]
        copy = _scores(state, memory.copy_keys, real)
        return state, Logits(write.astype(jnp.float32), copy.astype(jnp.float32))

    def __call__(self, batch: Batch, key: Key = None) -> Float[Array, "document phrase"]:
        """Give each target phrase's log probability. Its phrases share a document's encoding."""
        memory, targets = self.encode(batch.source, _fold(key, 0)), batch.targets

        def step(carried: tuple[Array, Array], at: tuple[Array, Array]) -> tuple[tuple, Array]:
            number, wanted = at
            own = None if key is None else jax.random.fold_in(key, number + 1)
            state, logits = self.decode(memory, *carried, own)
            written = jnp.take_along_axis(
                logits.write, wanted[..., None], axis=-1, mode="fill", fill_value=NEVER
            )
            copies = jnp.where(memory.source[:, None] == wanted[..., None], logits.copy, NEVER)
            chosen = Logits(written, copies).normaliser - logits.normaliser
            return (state, wanted), jnp.where(wanted != PAD, chosen, 0)

        state = jnp.repeat(memory.start[:, None], targets.shape[1], axis=1)
        steps = jnp.arange(targets.shape[2]), jnp.moveaxis(targets, 2, 0)
        return jax.lax.scan(step, (state, jnp.full_like(targets[..., 0], END)), steps)[1].sum(0)

    def loss(self, batch: Batch, key: Key) -> tuple[Array, Array]:
        """Give the summed negative log likelihood, and the number of phrases."""
        return -self(batch, key).sum(), jnp.sum(batch.targets[..., 0] != PAD)

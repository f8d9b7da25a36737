"""A bidirectional LSTM which padding cannot affect."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from glocal_jax.ops import LSTM_BACKENDS
from glocal_jax.ops.lstm.operands import Recurrence
from glocal_jax.ops.lstm.recurrence import recur


class _Weights(nnx.Module):
    def __init__(self, in_features: int, hidden: int, rngs: nnx.Rngs) -> None:
        def uniform(*shape: int) -> nnx.Param:
            bound = hidden**-0.5
            return nnx.Param(jax.random.uniform(rngs.params(), shape, jnp.float32, -bound, bound))

        self.kernel = uniform(in_features, 4 * hidden)
        self.recurrent_kernel = uniform(hidden, 4 * hidden)
        self.bias = nnx.Param(jnp.zeros(4 * hidden, jnp.float32))


class BiLSTM(nnx.Module):
    """An LSTM each way, with the gates in PyTorch's order: input, forget, cell, output.

    `forward` and `backward` each hold `kernel` [in, 4 x hidden], `recurrent_kernel`
    [hidden, 4 x hidden] and `bias`. Derivatives are in reverse mode.

    The recurrence is a `lax.scan`, or the C++ kernel: "auto" takes that for float32 on CPU.
    """

    def __init__(
        self, in_features: int, hidden: int, *, backend: str = "auto", rngs: nnx.Rngs
    ) -> None:
        LSTM_BACKENDS.check(backend)
        self.backend = backend
        self.forward = _Weights(in_features, hidden, rngs)
        self.backward = _Weights(in_features, hidden, rngs)

    def __call__(
        self, x: Float[Array, "batch time feature"], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch time both_ways"]:
        """Give both directions' states side by side. They are zero past each row's length."""
        x = jnp.asarray(x, self.forward.kernel.dtype)
        if x.ndim != 3 or jnp.shape(jnp.asarray(lengths)) != x.shape[:1]:
            raise ValueError("expected x of shape [batch, time, feature], and one length a row")
        real = jnp.arange(x.shape[1])[None] < jnp.asarray(lengths)[:, None]
        return self.recur(self.project(jnp.where(real[..., None], x, 0)), lengths)

    def project(self, x: Float[Array, "*shape feature"]) -> list[Float[Array, "*shape gate"]]:
        """Give each direction's input product. A tagger can do this once for each word type."""
        flat = x.reshape(-1, x.shape[-1])
        products = (flat @ w.kernel[...] + w.bias[...][None] for w in (self.forward, self.backward))
        return [p.reshape(*x.shape[:-1], p.shape[-1]) for p in products]

    def recur(
        self, projected: list[Float[Array, "batch time gate"]], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch time both_ways"]:
        """Run the recurrence on the result of `project`."""
        kernels = tuple(w.recurrent_kernel[...] for w in (self.forward, self.backward))
        inputs = tuple(jnp.asarray(p, kernels[0].dtype) for p in projected)
        return recur(Recurrence(inputs, kernels, jnp.asarray(lengths, jnp.int32)), self.backend)

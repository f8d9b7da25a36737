"""A bidirectional LSTM which padding cannot affect."""

import jax
import jax.numpy as jnp
from flax import nnx
from flax.typing import Initializer, PrecisionLike
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from glocal_jax.nn.common.modules import ConstructorSignature
from glocal_jax.ops import LSTM_BACKENDS
from glocal_jax.ops.lstm.operands import Recurrence
from glocal_jax.ops.lstm.recurrence import recur


class _Weights(nnx.Module):
    def __init__(
        self, in_features: int, hidden: int, kernel_init: Initializer | None, rngs: nnx.Rngs
    ) -> None:
        def uniform(key: Array, shape: tuple[int, int], dtype: DTypeLike) -> Array:
            return jax.random.uniform(key, shape, dtype, -(hidden**-0.5), hidden**-0.5)

        def kernel(rows: int) -> nnx.Param:
            init = kernel_init or uniform
            return nnx.Param(init(rngs.params(), (rows, 4 * hidden), jnp.float32))

        self.kernel = kernel(in_features)
        self.recurrent_kernel = kernel(hidden)
        self.bias = nnx.Param(jnp.zeros(4 * hidden, jnp.float32))


def _affine(x: Array, kernel: Array, bias: Array, precision: PrecisionLike) -> Array:
    """Give `x kernel + bias`, as one product of two matrices unless a mesh splits `x`."""
    rows = x if any(jax.typeof(x).sharding.spec) else x.reshape(-1, x.shape[-1])
    product = jnp.matmul(rows, kernel, precision=precision)
    product += jnp.expand_dims(bias, tuple(range(rows.ndim - 1)))
    return product.reshape(*x.shape[:-1], len(bias))


class BiLSTM(nnx.Module):
    """An LSTM in each direction, which padding cannot affect even if it holds NaN.

    With the gates in PyTorch's order, each direction computes:

        i, f, g, o = split(x_t W + h_(t-1) U + bias)
        c_t = sigmoid(f) c_(t-1) + sigmoid(i) tanh(g),    h_t = sigmoid(o) tanh(c_t)

    `forward` and `backward` each hold W as `kernel` [in, 4 * hidden], U as `recurrent_kernel`
    [hidden, 4 * hidden], and `bias`. With the same weights it gives `torch.nn.LSTM`'s outputs and
    gradients. Derivatives are in reverse mode.

    Args:
        in_features: the width of the input.
        hidden: the width of each direction's state.
        backend: "native" is a C++ kernel for float32 on CPU, which spends no work on padding and
            has first derivatives. "scan" is one `lax.scan`, on any device, with derivatives of any
            order. "auto" takes the kernel where it can run.
        kernel_init: makes each W and U, as in Flax. By default they are uniform within
            `hidden ** -0.5` of zero, as in PyTorch.
        precision: of the matrix products, as in Flax. The C++ kernel's are always in float32.
        rngs: the source of the initial weights.

    Example:
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from glocal_jax import nn
        >>> layer = nn.BiLSTM(5, 8, rngs=nnx.Rngs(0))
        >>> layer(jnp.ones((2, 7, 5)), lengths=jnp.array([7, 3])).shape
        (2, 7, 16)
    """

    __signature__ = ConstructorSignature()

    def __init__(
        self,
        in_features: int,
        hidden: int,
        *,
        backend: str = "auto",
        kernel_init: Initializer | None = None,
        precision: PrecisionLike = None,
        rngs: nnx.Rngs,
    ) -> None:
        LSTM_BACKENDS.check(backend)
        self.backend = backend
        self.precision = precision
        self.forward = _Weights(in_features, hidden, kernel_init, rngs)
        self.backward = _Weights(in_features, hidden, kernel_init, rngs)

    def __call__(
        self, x: Float[Array, "batch time feature"], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch time both_ways"]:
        """Run both directions.

        Args:
            x: [batch, time, in_features], padded at the end.
            lengths: [batch], each sequence's length.

        Returns:
            [batch, time, 2 * hidden]: the two states side by side, and zeros past each length.
        """
        x = jnp.asarray(x, self.forward.kernel.dtype)
        if x.ndim != 3 or jnp.shape(jnp.asarray(lengths)) != x.shape[:1]:
            raise ValueError("expected x of shape [batch, time, feature], and one length a row")
        real = jnp.arange(x.shape[1])[None] < jnp.asarray(lengths)[:, None]
        return self.recur(self.project(jnp.where(real[..., None], x, 0)), real)

    def project(self, x: Float[Array, "*shape feature"]) -> list[Float[Array, "*shape gate"]]:
        """Multiply the inputs by W: a call's first half, which can be done once for each word type.

        Args:
            x: [..., in_features].

        Returns:
            `x W + bias` for each direction, [..., 4 * hidden].
        """
        weights = [(w.kernel[...], w.bias[...]) for w in (self.forward, self.backward)]
        return [_affine(x, kernel, bias, self.precision) for kernel, bias in weights]

    def recur(
        self,
        projected: list[Float[Array, "batch time gate"]],
        lengths: Int[Array, " batch"] | Bool[Array, "batch time"],
    ) -> Float[Array, "batch time both_ways"]:
        """Run the recurrence on projected inputs: a call's second half.

        Args:
            projected: the result of `project`, each [batch, time, 4 * hidden].
            lengths: [batch], each sequence's length. To pack several sequences in a row, give a
                mask [batch, time] instead, which is False in at least one place between them.

        Returns:
            The same as a call.
        """
        kernels = tuple(w.recurrent_kernel[...] for w in (self.forward, self.backward))
        inputs = tuple(jnp.asarray(p, kernels[0].dtype) for p in projected)
        real = jnp.asarray(lengths)
        if real.ndim == 1:
            real = jnp.arange(inputs[0].shape[1])[None] < real[:, None]
        return recur(Recurrence(inputs, kernels, real.astype(bool)), self.backend, self.precision)

"""Describe a layer's parameters, and draw their initial values.

A layer's *layout* gives each parameter's name, initialiser and shape. The layer's `init_` function
and its Linen module both draw from it.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

import jax
import jax.numpy as jnp
from flax import linen, nnx
from flax.typing import Initializer
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

from glocal_jax.settings import whole_number

Layout: TypeAlias = dict[str, tuple[Initializer, tuple[int, ...]]]
Params: TypeAlias = Mapping[str, Array]
InFeatures: TypeAlias = int | tuple[int, int]  # one width, or the senders' and the receivers'
Reduction: TypeAlias = Literal["sum", "mean", "max"]

glorot = jax.nn.initializers.glorot_uniform()


def check_sizes(**sizes: object) -> None:
    for name, size in sizes.items():
        whole_number(name, size, least=1)


def check_reduction(name: str, reduction: str) -> None:
    if reduction not in get_args(Reduction):
        raise ValueError(f"{name} must be one of {get_args(Reduction)}, not {reduction!r}")


def is_pair(in_features: InFeatures) -> bool:
    return isinstance(in_features, tuple | list)


def one_width(in_features: InFeatures) -> int:
    """Check the input width of a layer whose senders and receivers are the same nodes."""
    if is_pair(in_features):
        raise ValueError(
            f"in_features must be one number, not {in_features}: this layer is not bipartite"
        )
    return two_widths(in_features)[0]


def two_widths(in_features: InFeatures, shared: bool = False) -> tuple[int, int]:
    """Give the senders' width and the receivers', which must be equal if a kernel is `shared`."""
    widths = in_features if isinstance(in_features, tuple | list) else (in_features, in_features)
    if len(widths) != 2:
        raise ValueError(f"in_features must be one number or a pair, not {in_features}")
    of_senders, of_receivers = (whole_number("in_features", width, least=1) for width in widths)
    if shared and of_senders != of_receivers:
        raise ValueError(f"share_weights needs senders and receivers of one width, not {widths}")
    return of_senders, of_receivers


def bias_layout(size: int, use_bias: bool, name: str = "bias") -> Layout:
    return {name: (jax.nn.initializers.zeros, (size,))} if use_bias else {}


def linear_layout(
    name: str, inputs: int, outputs: int, kernel_init: Initializer | None, bias: str | None = None
) -> Layout:
    """Lay out a kernel, and a bias if one is named. By default they are drawn as in PyTorch."""
    bound = inputs**-0.5

    def uniform(key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    layout: Layout = {name: (kernel_init or uniform, (inputs, outputs))}
    if bias:
        layout[bias] = uniform, (outputs,)
    return layout


def unpartitioned(kernel_init: Initializer) -> Initializer:
    """Undo Flax's `with_partitioning`, for a kernel of one column, which cannot be split."""

    def initialiser(*arguments: Any) -> Array:
        value = kernel_init(*arguments)
        if isinstance(value, nnx.VariableMetadata):
            return value.raw_value
        return value.value if isinstance(value, linen.Partitioned) else value

    return initialiser


def initialise(
    layout: Layout, key: PRNGKeyArray, dtype: DTypeLike = jnp.float32
) -> dict[str, Array]:
    """Draw each parameter. Its values follow from its place, so add new ones at a layout's end."""
    return {
        name: initialiser(jax.random.fold_in(key, number), shape, dtype)
        for number, (name, (initialiser, shape)) in enumerate(layout.items())
    }

"""A layer's layout: its parameters' names, initialisers and shapes."""

import numbers
from collections.abc import Callable
from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

Initialiser = Callable[[PRNGKeyArray, tuple[int, ...], DTypeLike], Array]
Layout = dict[str, tuple[Initialiser, tuple[int, ...]]]
Params = dict[str, Array]
InFeatures = int | tuple[int, int]  # one width, or the senders' and the receivers'
Reduction = Literal["sum", "mean", "max"]

glorot = jax.nn.initializers.glorot_uniform()


def check_sizes(**sizes: object) -> None:
    for name, size in sizes.items():
        if not isinstance(size, numbers.Integral) or int(size) < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {size!r}")


def check_reduction(name: str, reduction: str) -> None:
    if reduction not in get_args(Reduction):
        raise ValueError(f"{name} must be one of {get_args(Reduction)}, not {reduction!r}")


def one_width(in_features: InFeatures) -> int:
    """Check the input width of a layer whose senders and receivers are the same nodes."""
    if isinstance(in_features, tuple):
        raise ValueError(
            f"in_features must be one number, not {in_features}: this layer is not bipartite"
        )
    check_sizes(in_features=in_features)
    return in_features


def two_widths(in_features: InFeatures, shared: bool = False) -> tuple[int, int]:
    """Give the senders' width and the receivers', which must be equal if a kernel is `shared`."""
    widths = in_features if isinstance(in_features, tuple) else (in_features, in_features)
    if len(widths) != 2:
        raise ValueError(f"in_features must be one number or a pair, not {in_features}")
    for width in widths:
        check_sizes(in_features=width)
    if shared and widths[0] != widths[1]:
        raise ValueError(f"share_weights needs senders and receivers of one width, not {widths}")
    return widths


def bias_layout(size: int, use_bias: bool, name: str = "bias") -> Layout:
    return {name: (jax.nn.initializers.zeros, (size,))} if use_bias else {}


def linear_layout(name: str, inputs: int, outputs: int, bias: str | None = None) -> Layout:
    """Lay out a kernel, and a bias if one is named, drawn as PyTorch draws a `Linear`'s."""
    bound = inputs**-0.5

    def uniform(key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    layout: Layout = {name: (uniform, (inputs, outputs))}
    if bias:
        layout[bias] = uniform, (outputs,)
    return layout


def initialise(layout: Layout, key: PRNGKeyArray, dtype: DTypeLike = jnp.float32) -> Params:
    """A parameter's values follow from its place in the layout, so add new ones at the end."""
    return {
        name: initialiser(jax.random.fold_in(key, number), shape, dtype)
        for number, (name, (initialiser, shape)) in enumerate(layout.items())
    }

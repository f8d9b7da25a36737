"""A layer's layout: its parameters' names, initialisers and shapes, for NNX, Linen and `init`."""

import numbers
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

Layout = dict[str, tuple[Callable, tuple[int, ...]]]
Params = dict[str, Array]

glorot = jax.nn.initializers.glorot_uniform()


def check_sizes(**sizes: Any) -> None:
    for name, size in sizes.items():
        if isinstance(size, tuple | list):
            raise ValueError(
                f"{name} must be one number, not {size}: there are no bipartite layers, so project "
                "both kinds of node to one width and put them in one graph"
            )
        if not isinstance(size, numbers.Integral) or int(size) < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {size!r}")


def bias_layout(size: int, use_bias: bool, name: str = "bias") -> Layout:
    return {name: (jax.nn.initializers.zeros, (size,))} if use_bias else {}


def initialise(layout: Layout, key: PRNGKeyArray, dtype: Any = jnp.float32) -> Params:
    """A parameter's values follow from its place in the layout, so add new ones at the end."""
    return {
        name: initialiser(jax.random.fold_in(key, number), shape, dtype)
        for number, (name, (initialiser, shape)) in enumerate(layout.items())
    }

"""The graph layers' parameters: names, shapes and initialisers, shared by NNX, Linen and `init`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

Layout = dict[str, tuple[Callable, tuple[int, ...]]]
Params = dict[str, Array]

_glorot = jax.nn.initializers.glorot_uniform()
_zeros = jax.nn.initializers.zeros


def _check_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise ValueError(f"{name} must be at least 1, not {size}")


def attention_layout(
    in_features: int, out_features: int, heads: int, concat: bool, use_bias: bool, additive: bool
) -> Layout:
    _check_positive(in_features=in_features, out_features=out_features, heads=heads)
    layout: Layout = {
        "kernel": (_glorot, (in_features, heads * out_features)),
        "sender_attention": (_glorot, (heads, out_features)),
        "receiver_attention": (_glorot, (heads, out_features)),
    }
    if additive:
        layout["beta_kernel"] = layout["kernel"]
    if use_bias:
        layout["bias"] = (_zeros, (heads * out_features if concat else out_features,))
    return layout


def gcn_layout(in_features: int, out_features: int, use_bias: bool) -> Layout:
    _check_positive(in_features=in_features, out_features=out_features)
    bias: Layout = {"bias": (_zeros, (out_features,))} if use_bias else {}
    return {"kernel": (_glorot, (in_features, out_features))} | bias


def chebyshev_layout(in_features: int, out_features: int, order: int, use_bias: bool) -> Layout:
    _check_positive(order=order)
    each_term = jax.nn.initializers.glorot_uniform(batch_axis=0)
    kernel: Layout = {"kernel": (each_term, (order, in_features, out_features))}
    return gcn_layout(in_features, out_features, use_bias) | kernel


def initialise(layout: Layout, key: PRNGKeyArray, dtype: Any = jnp.float32) -> Params:
    return {
        name: initialiser(jax.random.fold_in(key, number), shape, dtype)
        for number, (name, (initialiser, shape)) in enumerate(layout.items())
    }

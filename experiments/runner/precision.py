"""Mixed precision: a network computes in bfloat16, while its weights and its loss stay float32."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx


def _cast(tree: Any, dtype: Any) -> Any:
    def cast(x: Any) -> Any:
        return jnp.asarray(x, dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x

    return jax.tree.map(cast, tree)


@functools.cache
def _mixed(plain: type) -> type:
    def call(self: nnx.Module, batch: Any, key: Any = None) -> Any:
        graphdef, state = nnx.split(self)
        half = nnx.merge(graphdef, _cast(state, jnp.bfloat16))
        return _cast(plain.__call__(half, _cast(batch, jnp.bfloat16), key), jnp.float32)

    return type(plain.__name__, (plain,), {"__call__": call})


def use_bfloat16(network: nnx.Module) -> None:
    """Make `network(batch, key)` cast its weights and batch down, and its output up again."""
    members: list[nnx.Module] = getattr(network, "members", [network])  # an ensemble calls those
    for own in members:
        own.__class__ = _mixed(type(own))

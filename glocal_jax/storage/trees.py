"""Turn a pytree into named NumPy arrays, and back. Random keys are stored as their data."""

from collections.abc import Mapping

import jax
import numpy as np
from jaxtyping import Array, PyTree

Arrays = dict[str, np.ndarray]


def is_key(leaf: object) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def name_of(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _plain(leaf: Array) -> Array:
    return jax.random.key_data(leaf) if is_key(leaf) else leaf


def as_numpy(leaf: Array) -> np.ndarray:
    return np.asarray(_plain(leaf))


def flatten(tree: PyTree, prefix: str) -> Arrays:
    """Name a pytree's arrays by their paths, such as "network.layers.0.kernel"."""
    return {
        f"{prefix}.{name_of(path)}": as_numpy(leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def unflatten(like: PyTree, arrays: Mapping[str, np.ndarray], prefix: str) -> PyTree:
    """Undo `flatten`, given a tree of the same structure and shapes."""

    def restore(path: jax.tree_util.KeyPath, leaf: Array) -> Array | np.ndarray:
        name, shape = f"{prefix}.{name_of(path)}", np.shape(_plain(leaf))
        if name not in arrays or arrays[name].shape != shape:
            raise ValueError(f"it has no array {name} of shape {shape}")
        if is_key(leaf):
            return jax.random.wrap_key_data(
                jax.device_put(arrays[name]), impl=jax.random.key_impl(leaf)
            )
        return arrays[name]

    return jax.tree.map_with_path(restore, like)

"""Tell the leaves of a pytree that are random keys, which are stored as their data."""

import jax


def is_key(leaf: object) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)

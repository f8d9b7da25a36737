"""The C++ twins of the text side's hot loops."""

import functools
from collections.abc import Callable
from typing import Any


@functools.cache
def _extension() -> dict[str, Any]:
    from glocal_jax.ops.ffi import extension  # here, since it imports JAX

    return {} if extension.unavailable() else vars(extension.load())


def compiled(name: str) -> Callable[..., Any] | None:
    """Give a function of ops/ffi/text/bindings.cc, or None if the extension was not built."""
    return _extension().get(name)

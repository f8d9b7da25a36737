"""The C++ twins of the text side's hot loops."""

import functools
import importlib
from collections.abc import Callable
from typing import Any


@functools.cache
def _extension() -> dict[str, Any]:
    try:
        return vars(importlib.import_module("glocal_jax.text._loops"))
    except ImportError:
        return {}


def compiled(name: str) -> Callable[..., Any] | None:
    """Give a function of kernels/bindings.cc, or None if the extension was not built."""
    return _extension().get(name)

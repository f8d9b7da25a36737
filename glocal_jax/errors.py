"""Errors for faults in what a user supplies or has installed."""

import importlib
from typing import Any


class InputError(ValueError):
    """A file, corpus or saved model cannot be used. The message names it and the cause."""


class Note(InputError):
    """Something about a file that its owner should know. Nothing was lost, so nothing failed."""


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {module}: install glocal_jax with its [{extra}] extra"
        ) from error

"""Errors for faults in what a user supplies or has installed."""

import importlib
import importlib.util
from typing import Any


class InputError(ValueError):
    """A file, corpus or saved model cannot be used. The message names it and the cause.

    It is a `ValueError`. The `glocal` command prints its message as one line, with no traceback.

    Example:
        >>> import glocal_jax
        >>> try:
        ...     glocal_jax.load("no-such-model")
        ... except glocal_jax.InputError as error:
        ...     print(error)
        no-such-model: ...
    """


class Note(InputError):
    """A remark about a file that was read in full. It is printed, and is no failure."""


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {module}: install glocal_jax with its [{extra}] extra"
        ) from error


def require_gensim() -> None:
    """Say in one line that gensim is missing, as it is on Python 3.14."""
    if importlib.util.find_spec("gensim") is None:
        raise InputError(
            "training or reading word vectors needs gensim, which is not installed and has no "
            "wheels for Python 3.14: use Python 3.11 to 3.13 for this step"
        )

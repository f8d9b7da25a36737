"""Make a command's second run start quickly."""

import contextlib
import os
import re
import warnings
from pathlib import Path

from glocal_jax.storage.cache import cache_folder

# JAX warns of an entry that it cannot read or write, and then leaves it as it is.
_FAULT = r"Error (reading|writing) persistent compilation cache entry for '([\w.-]+)'"


def _folder() -> Path:
    return cache_folder() / "compiled"


def cache_compilations() -> None:
    """Keep compiled functions on disk, unless the user has set up JAX's cache."""
    import jax

    warnings.filterwarnings("always", _FAULT)
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
        _folder().mkdir(parents=True, exist_ok=True)
        if os.access(_folder(), os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(_folder()))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def after_repair(warning: str) -> str | None:
    """Remove the entries that a warning is about, if any. Give what is left to tell the user."""
    if not (fault := re.match(_FAULT, warning)):
        return warning
    import jax

    if jax.config.values["jax_compilation_cache_dir"] != str(_folder()):
        return warning
    try:
        for entry in _folder().glob(f"{fault[2]}*"):
            entry.unlink(missing_ok=True)
    except OSError:
        return f"{_folder()}: holds a damaged file; delete the folder"
    cause = re.sub(r".*?\[Errno \d+\] ([^:]*).*", r"\1", warning[fault.end() + 2 :]).lower()
    return f"{_folder()}: compiled code cannot be kept: {cause}" if fault[1] == "writing" else None

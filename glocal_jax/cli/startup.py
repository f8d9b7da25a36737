"""Make a command's second run start quickly."""

import contextlib
import os

from glocal_jax.folders import cache_folder


def cache_compilations() -> None:
    """Keep compiled functions on disk, unless the user has set up JAX's cache."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = cache_folder() / "compiled"
    with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

"""Where the package keeps what it can make or fetch again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Give `GLOCAL_CACHE`, else the platform's cache folder."""
    return Path(os.environ.get("GLOCAL_CACHE") or platformdirs.user_cache_dir("glocal_jax"))

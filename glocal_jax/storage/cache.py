"""The cache: where the package keeps what it can make or fetch again."""

import hashlib
import os
from pathlib import Path

import platformdirs

from glocal_jax.storage.folders import written_whole

_HASH_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Give `GLOCAL_CACHE`, else the platform's cache folder."""
    return Path(os.environ.get("GLOCAL_CACHE") or platformdirs.user_cache_dir("glocal_jax"))


def write_entry(path: Path, content: bytes) -> None:
    """Write a cache file whole, with its content's hash in front, so that damage is noticed."""
    with written_whole(path) as file:
        file.writelines([hashlib.sha256(content).digest(), content])


def read_entry(path: Path) -> bytes | None:
    """Give what `write_entry` wrote, or None if the file is absent, unreadable or damaged."""
    try:
        with path.open("rb") as file:
            expected, content = file.read(_HASH_BYTES), file.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).digest() == expected else None

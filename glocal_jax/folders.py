"""Where the package keeps what it can make or fetch again."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import platformdirs


def cache_folder() -> Path:
    """Give `GLOCAL_CACHE`, else the platform's cache folder."""
    return Path(os.environ.get("GLOCAL_CACHE") or platformdirs.user_cache_dir("glocal_jax"))


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Write a file that is whole or absent. An error, as of a full disk, names its folder."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path.parent)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()

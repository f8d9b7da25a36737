"""Find a corpus on disk, or download it to the cache."""

import dataclasses
import errno
import os
import sys
import tempfile
from pathlib import Path

from glocal_jax.errors import InputError
from glocal_jax.readers.archives import is_sound
from glocal_jax.storage.cache import cache_folder


@dataclasses.dataclass(frozen=True)
class Remote:
    """One file of a corpus."""

    url: str
    sha256: str | None = None  # None where no checksum of the upstream file is known

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def locate(folder: str, remotes: tuple[Remote, ...], data: str | Path | None = None) -> Path:
    """Give the path of a corpus, downloading it if need be.

    `data`, or else `GLOCAL_DATA`, is a folder of corpora, each in its own `folder`.
    """
    root = data or os.environ.get("GLOCAL_DATA")
    if root and not Path(root).is_dir():
        raise InputError(f"{root}: the data folder does not exist")
    if root and (local := Path(root, folder)).is_dir() and any(local.iterdir()):
        return local
    cached = cache_folder() / "corpora" / folder
    # Never the cache, where a download may replace it.
    target = Path(root, folder) if root else f"DIR/{folder}, and set GLOCAL_DATA to DIR"
    if not remotes:
        raise InputError(f"{folder} cannot be downloaded. Put your copy in {target}.")
    for remote in remotes:
        try:
            _fetch(remote, cached)
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(f"{cached}: the disk is full") from error
            cause = "the checksum differs" if type(error) is ValueError else type(error).__name__
            urls = " and ".join(r.url for r in remotes)
            raise InputError(
                f"{folder}: the download failed ({cause}). Fetch {urls} and put it in {target}."
            ) from error
    return cached


def _fetch(remote: Remote, folder: Path) -> None:
    import pooch

    def retrieve(into: str | Path) -> str:
        known_hash, bar = remote.sha256 and f"sha256:{remote.sha256}", sys.stderr.isatty()
        return pooch.retrieve(remote.url, known_hash, remote.name, into, progressbar=bar)

    path = Path(retrieve(folder))
    # With a checksum, pooch itself replaces a damaged copy.
    if not remote.sha256 and not is_sound(path):
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            Path(retrieve(scratch)).replace(path)

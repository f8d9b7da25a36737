"""Read the parts of a ZIP archive, such as an Office document, within the limits of size."""

import contextlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers import limits

OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # how a .doc or .xls starts, and any Office file that is locked
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    KeyError,
)


@contextlib.contextmanager
def opened_zip(data: bytes, path: str, kind: str) -> Iterator[zipfile.ZipFile]:
    """Open an archive in memory. A fault while it is open says that the file is not `kind`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield archive
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not {kind}, or a damaged one") from error


def unpacked_part(archive: zipfile.ZipFile, name: str, path: str, limit: int) -> bytes:
    """Read one part, unless it unpacks to more than `limit` bytes."""
    limits.check_size(archive.getinfo(name).file_size, limit, path, unpacked=True)
    with archive.open(name) as file:
        return file.read(limit)

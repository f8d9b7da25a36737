"""Read a corpus's files from a folder or an archive, without unpacking anything to disk."""

import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from glocal_jax.errors import InputError
from glocal_jax.readers.decoding import decode

_TAR = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_DAMAGE = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


def _expand(name: PurePosixPath, data: bytes) -> Iterator[tuple[PurePosixPath, bytes]]:
    if name.name.startswith("._") or "__MACOSX" in name.parts:
        return
    folder = name.with_name(name.name.partition(".")[0] or "archive")
    if name.name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield from _expand(folder / entry.filename, zipped.read(entry))
    elif name.name.endswith(_TAR):
        with tarfile.open(fileobj=io.BytesIO(data), mode="r|*") as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield from _expand(folder / member.name, file.read())
    elif name.suffix == ".gz":
        yield name.with_suffix(""), gzip.decompress(data)
    else:
        yield name, data


def read_files(path: Path) -> dict[PurePosixPath, bytes]:
    """Read every file under `path`. An archive, at any depth, reads as a folder of its name."""
    files: dict[PurePosixPath, bytes] = {}
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_dir():
            continue
        try:
            name = PurePosixPath(file.relative_to(path.parent).as_posix())
            files.update(_expand(name, file.read_bytes()))
        except _DAMAGE as error:
            raise InputError(f"{file}: cannot be read: {error}") from error
    return files


def is_sound(archive: Path) -> bool:
    """Say whether an archive can be read to its end, and holds any file."""
    try:
        return bool(read_files(archive))
    except InputError:
        return False


def numbered_lines(path: str | Path, blank_at_end: bool = False) -> Iterator[tuple[str, str]]:
    """Yield "file, line N" and that line, for each file in or under `path`."""
    for name, data in read_files(Path(path)).items():
        source = Path(path).parent / name if Path(path).is_dir() else path
        lines = re.split(r"\r\n|\r|\n", decode(data, str(source))) + [""] * blank_at_end
        yield from ((f"{source}, line {number}", line) for number, line in enumerate(lines, 1))

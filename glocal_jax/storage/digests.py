"""Short texts that stand for settings, files and code, and change whenever those do."""

import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_BUILT = (".pyc", ".so", ".pyd", ".dylib")  # these differ between machines


def digest(*settings: object) -> str:
    """Digest plain values, by their `repr`."""
    return hashlib.sha256(repr(settings).encode("utf-8", "surrogatepass")).hexdigest()[:12]


def content_digest(source: str | Path | None) -> str | None:
    """Digest a file, or a folder's files and their names. What is no path stands for itself."""
    if source is None:
        return None
    if not Path(source).exists():
        return str(source)
    files = sorted(_files_in(Path(source)))
    return digest(*((file.relative_to(source).as_posix(), _of_file(file)) for file in files))


def code_digest(*patterns: str, root: Path = PACKAGE) -> str:
    """Digest the source and data files that glob patterns find, by default within glocal_jax."""
    found = {file for pattern in patterns for file in root.glob(pattern) if _is_source(file)}
    return digest(*((file.relative_to(root).as_posix(), _of_file(file)) for file in sorted(found)))


def _is_source(path: Path) -> bool:
    is_left_by_a_tool = path.name.startswith(".") or path.parent.name == "__pycache__"
    return path.is_file() and path.suffix not in _BUILT and not is_left_by_a_tool


def _of_file(path: Path) -> str:
    status = path.stat()
    return _read_once(path.resolve(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.cache
def _read_once(path: Path, _stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follow links, as the readers do, but not one that leads back to a folder `above`."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above:
        for entry in path.iterdir():
            yield from _files_in(entry, above | {path.resolve()})

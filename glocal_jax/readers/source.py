"""Open a file for a format's reader: through gzip, decoded, and within the limits of size."""

import contextlib
import dataclasses
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.decoding import decode_blocks

_BLOCK = 1 << 18  # bytes that are read at a time
_OPENING = 1 << 14  # bytes by which a file's format is known
_DECLARES_CODE_PAGE = re.compile(
    r"""(?i)<(?:meta[^>]{0,200}charset|\?xml[^>]{0,50}encoding)=["']?+(?!utf|us-ascii)"""
)
_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a ZIP archive or an Office document",
    b"\x1f\x8b": "a gzip file",
    b"\xd0\xcf\x11\xe0": "an old Office document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"{\\rtf": "an RTF document",
}


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read files."""

    kind: str | None = None  # a key of FORMATS; by default the file's opening and name decide
    text_column: str | None = None  # of records, or several with commas; by default, as declared
    lines: bool = False  # whether each line of a text file is a document
    encoding: str | None = None
    is_word: Callable[[str], bool] | None = None  # a dictionary, to restore a PDF's ligatures


@dataclasses.dataclass(frozen=True)
class Source:
    """An open file, to be read once: as `data`, `text`, `markup`, `markup_blocks` or `lines`."""

    path: str
    how: Reading
    file: io.BufferedReader
    size: int = 0  # in bytes as it is stored; 0 for a pipe

    @property
    def is_compressed(self) -> bool:
        return isinstance(self.file.raw, gzip.GzipFile)

    def opening(self) -> str:
        """Give the first bytes as characters, of which only the ASCII ones are right."""
        head = self.file.peek(_OPENING)[:_OPENING]
        return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin_1")

    def data(self, limit: int | None = None) -> bytes:
        """Read all the bytes, which may be no more than `limit`: by default, that of text."""
        data = io.BytesIO()
        data.writelines(self._blocks(limit or limits.MAX_TEXT_BYTES))
        return data.getvalue()

    def text(self, limit: int | None = None) -> str:
        """Read all the text, of no more than `limit` bytes."""
        return "".join(self._decoded(limit or limits.MAX_TEXT_BYTES))

    def markup(self) -> str:
        """Read HTML or XML, which may declare any encoding."""
        return "".join(self.markup_blocks(limits.MAX_TEXT_BYTES))

    def markup_blocks(self, limit: int | None = None) -> Iterator[str]:
        """Stream HTML or XML, by default of any size."""
        return self._decoded(limit, bool(_DECLARES_CODE_PAGE.search(self.opening())))

    def lines(self, longest: int | None = None) -> Iterator[str]:
        """Stream the lines with their ends. One that is too long is cut, but stays too long."""
        return _lines(self._decoded(None), longest or limits.MAX_CHARACTERS)

    def _decoded(self, limit: int | None, declared: bool = False) -> Iterator[str]:
        self._check_is_text()
        return decode_blocks(self._blocks(limit), self.path, self.how.encoding, declared)

    def _blocks(self, limit: int | None) -> Iterator[bytes]:
        """Stream the bytes, in blocks that end with a line or at least with a UTF-8 character."""
        if limit and self.is_compressed:
            limit = min(limit, limits.MAX_ARCHIVE_BYTES)
        elif limit:
            limits.check_size(self.size, limit, self.path, unpacked=False)
        n_byte = 0
        while block := self.file.read(_BLOCK) + self.file.readline(_BLOCK):
            for _ in range(3 * (not block.endswith(b"\n"))):
                if b"\x80" <= self.file.peek(1)[:1] < b"\xc0":  # it continues a character
                    block += self.file.read(1)
            n_byte += len(block)
            if limit:
                limits.check_size(n_byte, limit, self.path, self.is_compressed)
            yield block

    def _check_is_text(self) -> None:
        start = self.file.peek(8)
        for signature, kind in _NOT_TEXT.items():
            if start.startswith(signature):
                raise InputError(f"{self.path}: not a text file: it is {kind}")


def _lines(blocks: Iterable[str], longest: int) -> Iterator[str]:
    pieces: list[str] = []  # of the last line so far, which the next block may continue
    length = 0
    for block in blocks:
        for piece in io.StringIO(block, newline=""):
            end = pieces[-1][-1] if pieces else ""
            if end == "\n" or (end == "\r" and piece != "\n"):
                yield "".join(pieces)
                pieces, length = [], 0
            pieces.append(piece[-1] if length > longest else piece)
            length += len(piece)
    if pieces:
        yield "".join(pieces)


@contextlib.contextmanager
def opened(path: str, how: Reading) -> Iterator[Source]:
    """Open a file or "-", through gzip if it is compressed, with any fault as an InputError."""
    try:
        with contextlib.ExitStack() as stack:
            raw: Any = (
                sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            )
            file = io.BufferedReader(raw, _BLOCK)
            stack.callback(file.detach)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), _BLOCK))
            yield Source(path, how, file, 0 if path == "-" else Path(path).stat().st_size)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short") from error
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error

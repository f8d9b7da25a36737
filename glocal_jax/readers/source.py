"""An open file, as each format's reader gets it."""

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
from glocal_jax.readers.decoding import decode, decode_blocks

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
    text_column: str = "text"  # of a table or a JSON object
    lines: bool = False  # whether each line of a text file is a document
    encoding: str | None = None
    is_word: Callable[[str], bool] | None = None  # a dictionary, to restore a PDF's ligatures


@dataclasses.dataclass(frozen=True)
class Source:
    """Its content can be taken once: as `data`, `text`, `markup`, `markup_blocks` or `lines`."""

    path: str
    how: Reading
    file: io.BufferedReader

    @property
    def is_compressed(self) -> bool:
        return isinstance(self.file.raw, gzip.GzipFile)

    def opening(self) -> str:
        """Give the first bytes as characters, of which only the ASCII ones are right."""
        head = self.file.peek(_OPENING)[:_OPENING]
        return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin_1")

    def data(self, limit: int = limits.MAX_TEXT_BYTES) -> bytes:
        """Read up to `limit` bytes. A compressed file always has the limit of text."""
        limit = limits.MAX_TEXT_BYTES if self.is_compressed else limit
        data = io.BytesIO()
        while block := self.file.read(_BLOCK):
            data.write(block)
            limits.check_size(data.tell(), limit, self.path, self.is_compressed)
        return data.getvalue()

    def text(self, limit: int = limits.MAX_TEXT_BYTES) -> str:
        self._check_is_text()
        return decode(self.data(limit), self.path, self.how.encoding)

    def markup(self) -> str:
        """Read HTML or XML, which may declare any encoding."""
        return "".join(self.markup_blocks(whole=True))

    def markup_blocks(self, whole: bool = False) -> Iterator[str]:
        self._check_is_text()
        declared = bool(_DECLARES_CODE_PAGE.search(self.opening()))
        blocks = [self.data()] if whole else self._blocks()
        return decode_blocks(blocks, self.path, self.how.encoding, declared)

    def lines(self) -> Iterator[str]:
        """Stream the lines with their ends. One over the limit is cut, but stays over it."""
        self._check_is_text()
        return _lines(decode_blocks(self._blocks(), self.path, self.how.encoding))

    def _blocks(self) -> Iterator[bytes]:
        """Read on to a line's end, so that a block's encoding is judged by whole lines."""
        while block := self.file.read(_BLOCK):
            yield block + self.file.readline(_BLOCK)

    def _check_is_text(self) -> None:
        start = self.file.peek(8)
        for signature, kind in _NOT_TEXT.items():
            if start.startswith(signature):
                raise InputError(f"{self.path}: not a text file: it is {kind}")


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    line = ""  # the last so far, which the next block may continue
    for block in blocks:
        for piece in io.StringIO(block, newline=""):
            if line.endswith("\n") or (line.endswith("\r") and piece != "\n"):
                yield line
                line = ""
            is_too_long = len(line) > limits.MAX_CHARACTERS
            line = line[:-1] + piece[-1] if is_too_long else line + piece
    if line:
        yield line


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
            yield Source(path, how, file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short") from error
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error

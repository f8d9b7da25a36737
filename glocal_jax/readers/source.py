"""An open file, as each format's reader gets it."""

import contextlib
import dataclasses
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glocal_jax.errors import InputError
from glocal_jax.readers import limits
from glocal_jax.readers.decoding import SAMPLE, decode, decode_lines, is_utf_8

_OPENING = 1 << 14
_DECLARED = re.compile(rb"(?i)<(?:meta[^>]{0,200}charset|\?xml[^>]{0,50}encoding)=[\"']?([\w-]+)")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read files."""

    kind: str | None = None  # a key of FORMATS; by default the file's opening and name decide
    text_column: str = "text"  # of a table or a JSON object
    lines: bool = False  # whether each line of a text file is a document
    encoding: str | None = None


@dataclasses.dataclass(frozen=True)
class Source:
    """Its content can be taken once: as `data`, `text`, `markup` or `lines`."""

    path: str
    how: Reading
    file: io.BufferedReader

    def opening(self) -> str:
        """Give the first bytes as characters, of which only the ASCII ones are right."""
        head = self.file.peek(_OPENING)[:_OPENING]
        return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin_1")

    def data(self, limit: int = limits.MAX_TEXT_BYTES) -> bytes:
        """Read up to `limit` bytes. A compressed file always has the limit of text."""
        compressed = isinstance(self.file.raw, gzip.GzipFile)
        limit = limits.MAX_TEXT_BYTES if compressed else limit
        data = io.BytesIO()
        while block := self.file.read(SAMPLE):
            data.write(block)
            limits.check_size(data.tell(), limit, self.path, compressed)
        return data.getvalue()

    def text(self, limit: int = limits.MAX_TEXT_BYTES) -> str:
        return decode(self.data(limit), self.path, self.how.encoding)

    def markup(self) -> str:
        """Trust a declared encoding only where UTF-8 fails: files are saved under old labels."""
        data = self.data()
        declared = _DECLARED.search(data[:2048])
        if declared and not self.how.encoding and not is_utf_8(data):
            with contextlib.suppress(LookupError, ValueError):
                if not re.match(rb"(?i)utf|iso-8859-1$|us-ascii", declared[1]):
                    return data.decode(declared[1].decode())
        return decode(data, self.path, self.how.encoding)

    def lines(self) -> Iterator[str]:
        return decode_lines(self.file, self.path, self.how.encoding)


@contextlib.contextmanager
def opened(path: str, how: Reading) -> Iterator[Source]:
    """Open a file or "-", through gzip if it is compressed, with any fault as an InputError."""
    try:
        with contextlib.ExitStack() as stack:
            raw: Any = (
                sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            )
            file = io.BufferedReader(raw, SAMPLE)
            stack.callback(file.detach)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), SAMPLE))
            yield Source(path, how, file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short") from error
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error

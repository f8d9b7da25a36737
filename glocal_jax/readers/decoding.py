"""Bytes to text, for files as people save them."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.limits import MAX_CHARACTERS, check_length

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a ZIP archive or an Office document",
    b"\x1f\x8b": "a gzip file",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"{\\rtf": "an RTF document",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SAMPLE = 1 << 16


def _wide_encoding(head: bytes) -> str | None:
    """Recognise UTF-16 and -32 by a BOM, or UTF-16 by its zero bytes."""
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    even, odd = head[0:_SAMPLE:2], head[1:_SAMPLE:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.7 * len(zeros) and letters.count(0) < 0.02 * len(letters):
            return encoding
    return None


def _check_is_text(head: bytes, name: str) -> None:
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(f"{name}: not a text file: it is {kind}")
    sample = head[:_SAMPLE].decode(_wide_encoding(head) or "latin-1", "replace")
    # Text taken from PDFs holds stray control characters, so a few are let through.
    strays = int(len(sample) >= 32)
    nulls, controls = sample.count("\0") - strays, len(_CONTROL.findall(sample)) - strays
    if nulls > 0.01 * len(sample) or controls > 0.03 * len(sample):
        raise InputError(f"{name}: not a text file: it holds binary data")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Read bytes that are not UTF-8 as Windows-1252, since pasted files mix the two."""
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("glocal_windows_1252", _as_windows_1252)


def decode_lines(file: io.BufferedReader, name: str) -> Iterator[str]:
    """Stream a file as UTF-8, -16, -32 or Windows-1252. Line ends are kept; a BOM is dropped."""
    head = file.peek(_SAMPLE)
    _check_is_text(head, name)
    encoding = _wide_encoding(head) or "utf-8-sig"
    lines = io.TextIOWrapper(file, encoding, "glocal_windows_1252", newline="")
    try:
        while line := lines.readline(MAX_CHARACTERS + 1):
            check_length(len(line), name)
            yield line
    except UnicodeError as error:
        raise InputError(f"{name}: damaged {encoding} text") from error
    finally:
        with contextlib.suppress(ValueError):  # the caller has closed the file already
            lines.detach()


def decode(data: bytes, name: str) -> str:
    """Decode a whole file, as `decode_lines` does."""
    return "".join(decode_lines(io.BufferedReader(io.BytesIO(data), _SAMPLE), name))

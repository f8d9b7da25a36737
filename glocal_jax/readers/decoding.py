"""Bytes to text."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.limits import MAX_CHARACTERS

SAMPLE = 1 << 18  # bytes that a file is judged by

_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a ZIP archive or an Office document",
    b"\x1f\x8b": "a gzip file",
    b"\xd0\xcf\x11\xe0": "an old Office document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"{\\rtf": "an RTF document",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_WESTERN = ["cp1252", "latin_1"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Read bytes that are not UTF-8 as Windows-1252, since pasted and joined files mix the two."""
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("glocal_windows_1252", _as_windows_1252)


def is_utf_8(data: bytes) -> bool:
    """Say whether no more bytes break UTF-8 than characters need it."""
    text = data.decode(errors="ignore")
    return len(data) - len(text.encode()) <= len(text) - len(text.encode("ascii", "ignore"))


def _encoding(sample: bytes) -> str | None:
    """Choose among the UTFs and Western text only: free, charset-normalizer misnames the latter."""
    wide = sample.count(0) > 1 + len(sample) / 100 or sample[:2] in (b"\xff\xfe", b"\xfe\xff")
    if not wide and is_utf_8(sample):
        return "utf_8"
    from charset_normalizer import from_bytes

    while wide and len(sample) >= SAMPLE // 2 and re.search(rb"[\xd8-\xdb]", sample[-2:]):
        sample = sample[:-4]  # it was cut within a surrogate pair
    best = from_bytes(sample, cp_isolation=_WIDE if wide else _WESTERN, threshold=0.5).best()
    if best is None:
        return None
    return best.encoding if wide else "utf_8"  # whose error handler reads Western bytes


def _checked_encoding(head: bytes, name: str, given: str | None) -> str:
    for signature, kind in _NOT_TEXT.items():
        if head.startswith(signature):
            raise InputError(f"{name}: not a text file: it is {kind}")
    encoding = given or _encoding(head)
    sample = head[: 1 << 16].decode(encoding or "latin_1", "replace")
    # Text taken from PDFs holds stray control characters, so a few are let through.
    strays = int(len(sample) >= 32)
    nulls, controls = sample.count("\0") - strays, len(_CONTROL.findall(sample)) - strays
    if nulls > 0.01 * len(sample) or controls > 0.03 * len(sample):
        cause = f"it holds binary data, or is not in {given}" if given else "it holds binary data"
        raise InputError(f"{name}: not a text file: {cause}")
    if encoding is None:
        raise InputError(
            f"{name}: not Unicode or Western European text; name its code page, as in "
            "--encoding cp1250"
        )
    return encoding


def decode_lines(file: io.BufferedReader, name: str, encoding: str | None = None) -> Iterator[str]:
    """Stream a file's lines with their ends, and without a BOM.

    Of a line that is over the limit, only the start is given, which is itself over the limit.
    """
    encoding = _checked_encoding(file.peek(SAMPLE), name, encoding)
    lines = io.TextIOWrapper(file, encoding, "glocal_windows_1252", newline="")
    try:
        line = lines.readline(MAX_CHARACTERS + 2).removeprefix("\ufeff")
        while rest := line:
            yield line
            while len(rest) > MAX_CHARACTERS and not rest.endswith(("\r", "\n")):
                rest = lines.readline(MAX_CHARACTERS + 1)
            line = lines.readline(MAX_CHARACTERS + 1)
    except UnicodeError as error:
        raise _damaged(name, encoding) from error
    finally:
        with contextlib.suppress(ValueError):  # the caller has closed the file already
            lines.detach()


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode a whole file. Line ends are kept; a BOM is dropped."""
    encoding = _checked_encoding(data[:SAMPLE], name, encoding)
    try:
        return data.decode(encoding, "glocal_windows_1252").removeprefix("\ufeff")
    except UnicodeError as error:
        raise _damaged(name, encoding) from error


def _damaged(name: str, encoding: str) -> InputError:
    return InputError(f"{name}: damaged {encoding} text; --encoding names another encoding")

"""Turn bytes into text. chardet names the encoding, unless the user has."""

import codecs
import re
from collections.abc import Iterable, Iterator

from glocal_jax.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# chardet answers with the nearest of these, so a code page that is left out would be garbled.
# Without ISO-8859-1, it often takes English with one accented name for cp850.
_CODE_PAGES = (
    *("cp1252", "iso-8859-1", "mac-roman", "cp850", "cp1250", "cp1251", "koi8-r", "cp866"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"),
)
# chardet weighs only 16 kB, in which English would drown a few rows of French. So it is shown the
# bytes beyond ASCII, each with 80 bytes on either side.
_AROUND_ACCENTS = re.compile(rb"[\0-\x7f]{0,80}+(?:[\x80-\xff][\0-\x7f]{0,80}+)++")
# On English with a few signs, the code pages' confidences are this close, in any order.
_TIE = 0.015


def _is_mostly_utf8(data: bytes) -> bool:
    """Say whether UTF-8's characters are as many as the stray bytes. chardet allows no stray."""
    valid = data.decode("utf-8", "ignore")
    n_beyond_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
    return n_beyond_ascii >= max(len(data) - len(valid.encode()), 1) and b"\0" not in data


def _detected(data: bytes, declared: bool) -> str:
    import chardet

    if not (declared or data.isascii() or b"\0" in data):  # UTF-16 has zeros
        data = b" ".join(_AROUND_ACCENTS.findall(data))
    ranking = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=None if declared else _UNICODE + _CODE_PAGES,
        prefer_superset=True,
        compat_names=False,
    )
    best = ranking[0]
    if best["encoding"] is None:
        raise UnicodeError("the bytes are not text")
    tied = [each["encoding"] for each in ranking if best["confidence"] - each["confidence"] < _TIE]
    return "cp1252" if "cp1252" in tied else best["encoding"]


def decode_blocks(
    blocks: Iterable[bytes], name: str, encoding: str | None = None, declared: bool = False
) -> Iterator[str]:
    """Decode a stream. Line ends are kept, and a byte order mark is dropped.

    Args:
        blocks: the bytes, in pieces that do not end within a character of UTF-8.
        name: what to call the file in an error.
        encoding: the one that the user named.
        declared: whether it is HTML or XML that names its own code page, which may be any.
    """
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    try:
        for block in blocks:
            if not encoding and _is_mostly_utf8(block):
                text = block.decode("utf-8", "replace")
            else:
                chosen = decoder or codecs.getincrementaldecoder(_detected(block, declared))()
                text = chosen.decode(block)
                # A block of plain ASCII says nothing of the encoding of the rest.
                if declared or not block.isascii() or len(text) != len(block):
                    decoder = chosen
            yield text.removeprefix("\ufeff")
        yield decoder.decode(b"", final=True) if decoder else ""
    except UnicodeError as error:
        raise InputError(
            f"{name}: not a text file, or damaged, or in another encoding; "
            "name that with --encoding, as in --encoding cp1250"
        ) from error


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode a whole file."""
    return "".join(decode_blocks([data], name, encoding))

"""Bytes to text. chardet names the encoding, unless the user has."""

import codecs
from collections.abc import Iterable, Iterator

from glocal_jax.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Only Windows-1252 is read. chardet considers the others so that they are refused, not garbled.
_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("koi8-r", "cp932", "gb18030", "cp949", "big5"),
)
_TIE = 0.08  # in chardet's confidence; on a few words, all the Latin code pages are this close


def _unsettled(name: str) -> InputError:
    return InputError(
        f"{name}: not a text file, or damaged, or in another encoding; "
        "name that with --encoding, as in --encoding cp1250"
    )


def _detected(data: bytes, name: str, declared: bool) -> str:
    import chardet

    ranking = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=None if declared else _UNICODE + _CODE_PAGES,
        prefer_superset=True,
        compat_names=False,
    )
    best = ranking[0]
    tied = [each["encoding"] for each in ranking if best["confidence"] - each["confidence"] < _TIE]
    if "cp1252" in tied:
        return "cp1252"
    if best["encoding"] and (best["encoding"] in _UNICODE or declared or data.isascii()):
        return best["encoding"]
    raise _unsettled(name)


def decode_blocks(
    blocks: Iterable[bytes], name: str, encoding: str | None = None, declared: bool = False
) -> Iterator[str]:
    """Decode a stream. Line ends are kept, and a BOM is dropped.

    Args:
        blocks: the bytes, in pieces.
        name: what to call the file in an error.
        encoding: the one that the user named.
        declared: whether it is HTML or XML that names its own code page, which may be any.
    """
    blocks = iter(blocks)
    try:
        for block in blocks:
            chosen = encoding or _detected(block, name, declared)
            decoder = codecs.getincrementaldecoder(chosen)()
            text = decoder.decode(block)
            yield text.removeprefix("\ufeff")
            # A block of plain ASCII says nothing of the encoding. Any other speaks for the rest.
            if encoding or not block.isascii() or len(text) != len(block):
                yield from map(decoder.decode, blocks)
                yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise _unsettled(name) from error


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode a whole file."""
    return "".join(decode_blocks([data], name, encoding))

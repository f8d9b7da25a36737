"""Bytes to text. chardet names the encoding, unless the user has."""

import codecs
from collections.abc import Iterable, Iterator, Sequence

from glocal_jax.errors import InputError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Each further code page makes a line or two of Windows-1252 likelier to be taken for it.
USUAL_ENCODINGS = (*UNICODE, "cp1252", "cp1250", "cp1251", "cp932", "gb18030")


def _unsettled(name: str) -> InputError:
    return InputError(
        f"{name}: not a text file, or damaged, or in another encoding; "
        "name that with --encoding, as in --encoding cp1250"
    )


def _detected(data: bytes, name: str, candidates: Sequence[str] | None) -> str:
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=candidates,
        prefer_superset=True,
        no_match_encoding=None,
    )
    if found["encoding"] is None:
        raise _unsettled(name)
    return found["encoding"]


def decode_blocks(
    blocks: Iterable[bytes],
    name: str,
    encoding: str | None = None,
    candidates: Sequence[str] | None = USUAL_ENCODINGS,
) -> Iterator[str]:
    """Decode a stream. Line ends are kept, and a BOM is dropped.

    Args:
        blocks: the bytes, in pieces.
        name: what to call the file in an error.
        encoding: the one that the user named.
        candidates: those to choose from otherwise. None allows any, for a file that names its own.
    """
    blocks = iter(blocks)
    try:
        for block in blocks:
            chosen = encoding or _detected(block, name, candidates)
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

"""Read published word vectors as gensim's KeyedVectors: GloVe, word2vec, fastText, ConceptNet."""

import re
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from glocal_jax.errors import InputError, require_gensim

_FASTTEXT = struct.Struct("<i60xi24x")  # its magic number, and the size of its vocabulary
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_HEADER = re.compile(rb"\d+ (\d+) *\n")
_DAMAGE = (OSError, ValueError, EOFError, NotImplementedError, AssertionError, struct.error)


def _english(key: str) -> str | None:
    """Give a key's word. Of ConceptNet's, such as "/c/en/graph", only English words are kept."""
    if not (found := re.fullmatch(r"/c/([a-z-]+)/(.+)", key)):
        return key
    return found[2] if found[1] == "en" and "_" not in found[2] else None


def _keyed(words: list[str], matrix: np.ndarray) -> Any:
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(matrix.shape[1])
    vectors.add_vectors(words, matrix)
    return vectors


def _by_english_word(vectors: Any) -> Any:
    if not any(key.startswith("/c/") for key in vectors.index_to_key[:1]):
        return vectors
    rows = {word: row for row, word in enumerate(map(_english, vectors.index_to_key)) if word}
    return _keyed(list(rows), vectors.vectors[list(rows.values())])


def _check_fasttext_vocabulary(file: BinaryIO) -> None:
    """Refuse a vocabulary that is cut short, on which gensim would never return."""
    _, missing = _FASTTEXT.unpack(file.read(_FASTTEXT.size))
    entry, block, at = re.compile(rb"(?s)[^\0]*+\0.{9}"), b"", 0
    while missing > 0:
        if found := entry.match(block, at):
            missing, at = missing - 1, found.end()
        elif more := file.read(1 << 20):
            block, at = block[at:][-(1 << 20) :] + more, 0
        else:
            raise EOFError("the file is cut short")


def _read_text(lines: Iterable[bytes], limit: int | None) -> Any:
    # gensim's own text reader stops at the words with spaces in them that GloVe 840B holds.
    rows: dict[str, np.ndarray] = {}
    width = 0
    for number, raw in enumerate(lines, 1):
        fields = (
            raw.decode("utf-8-sig", "replace").rstrip("\r\n\t \x1a").replace("\t", " ").split(" ")
        )
        is_header = number == 1 and len(fields) == 2 and all(map(str.isdigit, fields))
        if is_header or fields == [""] or _english(fields[0]) is None:
            continue
        width = width or len(fields) - 1
        try:
            row = np.array(fields[1:][-width:], np.float32)
        except ValueError:
            row = np.empty(0, np.float32)
        if not width or len(row) != width or not np.isfinite(row).all():
            raise ValueError(f"line {number} is not a word followed by {width or 'its'} numbers")
        rows.setdefault(_english(" ".join(fields[:-width]).rstrip(" ")) or "", row)
        if len(rows) == limit:
            break
    if not rows:
        raise ValueError("the file is empty")
    return _keyed(list(rows), np.stack(list(rows.values())))


def _is_binary(head: bytes) -> bool:
    """Tell word2vec's binary format from its text, in which numbers follow the header."""
    header = _HEADER.match(head)
    numbers = header and rb"\s*[^\n]+?(?:[ \t]+[\d.eE+-]+){%d}\s*(\n|\Z)" % min(int(header[1]), 8)
    return bool(header and numbers and not re.match(numbers, head[header.end() :]))


def _read_file(path: str, limit: int | None) -> Any:
    """Read vectors in the format that the content shows, whatever the file is called."""
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors
    from gensim.utils import open as open_compressed

    with open_compressed(path, "rb") as file:
        head = file.read(1 << 16)
    with open_compressed(path, "rb") as file:
        if head.startswith(_FASTTEXT_MAGIC):
            _check_fasttext_vocabulary(file)
            return load_facebook_vectors(path)
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise ValueError("the file is in UTF-16; save it as UTF-8")
        if not _is_binary(head):
            return _read_text(file, limit)
    limit = None if b"\n/c/" in head[:40] else limit  # ConceptNet's English is far from the top
    return _by_english_word(
        KeyedVectors.load_word2vec_format(path, binary=True, limit=limit, unicode_errors="replace")
    )


def _download(name: str) -> Any:
    if not name.startswith(("glove-", "word2vec-", "fasttext-", "conceptnet-")) or "." in name:
        raise InputError(f"{name}: no such file, and not a gensim-data name of word vectors")
    import gensim.downloader

    try:
        return _by_english_word(gensim.downloader.load(name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: could not be fetched from gensim-data ({error}). Download the vectors and "
            "give the file's path instead."
        ) from error


def read_keyed_vectors(source: str | Path, limit: int | None = None) -> Any:
    """Open a file of vectors, or those of a gensim-data name."""
    require_gensim()
    path = Path(source)
    if not path.exists():
        return _download(str(source))
    try:
        return _read_file(str(path.absolute()), limit)
    except (*_DAMAGE, zlib.error) as error:
        cause = "the file is cut short" if isinstance(error, AssertionError) else error
        raise InputError(f"{path}: not GloVe, word2vec or fastText vectors: {cause}") from error

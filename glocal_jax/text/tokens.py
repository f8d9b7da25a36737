"""Tokens with character offsets, held as arrays over a table of distinct words."""

import dataclasses
import enum
import functools
import hashlib
import struct
from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Int, UInt64

from glocal_jax.text.scanning import scan
from glocal_jax.text.stemming import stem
from glocal_jax.text.tagging import Tag, tag
from glocal_jax.text.tidying import tidy

# Longer tokens (sequences, encoded blobs) are symbols, never words.
MAX_WORD_LENGTH = 64
_MOST_REMEMBERED = 1 << 17
_RECORD = np.dtype([("key", np.uint64), ("shape", np.int32), ("tag", np.int8)], align=True)
_pack = struct.Struct("=Qib3x").pack  # gives a `_RECORD`; many of them join into arrays at once


class Shape(enum.IntFlag):
    """What a word's spelling shows."""

    CAPITAL = 1
    HYPHEN = 2
    NOT_LETTERS = 4  # it has a digit or a mark other than a hyphen
    INNER_CAPITAL = 8
    REFERENCES = 16  # it could head a reference list, as in "Works Cited"


LENGTH_SHIFT = len(Shape)


@dataclasses.dataclass(frozen=True)
class Tokens:
    """A tokenised text. `spellings[word[i]]` is the token at `starts[i]:ends[i]`."""

    spellings: list[str]  # the distinct ones
    word_keys: UInt64[np.ndarray, " word"]
    word: Int[np.ndarray, " token"]
    starts: Int[np.ndarray, " token"]
    ends: Int[np.ndarray, " token"]
    tags: Int[np.ndarray, " token"]
    keys: UInt64[np.ndarray, " token"]  # equal for equal stems, in every document
    shapes: Int[np.ndarray, " token"]  # its `Shape` flags, and its length above them
    opens_line: Bool[np.ndarray, " token"]
    opens_paragraph: Bool[np.ndarray, " token"]

    def __len__(self) -> int:
        return len(self.word)

    @functools.cached_property
    def words(self) -> list[str]:
        """Give the spellings tidied. One that is too long to be a word is empty."""
        return [tidy(s) if len(s) <= MAX_WORD_LENGTH else "" for s in self.spellings]

    def has(self, flag: Shape) -> Bool[np.ndarray, " token"]:
        return self.shapes & flag.value > 0


def stem_key(stemmed: str) -> int:
    """Hash a stem to 64 bits. Saved models are indexed by these values."""
    data = stemmed.encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


_OVERLONG = _pack(stem_key(""), Shape.NOT_LETTERS, Tag.SYMBOL)


def _describe(spelling: str) -> bytes:
    if spelling.isascii() and spelling.isalpha() and spelling.islower():  # it has no flag
        return _pack(stem_key(stem(spelling)), len(spelling) << LENGTH_SHIFT, tag(spelling))
    text = tidy(spelling)
    flags = (  # in the order of `Shape`
        text[:1].isupper()
        | ("-" in text) << 1
        | (not text.replace("-", "").isalpha()) << 2
        | (text[1:] != text[1:].lower()) << 3
        | (not text.islower() and text.lower() in ("references", "bibliography", "cited")) << 4
    )
    stemmed = stem(text).replace(". ", ".")  # "E. coli" is "E.coli"
    return _pack(stem_key(stemmed), flags | len(text) << LENGTH_SHIFT, tag(text))


class _Words(dict[str, bytes]):
    """The `_RECORD` of each spelling that has been met. It starts afresh when it is full."""

    def __missing__(self, spelling: str) -> bytes:
        if len(spelling) > MAX_WORD_LENGTH:
            return _OVERLONG
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[spelling] = word = _describe(spelling)
        return word


_words = _Words()


def describe(spellings: Iterable[str]) -> np.ndarray:
    """Give each spelling's "key", "shape" and "tag", as an array of records."""
    return np.frombuffer(b"".join(map(_words.__getitem__, spellings)), _RECORD)


def tokenise(text: str) -> Tokens:
    """Tokenise, tag and stem a text. Python code runs once for each new spelling."""
    spellings, word, starts, ends, line_ends = scan(text)
    records = describe(spellings)
    return Tokens(
        spellings=spellings,
        word_keys=records["key"],
        word=word,
        starts=starts,
        ends=ends,
        tags=records["tag"].take(word),
        keys=records["key"].take(word),
        shapes=records["shape"].take(word),
        opens_line=line_ends > 0,
        opens_paragraph=line_ends > 1,
    )

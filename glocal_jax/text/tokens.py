"""Tokens with character offsets, held as arrays over a table of distinct words."""

import dataclasses
import enum
import functools
import hashlib
import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt64

from glocal_jax.text.stemming import stem
from glocal_jax.text.tagging import Tag, tag
from glocal_jax.text.tidying import HYPHENS, INVISIBLE, JOINER, LINE_END, MARKS, tidy

# Longer tokens (sequences, encoded blobs) are symbols, never words.
MAX_WORD_LENGTH = 64

_LETTERS = rf"[\w{MARKS}{INVISIBLE}]*+"
_TOKEN = re.compile(
    rf"""(
      (?:[^\W\d_]\.){{2,32}}+(?!\w)                       # U.S.
    | \w{_LETTERS}
      (?:
        (?: [{HYPHENS}](?:{LINE_END})?                    # k-means, and words broken across lines
          | (?<=\u00ad){LINE_END}
          | {JOINER}
          | ['\u2019](?![sS]\b)                           # O'Brien, we've
          | (?<=\d)[.,](?=\d)                             # 802.11
          | (?<=[A-Z0-9])[/&](?=[A-Z0-9])                 # TCP/IP, R&D
        ) \w{_LETTERS}
      )*+
      (?:(?:\+\+?|\#)(?![\w+]))?                          # C++, C#, CD4+
    | ['\u2019][sS]\b
    | [^\s{INVISIBLE}]
    )""",
    re.VERBOSE,
)
# Underscores around words, as plain text and Project Gutenberg mark italics; not __init__ or a_b.
_EMPHASIS = re.compile(r"(?<!\w)_(?=[^\W\d_]{2}|[aAI] )([^_{}\\=<>]{2,300})(?<=[^\s(\[])_(?!\w)")


class Shape(enum.IntFlag):
    """What a word's spelling shows."""

    CAPITAL = 1
    HYPHEN = 2
    NOT_LETTERS = 4  # it has a digit or a mark other than a hyphen
    INNER_CAPITAL = 8
    REFERENCES = 16  # it could head a reference list, as in "Works Cited"


LENGTH_SHIFT = len(Shape)


class Word(NamedTuple):
    """What is known of a token from its spelling alone."""

    text: str
    stem: str
    key: int
    tag: Tag
    shape: int  # its `Shape` flags, and its length above them


@dataclasses.dataclass(frozen=True)
class Tokens:
    """A tokenised text. `words[word[i]]` describes the token at `starts[i]:ends[i]`."""

    words: list[Word]
    word: Int[np.ndarray, " token"]
    starts: Int[np.ndarray, " token"]
    ends: Int[np.ndarray, " token"]
    tags: Int[np.ndarray, " token"]
    keys: UInt64[np.ndarray, " token"]  # equal for equal stems, in every document
    shapes: Int[np.ndarray, " token"]
    opens_line: Bool[np.ndarray, " token"]
    opens_paragraph: Bool[np.ndarray, " token"]

    def __len__(self) -> int:
        return len(self.word)

    def has(self, flag: Shape) -> Bool[np.ndarray, " token"]:
        return self.shapes & flag.value > 0


def stem_key(stemmed: str) -> int:
    """Hash a stem to 64 bits. Saved models are indexed by these values."""
    data = stemmed.encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


def _pieces(text: str) -> list[str]:
    """Give gap, token, gap, ..., gap. An underscore for emphasis reads as an asterisk."""
    return _TOKEN.split(_EMPHASIS.sub(r"*\1*", text) if "_" in text else text)


def split(text: str) -> list[str]:
    """Split a text into token strings."""
    return _pieces(text)[1::2]


@functools.lru_cache(1 << 17)
def _describe(spelling: str) -> Word:
    text = tidy(spelling)
    stemmed = stem(text)
    flags = (
        text[:1].isupper(),
        "-" in text,
        not text.replace("-", "").isalpha(),
        text[1:] != text[1:].lower(),
        text.lower() in ("references", "bibliography", "cited") and not text.islower(),
    )
    shape = sum(flag.value for flag, is_set in zip(Shape, flags, strict=True) if is_set)
    return Word(text, stemmed, stem_key(stemmed), tag(text), shape | len(text) << LENGTH_SHIFT)


_OVERLONG = Word("", "", stem_key(""), Tag.SYMBOL, Shape.NOT_LETTERS.value)


def _intern(strings: list[str]) -> tuple[list[str], Int[np.ndarray, " string"]]:
    index = {string: i for i, string in enumerate(dict.fromkeys(strings))}
    return list(index), np.fromiter(map(index.__getitem__, strings), np.int32, len(strings))


def _line_ends(gap: str) -> int:
    return len((gap + ".").splitlines()) - 1


def tokenise(text: str) -> Tokens:
    """Tokenise, tag and stem a text. Python code runs per distinct word, not per token."""
    pieces = _pieces(text)
    bounds = np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)))
    spellings, word = _intern(pieces[1::2])
    words = [_describe(s) if len(s) <= MAX_WORD_LENGTH else _OVERLONG for s in spellings]
    gaps, gap = _intern(pieces[0:-1:2])
    line_ends = np.array([_line_ends(g) for g in gaps], np.int32)[gap]
    line_ends[:1] = 2
    return Tokens(
        words=words,
        word=word,
        starts=bounds[0:-1:2],
        ends=bounds[1::2],
        tags=np.frombuffer(bytes([w.tag for w in words]), np.int8)[word],
        keys=np.array([w.key for w in words], np.uint64)[word],
        shapes=np.array([w.shape for w in words], np.int32)[word],
        opens_line=line_ends > 0,
        opens_paragraph=line_ends > 1,
    )

"""Split a text into tokens: by a regular expression, or by its twin in the C++ extension."""

import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from glocal_jax.text.compiled import compiled
from glocal_jax.text.tidying import (
    HYPHENS,
    INVISIBLE,
    JOINER,
    LINE_END,
    MARKS,
    with_suspended_hyphens_apart,
)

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
# Underscores around words, as plain text and Project Gutenberg mark italics; not a_b or _private.
_ITALICS = re.compile(r"_(?<!\w_)(?=[^\W\d_]{2}|[aAI] )([^_{}\\=<>]{2,300})(?<=[^\s(\[])_(?!\w)")
# Two or three, as Markdown marks bold.
_BOLD = re.compile(r"(__(?<![\w.]__)_?)(?=[^\W_])([^_{}\\=<>]{1,300})(?<=[^\s(\[])\1(?![\w(])")
_PYTHON_NAMES = frozenset({*dir(type), *dir(dict), *dir(int), *dir(re), "__main__", "__future__"})

# The bits of `Class` in kernels/scanner.h, from the lowest.
_CLASSES = (
    r"\w",
    r"\d",
    rf"[\w{MARKS}{INVISIBLE}]",
    rf"[\s{INVISIBLE}]",
    r"[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]",
    f"[{HYPHENS}]",
)


class Scan(NamedTuple):
    spellings: list[str]  # the distinct ones, in order of appearance
    word: Int[np.ndarray, " token"]  # its spelling's number
    starts: Int[np.ndarray, " token"]
    ends: Int[np.ndarray, " token"]
    line_ends: Int[np.ndarray, " token"]  # before it, up to 2; the first token has 2


def _with_asterisks(bold: re.Match[str]) -> str:
    return bold[0] if bold[0] in _PYTHON_NAMES else bold[0].replace("_", "*")


def _unmarked(text: str) -> str:
    """Rewrite the marks that would pass for parts of words. Every offset stays the same.

    An underscore for emphasis becomes an asterisk, and a suspended hyphen joins no words.
    """
    if "_" in text:
        text = _ITALICS.sub(r"*\1*", _BOLD.sub(_with_asterisks, text))
    return with_suspended_hyphens_apart(text)


def split(text: str) -> list[str]:
    """Split a text into token strings."""
    return _TOKEN.findall(_unmarked(text))


def _intern(strings: list[str]) -> tuple[list[str], Int[np.ndarray, " string"]]:
    index = {string: i for i, string in enumerate(dict.fromkeys(strings))}
    return list(index), np.fromiter(map(index.__getitem__, strings), np.int32, len(strings))


def plain_scan(text: str) -> Scan:
    pieces = _TOKEN.split(_unmarked(text))  # gap, token, gap, ..., gap
    bounds = np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)))
    gaps, gap = _intern(pieces[0:-1:2])
    line_ends = np.array([min(len((g + ".").splitlines()) - 1, 2) for g in gaps], np.uint8)[gap]
    line_ends[:1] = 2
    return Scan(*_intern(pieces[1::2]), bounds[0:-1:2], bounds[1::2], line_ends)


def _classify(character: str) -> int:
    return sum(1 << bit for bit, pattern in enumerate(_CLASSES) if re.match(pattern, character))


def scan(text: str) -> Scan:
    if not (twin := compiled("scan")):
        return plain_scan(text)
    spellings, *arrays = twin(_unmarked(text), _classify)
    return Scan(spellings, *map(np.frombuffer, arrays, (np.int32, np.int64, np.int64, np.uint8)))

"""Names with a dot in them, such as "E. coli" and "Node.js", as one token each."""

import itertools
import re

import numpy as np

from glocal_jax.text.languages import stop_words
from glocal_jax.text.scanning import split
from glocal_jax.text.tagging import Tag, is_known, tag
from glocal_jax.text.tokens import MAX_WORD_LENGTH, Tokens, describe

_SPACE = r"(?:[ \u00a0\u2009\u202f]|[ ]?\r?\n)"
# The dots that are worth a closer look. A pattern that starts with a literal is searched quickly.
_DOT = re.compile(
    rf"""\.(?:
      (?<=[^\W\d]\.)(?=\w) | (?<=\d\.)(?=[^\W\d])     # no space on either side
    | (?=NET\b)
    | (?={_SPACE}(?:[a-z]{{3}}|Coli\b))               # after what may be a shortened genus
      (?: (?<=\b[A-Za-z]\.) | (?<=\b[A-Z][a-z]\.) | (?<=\b(?:Staph|Strep)\.) )
      (?<!\bz\.\sB\.)                                 # German for "e.g."
    | (?<=\b[SM]t\.)(?={_SPACE}[A-Z])
    )""",
    re.VERBOSE,
)
_LATIN = re.compile(r"(a|ae|i|is|us|um|ans|ens)$")
_PERHAPS_LATIN = re.compile(r"(ile|x|or|er|genes|oides|ense|mays)$")  # C. difficile, L. major
_SUFFIXES = frozenset({"js", "io", "net", "com", "org", "gov"})  # in any case: Socket.IO


def _is_species(genus: str, epithet: str, language: str) -> bool:
    """Tell "S. aureus" from "the set S. where" and from the heading "B. results"."""
    if language != "en" and epithet in stop_words(language):
        return False
    if is_known(epithet) and tag(epithet) > Tag.ADJECTIVE:
        return False
    if _LATIN.search(epithet):
        return True
    is_initial = len(genus) == 1 and genus.isupper()
    is_rare = language == "en" and not is_known(epithet)  # the lexicon has only English
    return is_initial and (is_rare or bool(_PERHAPS_LATIN.search(epithet)))


def _is_one_name(left: str, right: str) -> bool:
    """Tell "Node.js", "ASP.NET" and "H.264" from a full stop that lacks its space."""
    if right.lower() in _SUFFIXES:
        return True
    if right[0].isdigit():
        is_section = len(right.partition(".")[0]) == 1 and right.count(".") < 2  # A.1, H.3.3
        return len(left) == 1 and left.isupper() and not is_section
    if left.isupper() and right.isupper():
        return len(left) > 1 and len(right) > 1
    are_words = tag(left) < Tag.NUMBER and tag(right) < Tag.ADVERB
    return are_words and right.islower() and len(right) > 1 and not left.isdigit()


def _is_in_name(tokens: Tokens, dot: int, language: str) -> bool:
    """Say whether the token `dot` joins its two neighbours."""
    if not 0 < dot < len(tokens) - 1 or tokens.ends[dot - 1] != tokens.starts[dot]:
        return False
    left, right = (tokens.spellings[tokens.word[at]] for at in (dot - 1, dot + 1))
    if not (left[-1].isalnum() and right[0].isalnum()):
        return False
    if tokens.ends[dot] == tokens.starts[dot + 1]:
        return _is_one_name(left, right)
    return left in ("St", "Mt") or _is_species(left, right, language)


def _names(text: str, tokens: Tokens, language: str) -> list[list[int]]:
    """Give the first and the last token of each name, in order."""
    offsets = [match.start() for match in _DOT.finditer(text)]
    if not offsets:
        return []
    at = tokens.ends.searchsorted(offsets, side="right")
    dots = at[tokens.tags[at] == Tag.STOP].tolist()
    joining = {dot for dot in dots if _is_in_name(tokens, dot, language)}
    joining |= _capitalised_species(tokens, joining)

    names: list[list[int]] = []
    for dot in sorted(joining):
        if names and names[-1][1] == dot - 1:
            names[-1][1] = dot + 1
        else:
            names.append([dot - 1, dot + 1])
    leading = [dot for dot in dots if dot not in joining and _opens_name(text, tokens, dot)]
    names = sorted(names + [[dot, dot + 1] for dot in leading if dot + 2 not in joining])
    return [[a, b] for a, b in names if tokens.ends[b] - tokens.starts[a] <= MAX_WORD_LENGTH]


def _opens_name(text: str, tokens: Tokens, dot: int) -> bool:
    start = tokens.starts[dot]
    return text.startswith(".NET", start) and not text[start - 1 : start].strip("( \n")


def _capitalised_species(tokens: Tokens, joining: set[int]) -> set[int]:
    """Find the dot of a title's "S. Aureus", if the text has "S. aureus" too."""
    keys = tokens.keys
    spaced = [dot for dot in joining if tokens.ends[dot] != tokens.starts[dot + 1]]
    if not spaced:
        return set()
    known = {(keys[dot - 1], keys[dot + 1]) for dot in spaced}
    dots = np.flatnonzero(tokens.tags[1:-1] == Tag.STOP) + 1
    dots = dots[np.isin(keys[dots + 1], keys[np.add(spaced, 1)])]
    dots = dots[~tokens.opens_paragraph[dots + 1]]
    return {dot for dot in dots.tolist() if (keys[dot - 1], keys[dot + 1]) in known}


def with_dotted_names(text: str, tokens: Tokens, language: str = "en") -> Tokens:
    """Join the tokens of each dotted name into one, which is tagged as a name."""
    names = _names(text, tokens, language)
    if not names:
        return tokens
    first, last = np.array(names).T
    spellings = [text[a:b] for a, b in zip(tokens.starts[first], tokens.ends[last], strict=True)]
    numbers = {spelling: number for number, spelling in enumerate(dict.fromkeys(spellings))}
    records = describe(numbers)
    own = np.array([numbers[spelling] for spelling in spellings])

    kept = np.ones(len(tokens), bool)
    for start, end in names:
        kept[start + 1 : end + 1] = False
    places = first - (np.cumsum(last - first) - (last - first))

    def joined(values: np.ndarray, of_names: np.ndarray | int) -> np.ndarray:
        values = values[kept]
        values[places] = of_names
        return values

    return Tokens(
        spellings=[*tokens.spellings, *numbers],
        word_keys=np.append(tokens.word_keys, records["key"]),
        word=joined(tokens.word, len(tokens.spellings) + own),
        starts=tokens.starts[kept],
        ends=joined(tokens.ends, tokens.ends[last]),
        tags=joined(tokens.tags, Tag.NAME),
        keys=joined(tokens.keys, records["key"][own]),
        shapes=joined(tokens.shapes, records["shape"][own]),
        opens_line=tokens.opens_line[kept],
        opens_paragraph=tokens.opens_paragraph[kept],
    )


def split_phrase(phrase: str) -> list[str]:
    """Split a lone phrase into tokens. It has no sentences, so each inner dot is a name's."""
    tokens = split(phrase)
    if "." not in tokens[:-1]:
        return tokens
    words = tokens[:1]
    for before, token in itertools.pairwise(tokens):
        if before == "." or (token == "." and f"{before}." in phrase):
            words[-1] += token
        else:
            words.append(token)
    return words

"""Undo what typesetting does to words."""

import re
import unicodedata
from collections import Counter

from glocal_jax.text.tagging import is_known

INVISIBLE = "\u00ad\u200b\u2060\ufeff"
HYPHENS = "\\-\u2010\u2011"
LINE_END = r"[ \t]*(?:\r\n|\r|\n)[ \t]*"

# Accents, and the vowel signs of scripts such as Devanagari and Tamil, none of which is a \w.
MARKS = "".join(c for c in map(chr, range(0x300, 0x1AB0)) if unicodedata.category(c)[0] == "M")
# A joiner within a word of an Arabic or Indic script.
JOINER = r"(?<=[\u0600-\u0dff])[\u200c\u200d]"

# Normalising sorts the accents on a letter in quadratic time. No script stacks so many.
_STACKED = re.compile(r"([^\w\s\0-\x7f]{32})[^\w\s\0-\x7f]+")
_BROKEN = re.compile(rf"(?<!\w)(\w++)([{HYPHENS}\u00ad]){LINE_END}(?=(\w+))")
# A hyphen at a line's end, then what may be "and", "or" or "to" in one of the languages.
_BEFORE_CONJUNCTION = (
    LINE_END + r"(?=(and|or|nor|versus|vs|und|oder|bzw|sowie|och|eller|или|[eoyи]"
    r"|as(?=\s+well)|but(?=\s+not)|(en|et|ou|of|to|bis))\.?\s+(\w+)(-?))"
)
_SUSPENDED = {hyphen: re.compile(hyphen + _BEFORE_CONJUNCTION) for hyphen in "-\u2010\u2011"}
_LAST_WORD = re.compile(r"\w*$")
_PLAIN = {ord(mark): None for mark in INVISIBLE} | {0x2010: "-", 0x2011: "-"}
_SPELLINGS = 50  # occurrences that vote on a phrase's spelling
_PREFIXES = frozenset({"non", "self", "multi", "semi", "quasi", "cross"})


def normalised(text: str) -> str:
    """Apply NFKC, in linear time."""
    return unicodedata.normalize("NFKC", _STACKED.sub(r"\1", text) if len(text) > 64 else text)


def _is_suspended(found: re.Match[str]) -> bool:
    """Tell "pre-/and postoperative" from "thous-/and years", where "/" is a line's end."""
    [left, *_] = _LAST_WORD.findall(found.string[max(found.start() - 30, 0) : found.start()])
    conjunction, common_syllable, _, next_has_hyphen = found.groups()
    if len(left) == 1 and next_has_hyphen:  # "B-/and T-cells" is no "Band"
        return True
    if not left or (is_known(left + conjunction) and len(conjunction) > 1):
        return False
    if not common_syllable or next_has_hyphen or left.isdigit():
        return True
    # A broken word takes a consonant with it to the next line, unless it has none: "Studi-/en".
    return conjunction[0] in "eo" and (left[-1] not in "aeiouy" or left.lower() == "pre")


def _unjoined(found: re.Match[str]) -> str:
    if not _is_suspended(found):
        return found[0]
    return re.sub("[\r\n]", "\v", found[0].replace("\r\n", " \n"))


def with_suspended_hyphens_apart(text: str) -> str:
    """Keep a suspended hyphen, as in "pre- and post-war", from joining two words at a line's end.

    That line end becomes a vertical tab, across which no word goes on. Every offset stays the same.
    """
    for hyphen, pattern in _SUSPENDED.items():
        if hyphen in text:
            text = pattern.sub(_unjoined, text)
    return text


def _rejoin(match: re.Match[str]) -> str:
    left, hyphen, right = match.groups()
    if hyphen == "\u00ad" or is_known(left + right):
        return left
    two_words = min(len(left), len(right)) > 2 and is_known(left) and is_known(right)
    case_changes = right[0].isupper() != left[-1].isupper()
    compound = two_words or case_changes or len(left) == 1 or left.lower() in _PREFIXES
    return left + "-" if compound or not (left[-1] + right[0]).isalpha() else left


def tidy(text: str) -> str:
    """Apply NFKC, drop soft hyphens, rejoin broken words and fold white space.

    A hyphen at a line's end stays when it looks like part of a compound ("real-time", "IL-6").
    """
    if text.isascii() and text.isalnum():
        return text
    if text.isascii() and text.isprintable():
        return " ".join(text.split())
    text = normalised(text)
    if "\n" in text or "\r" in text:
        text = _BROKEN.sub(_rejoin, with_suspended_hyphens_apart(text))
    return " ".join(text.translate(_PLAIN).split())


def commonest_spelling(text: str, spans: list[tuple[int, int]]) -> str:
    """Give the commonest of a phrase's spellings, tidied. A tie goes to the fewer capitals."""
    written = [text[start:end] for start, end in spans[:_SPELLINGS]]
    tidied = {spelling: tidy(spelling) for spelling in set(written)}
    if len(tidied) == 1:
        return tidied[written[0]]
    counts = Counter(map(tidied.__getitem__, written))
    return max(counts, key=lambda s: (counts[s], not s.isupper(), not s.istitle()))

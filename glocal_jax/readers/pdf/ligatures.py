"""Restore the ligatures, such as "fi", for which a PDF's font names no characters."""

import itertools
import re
from collections.abc import Callable

UNNAMED = "\ufffd"  # stands for such a glyph
_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ti", "tt", "ft", "tti", "tf", "Th")
_GAPPED_WORD = re.compile(rf"(?<![^\W\d_])[^\W\d_]*+{UNNAMED}(?:[^\W\d_]|{UNNAMED})*+")
_MOST_IN_A_WORD = 3
_MOST_WORDS = 5000  # that are tried; with more, the whole font is unnamed

IsWord = Callable[[str], bool]


def _restored(word: str, is_word: IsWord) -> str:
    """Choose the ligatures that spell a word, if any do."""
    pieces = word.split(UNNAMED)
    if len(pieces) > 1 + _MOST_IN_A_WORD:
        return word
    for ligatures in itertools.product(_LIGATURES, repeat=len(pieces) - 1):
        pairs = itertools.zip_longest(pieces, ligatures, fillvalue="")
        spelled = "".join(piece + ligature for piece, ligature in pairs)
        if is_word(spelled) or is_word(spelled.removesuffix("s")):
            return spelled
    return word


def _gapped_words(text: str) -> list[str]:
    """An unnamed glyph that touches no small letter is a bullet, or part of a formula."""
    words = dict.fromkeys(_GAPPED_WORD.findall(text)) if UNNAMED in text else {}
    return [word for word in words if len(word) > 2 and any(map(str.islower, word))]


def with_ligatures(text: str, is_word: IsWord | None) -> str:
    if is_word is None or not (words := _gapped_words(text)):
        return text
    restored = {word: _restored(word, is_word) for word in words[:_MOST_WORDS]}
    return _GAPPED_WORD.sub(lambda word: restored.get(word[0], word[0]), text)


def gap_warnings(text: str) -> tuple[str, ...]:
    if not (words := _gapped_words(text)):
        return ()
    return (
        f"its fonts name no letters for some ligatures or signs, which leaves gaps in "
        f"{len(words):,} of its words, as in {words[0][:40]!r}",
    )

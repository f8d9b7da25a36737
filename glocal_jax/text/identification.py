"""Identify a text's language. English is told first, by its own words, which costs little."""

import functools
import re
from typing import TYPE_CHECKING

from glocal_jax.text.languages import LANGUAGES, stop_words
from glocal_jax.text.tagging import is_known

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# A quarter of English prose, and rare in other languages.
_ENGLISH = frozenset(
    "the of and to with that this these which are for from by on its or be been has have were "  # noqa: SIM905
    "not it at their between using".split()
)
_ENGLISH_SHARE = 0.14
# They stand in names, as in "Rio de Janeiro", in a text of any language.
_PARTICLE = re.compile(
    r"\b(?:(?:d[aeiou]s?|del|della|l[ae]s?|los|v[ao]n|de[nr]|y|e|et|al|el)\s+|[dl]['\u2019])+"
    r"(?=[A-ZÀ-Þ])"
)
_WORD = re.compile(r"(?<![\w@/.\\])[^\W\d_]+(?![\w@/])")
_LETTER = re.compile(r"[^\W\d_]")
_FUNCTION_WORDS = {
    word
    for row in LANGUAGES.values()
    for word in f"{row.articles} {row.prepositions} {row.joiners}".split()
} - {*_ENGLISH, "a", "an", "as", "i", "in", "no"}
_FOREIGN_SHARE = 0.35  # of a text's lower-case words, which the English lexicon lacks
_LEAST_STOP_SHARE = 0.08  # of the words of a text in the Latin script
_SUPPORTED_ODDS = 8  # a short Spanish text is more likely than a short Aragonese one


def _sample(text: str, n_piece: int, size: int) -> str:
    """Take evenly spaced pieces, so that an abstract in another language does not decide."""
    if len(text) <= n_piece * size:
        return text
    step = len(text) // n_piece
    starts = range((step - size) // 2, n_piece * step - size + 1, step)
    return " ".join(text[start : start + size] for start in starts)


def in_other_script(text: str) -> bool:
    """Say whether most letters are not Latin."""
    sample = text[:: len(text) // 500 + 1]
    if sample.isascii():
        return False
    letters = _LETTER.findall(sample)
    return 2 * sum("\u024f" < c < "\u1e00" or c > "\u1eff" for c in letters) > len(letters)


def _is_english_prose(text: str) -> bool:
    words = _sample(text, 4, 150).split()
    return sum(map(_ENGLISH.__contains__, words)) >= _ENGLISH_SHARE * len(words)


def _common_words(sample: str) -> list[str]:
    """Give the words that are neither names nor parts of one."""
    words = _WORD.findall(_PARTICLE.sub("", sample))
    if 5 * sum(map(str.islower, words)) < len(words) and len(words) > 12:  # set in capitals
        return [word.lower() for word in words]
    return [word for word in words if word.islower()]


def _may_be_foreign(words: list[str]) -> bool:
    """Say whether the identifier is worth loading. Unknown words alone may be English jargon."""
    if sum(word in _ENGLISH for word in words) >= _ENGLISH_SHARE * len(words):
        return False
    longer = [word for word in words if len(word) > 2]
    unknown = sum(not is_known(word) for word in longer)
    if any(word in _FUNCTION_WORDS or not word.isascii() for word in words):
        return unknown >= max(2, _FOREIGN_SHARE * len(longer))
    return unknown >= max(5, 2 * _FOREIGN_SHARE * len(longer))


@functools.cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _likeliest(sample: str) -> str:
    odds = {
        code: probability * (_SUPPORTED_ODDS if code in LANGUAGES else 1)
        for code, probability in _identifier().rank(sample)
    }
    return max(odds, key=odds.__getitem__)


def identify(text: str) -> str:
    """Give the ISO 639 code of a text's language. In doubt, it is "en"."""
    if _is_english_prose(text):
        return "en"
    sample = _sample(text, 8, 250)
    if in_other_script(sample):
        return _likeliest(sample)
    words = _common_words(sample)
    if not _may_be_foreign(words):
        return "en"
    code = _likeliest(sample)
    if code in ("en", "zxx", "la"):  # no language at all, and the names of species
        return "en"
    # Formulas and lists of terms can look like any language, but lack its function words.
    if not (listed := stop_words(code)):
        return code if len(words) > 20 and _ENGLISH.isdisjoint(words) else "en"
    own = sum(word in listed and len(word) > 1 and word not in _ENGLISH for word in words)
    english = sum(word in _ENGLISH and word not in listed for word in words)
    return code if own > english and own >= _LEAST_STOP_SHARE * len(words) else "en"

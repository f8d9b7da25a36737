"""Identify the language of a text, and of each sentence where a text has several languages.

English is told first, by its function words and its lexicon, which costs little. Only a text that
may be in another language loads py3langid. Its guesses are then checked against dictionaries,
because a few words have too few letters for it.
"""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from glocal_jax.text.languages import LANGUAGES, core_words, row_of, stop_words
from glocal_jax.text.tagging import penn_tags
from glocal_jax.text.variants import folded, lemma

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# A quarter of English prose, and rare in other languages.
ENGLISH_WORDS = frozenset(
    "the of and to with that this these which are for from by on its or be been has have were "  # noqa: SIM905
    "not it at their between using".split()
)
_ALSO_ENGLISH = "a al all am an as do door et he i in man met no non till we"
# The commonest function words of the other languages. One of them is a reason to look closer.
FOREIGN_WORDS = frozenset(
    word
    for code in LANGUAGES
    for word in (*core_words(code), "que", "para", "ist", "mit", "zu", "och", "att", "che")
    if len(word) > 1 or not word.isascii()
).difference(ENGLISH_WORDS, _ALSO_ENGLISH.split())

# An English phrase may end on one that is an English noun too, and start on one that opens a name.
_NEVER_LAST = FOREIGN_WORDS - {"con", "den", "die", "par", "sin", "son", "van"}
_NEVER_FIRST = _NEVER_LAST - {"da", "de", "di", "du", "en", "para", "von"}
_IN_ANY_CASE = FOREIGN_WORDS.union(*(map(case, FOREIGN_WORDS) for case in (str.title, str.upper)))

# They stand in names, as in "Rio de Janeiro", in a text of any language.
_PARTICLE = re.compile(
    r"\b(?:(?:d[aeiou]s?|del|della|l[ae]s?|los|v[ao]n|de[nr]|y|e|et|al|el)\s+|[dl]['\u2019])+"
    r"(?=[A-ZÀ-Þ])"
)
# These say nothing at all of a text's language.
_BORROWED = re.compile(
    r"\b(?:[Vv]an de[nr]? (?=[A-Z])|(?i:de novo|de facto|per se|(?:in|ex) (?:vivo|vitro|situ))\b)"
)
_WORD = re.compile(r"(?<![\w@/.\\])[^\W\d_][^\W\d_\u0301]*+(?:\u0301[^\W\d_]*+)*+(?![\w@/])")
_ACCENTED = re.compile("[\u00df-\u024f\u1e00-\u1eff]")  # Latin letters, not a formula's Greek
_LETTER = re.compile(r"[^\W\d_]")
# Where the language may change: between sentences and lines, and at brackets and quotations.
_BREAK = re.compile(r"[.!?;:]\s|\n\s*\n|\n(?=[A-ZÀ-ÞА-Я¿¡])|\s[/|=\u2013\u2014-]\s|[\[\]()\"«»“”„]")

_ENGLISH_SHARE = 0.14  # of a text's words are `ENGLISH_WORDS`, if it is English prose
_FOREIGN_PART = 0.3  # a text with this share of foreign sentences is read in their language
_LEAST_STOP_SHARE = 0.08  # of the words of a text in the Latin script
_LEAST_KNOWN = 0.5  # of a title's words are in its language's dictionary, if none is a stop word
# In so few words, a supported language that holds this share wins over its unsupported neighbours.
_FEW_WORDS, _SURELY_KNOWN = 10, 0.8
_MANY_WORDS = 40  # so many are judged as prose, without their names
_SUPPORTED_ODDS = 8  # a short Spanish text is more likely than a short Aragonese one
_LEAST_ODDS = 0.003  # against py3langid's best guess, for a language's dictionary to be tried
_WORD_WEIGHT = 4  # what a word that a dictionary holds adds to a language's log odds
_LOOKED_UP = 60  # words
_OCCURRENCES = 6  # of a phrase, whose sentences are identified
_REACH = 300  # characters on each side of a place, in which its sentence is sought


class Stretch(NamedTuple):
    """The part `start:end` of a text, and its language."""

    start: int
    end: int
    language: str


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


def _is_english_prose(words: list[str]) -> bool:
    n_english = sum(map(ENGLISH_WORDS.__contains__, words))
    if n_english < _ENGLISH_SHARE * len(words):
        return False
    return FOREIGN_WORDS.isdisjoint(words) or n_english > 4 * sum(w in FOREIGN_WORDS for w in words)


def _in_lexicon(word: str) -> bool:
    """Say whether a word is an English one, or a name that English news has."""
    tags = penn_tags()
    return (
        word.lower() not in FOREIGN_WORDS
        and (tags.get(word.lower()) or tags.get(word, "FW")) != "FW"
    )


def _is_name_before_english(words: list[str]) -> bool:
    """Say whether a name of several words opens an English title, as in "Los Angeles smog"."""
    rest = list(itertools.dropwhile(str.istitle, words))
    if not rest or len(words) - len(rest) < 2:
        return False
    return all(word.islower() and len(word) > 3 and _holds("en", word) for word in rest)


def _may_be_foreign_prose(words: list[str]) -> bool:
    """Say whether many words may be sentences of another language, and no formulas or addresses."""
    # A word with a capital may be a name, unless it is a function word.
    common = [word.lower() for word in words if not word.istitle() or word in _IN_ANY_CASE]
    n_telltale = sum(word in FOREIGN_WORDS or bool(_ACCENTED.search(word)) for word in common)
    n_unknown = sum(
        word in FOREIGN_WORDS or (len(word) > 2 and not _in_lexicon(word)) for word in common
    )
    least_share = 0.15 if n_telltale >= 0.04 * len(words) else 0.4
    return n_unknown >= least_share * len(words)


def _may_be_foreign(sample: str) -> bool:
    """Say whether py3langid is worth loading. A few unknown words may be English jargon."""
    words = _WORD.findall(_PARTICLE.sub("", sample))
    n_english = sum(word.lower() in ENGLISH_WORDS for word in words)
    if not sample.isupper():
        words = [word for word in words if len(word) == 1 or not word.isupper()]  # not "AI" or "OS"
    n_foreign = sum(word.lower() in FOREIGN_WORDS for word in words)
    if n_english >= _ENGLISH_SHARE * len(words) and n_english > n_foreign:
        return False
    lower = [word for word in words if word.islower()]  # the others may be foreign names
    if sum(word in ENGLISH_WORDS for word in lower) >= max(2, _ENGLISH_SHARE * len(lower)):
        return False
    if len(words) > _MANY_WORDS:
        return _may_be_foreign_prose(words)
    if _is_name_before_english(words):
        return False
    if n_foreign > n_english and len(words) <= _FEW_WORDS:
        return True
    longer = [word for word in words if len(word) > 2 or word.lower() in FOREIGN_WORDS]
    unknown = [word for word in longer if not _in_lexicon(word)]
    if n_foreign or not all(map(str.isascii, unknown)):
        return len(unknown) >= 0.3 * len(longer)
    enough = max(1, 0.5 * len(longer))
    return len(unknown) >= enough and sum(not lemma(word, "en") for word in unknown) >= enough


@functools.cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _holds(language: str, word: str) -> bool:
    """Say whether a word belongs to a language, as other than a name."""
    lower = folded(word)
    if language == "en":
        return _in_lexicon(lower) or (lower not in FOREIGN_WORDS and bool(lemma(lower, "en")))
    if lower in stop_words(language):
        return True
    found = None if lower in ENGLISH_WORDS else lemma(lower, language)
    return found is not None and (found.islower() or LANGUAGES[language].capital_nouns)


def _has_its_stop_words(sample: str, code: str) -> bool:
    """Say whether a sample is prose in a language.

    Formulas and lists of names can look like any language, but they lack its function words.
    """
    words = _WORD.findall(_PARTICLE.sub("", sample))
    # A word with a capital may be a name, unless they all have one.
    lower = [word for word in words if word.islower()] or [word.lower() for word in words]
    if not (listed := stop_words(code)):
        return sum(map(str.islower, words)) > 20 and ENGLISH_WORDS.isdisjoint(lower)
    own = sum(word in listed and len(word) > 1 and word not in ENGLISH_WORDS for word in lower)
    english = sum(word in ENGLISH_WORDS and word not in listed for word in lower)
    return own > english and own >= _LEAST_STOP_SHARE * len(words)


class _Verdict(NamedTuple):
    """The supported language that a sample's words speak for."""

    language: str
    n_word: int  # that were looked up
    share: float  # of those, which its dictionary holds
    beats_english: bool  # by its words alone


def _by_dictionaries(sample: str, odds: dict[str, float]) -> _Verdict:
    """Add to py3langid's odds for each word that a language has, and more for a function word."""
    found = _WORD.findall(sample)
    words = [word for word in found if len(word) > 1][:_LOOKED_UP]
    lower = [word.lower() for word in found if word.islower() or len(word) > 1][:_LOOKED_UP]
    n_core = {code: sum(word in core_words(code) for word in lower) for code in LANGUAGES}

    # A dictionary takes time to load, so only the likely ones are tried.
    others = [code for code in LANGUAGES if code != "en"]
    least_odds = _LEAST_ODDS * max(odds[code] for code in others)
    most_core = max(1, *n_core.values())
    tried = [code for code in others if odds[code] >= least_odds or n_core[code] == most_core]
    n_known = {code: sum(_holds(code, word) for word in words) for code in ("en", *tried)}

    def score(code: str) -> float:
        return math.log(odds[code]) + _WORD_WEIGHT * (n_known[code] + n_core[code] / 2)

    best = max(n_known, key=score)
    beats_english = n_known[best] + n_core[best] > n_known["en"] + n_core["en"]
    return _Verdict(best, len(words), n_known[best] / max(len(words), 1), beats_english)


def _foreign_language(sample: str) -> str | None:
    """Give the language of a sample, or None if it is English or there is too little to go by."""
    sample = _BORROWED.sub("", sample)
    other_script = in_other_script(sample)
    if not (other_script or _may_be_foreign(sample)):
        return None
    ranked = _identifier().rank(sample.lower() if sample.isupper() else sample)
    odds = {code: p * (_SUPPORTED_ODDS if code in LANGUAGES else 1) + 1e-30 for code, p in ranked}
    guess = max(odds, key=odds.__getitem__)
    best, n_word, share, beats_english = _by_dictionaries(sample, odds)
    is_short = n_word <= _FEW_WORDS

    # "zxx" is no language at all, and Latin is mostly the names of species.
    is_unsupported = guess not in (*LANGUAGES, "zxx", "la")
    may_be_unsupported = is_unsupported and not (is_short and share >= _SURELY_KNOWN)
    if may_be_unsupported and (other_script or (n_word > 4 and _has_its_stop_words(sample, guess))):
        return guess
    if other_script and best in ("en", "ru"):
        return guess if best == "en" else best
    is_shown = best == "ru" or (is_short and share > _LEAST_KNOWN)
    return best if beats_english and (is_shown or _has_its_stop_words(sample, best)) else None


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for found in _BREAK.finditer(text):
        yield start, found.end()
        start = found.end()
    yield start, len(text)


def _is_english_sentence(words: list[str]) -> bool:
    """Judge lower-case words by their function words alone."""
    return sum(w in ENGLISH_WORDS for w in words) > sum(w in FOREIGN_WORDS for w in words) and (
        2 * sum(map(_in_lexicon, words)) > len(words)
    )


def _is_english_title(title: str) -> bool:
    """Say whether all the words are English, but for the names beside two lower-case ones."""
    words = _WORD.findall(title)
    lower = [word for word in words if word.islower()]
    return all(_in_lexicon(word.lower()) for word in (lower if len(lower) > 1 else words))


def identify(text: str) -> str:
    """Give the ISO 639 code of a text's language. In doubt, it is "en".

    A text that is partly English, such as an abstract with its translation, has the code of its
    other language.

    Example:
        >>> identify("Der Hund und die Katze"), identify("Sizing router buffers")
        ('de', 'en')
    """
    if _is_english_prose(_sample(text, 4, 150).split()):
        return "en"
    sample = _sample(text, 8, 250)
    sentences = (sample[start:end] for start, end in _sentences(sample))
    rest = "".join(s for s in sentences if not _is_english_sentence(_WORD.findall(s.lower())))
    if len(rest) < _FOREIGN_PART * len(sample) or not (code := _foreign_language(rest)):
        return "en"
    # Beside English, a few foreign words are more likely the authors' names than a translation.
    is_prose = rest == sample or in_other_script(rest) or _has_its_stop_words(rest, code)
    return code if is_prose else "en"


def other_languages(text: str, language: str) -> Iterator[Stretch]:
    """Find the sentences of a text that are in another supported language than its main one."""
    own = stop_words(language)
    for start, end in _sentences(text):
        sentence = text[start:end]
        words = _WORD.findall(sentence.lower())
        strange = [word for word in words if word not in own]
        if not ENGLISH_WORDS.isdisjoint(strange) and _is_english_sentence(words):
            yield Stretch(start, end, "en")
        elif len(words) > 1 and not FOREIGN_WORDS.isdisjoint(strange):
            code = _foreign_language(_sample(sentence, 8, 250))
            if code and code != language and code in LANGUAGES:
                yield Stretch(start, end, code)
        elif len(strange) == len(words) > 2 and _is_english_title(sentence):
            yield Stretch(start, end, "en")


def _language_at(text: str, place: int) -> str:
    """Give the language of the sentence around a place in an English text."""
    first = max(place - _REACH, 0)
    window = text[first : place + _REACH]
    start, end = next((a, b) for a, b in _sentences(window) if first + b > place)
    sentence = window[start:end]
    return (len(sentence.split()) > 1 and _foreign_language(sentence)) or "en"  # not "(AI)"


def may_have_other_languages(spellings: Iterable[str]) -> bool:
    """Say, from its distinct tokens, whether an English text may have foreign sentences."""
    return not _IN_ANY_CASE.isdisjoint(spellings)


@functools.cache
def _all_stop_words() -> frozenset[str]:
    return frozenset().union(*(stop_words(code) for code in LANGUAGES if code != "en"))


def _fits(words: list[str], language: str) -> bool:
    """Say whether a phrase has no function words of a language but those that may join it."""
    if language == "en":
        return True
    listed, row = stop_words(language), row_of(language)
    joining = f"{row.joiners} {row.articles}".split()
    inner_fit = all(word in joining or word not in listed for word in words[1:-1])
    return inner_fit and words[0] not in listed and words[-1] not in listed


def has_foreign_function_words(phrase: str, text: str, places: list[int]) -> bool:
    """Say whether a phrase of an English text is spoilt by another language's function words.

    "de la leche" is, in a Spanish sentence. "de novo assembly" is not, in an English one.

    Args:
        phrase: as it would be listed.
        text: the whole text.
        places: the offsets at which the phrase occurs.
    """
    words = re.split("[ '\u2019]", phrase.lower())
    if _all_stop_words().isdisjoint(words):
        return False
    if phrase.partition(" ")[0] in _NEVER_FIRST or phrase.rpartition(" ")[2] in _NEVER_LAST:
        return True
    languages = [_language_at(text, place) for place in places[:_OCCURRENCES]]
    return 2 * sum(not _fits(words, language) for language in languages) >= len(languages)

"""Tell whether two words or phrases are variants: inflections or spellings of one another.

It takes two steps. Keys, such as stems, bring together all that could be variants. Then
simplemma's dictionaries part the words that only share a key, such as "casa" and "caso". English
loads its dictionary only when two words with one key are met.
"""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from glocal_jax.text.languages import LANGUAGES, row_of, stop_words, with_plain_words
from glocal_jax.text.tagging import Tag, is_known, tag
from glocal_jax.text.tidying import MARKS, tidy

if TYPE_CHECKING:
    from simplemma.strategies import DictionaryLookupStrategy

Words = tuple[str, ...]

# "C++" is not "C", nor "2.5" "25".
_WORD = re.compile(rf"[^\W_]+(?:[{MARKS}]+[^\W_]*)*(?:\.\d+)*[+#]*")
_PLAIN_PHRASE = re.compile("[A-Z -]*[a-z][A-Za-z -]*")  # as most are, which need no tidying
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019][sS]\b")
_BETWEEN_WORDS = re.compile(r"(?<!\d) | (?!\d)")
_ACRONYM = re.compile("([A-Z]{2,4})s?")
_LONGEST_ENDING = 4  # letters, as in the Swedish "-erna"
# Ligatures, and the marks that Russian may write or leave out: stress, and the dots of ё.
_OPTIONAL = str.maketrans(
    {"œ": "oe", "æ": "ae", "\u2019": "'", "\u0300": None, "\u0301": None}
    | dict(zip("ёѐѝ", "ееи", strict=True))
)
# English lists merge these without the delay of loading a dictionary. simplemma also takes some,
# such as "leaves" and "lives", for verbs.
_PLURALS = """
    children:child women:woman men:man mice:mouse feet:foot teeth:tooth geese:goose
    criteria:criterion phenomena:phenomenon automata:automaton mitochondria:mitochondrion
    bacteria:bacterium spectra:spectrum curricula:curriculum strata:stratum optima:optimum
    maxima:maximum minima:minimum equilibria:equilibrium corpora:corpus genera:genus
    fungi:fungus nuclei:nucleus stimuli:stimulus loci:locus foci:focus radii:radius
    matrices:matrix indices:index vertices:vertex cortices:cortex vortices:vortex
    appendices:appendix leaves:leaf wolves:wolf calves:calf halves:half shelves:shelf
    knives:knife wives:wife midwives:midwife lives:life axes:axis biases:bias gases:gas
    lenses:lens buses:bus atlases:atlas bases:basis
"""
_IRREGULAR = dict(pair.split(":") for pair in _PLURALS.split())
# What is left of a plural once its "s" has gone, and of its singular: "studie" and "study".
_PLURAL_ENDINGS = [
    (re.compile(r"(?<=\w\w)ie$"), "y"),
    (re.compile(r"(ss|x|zz|ch|sh|\w\wo|\w\wa)e$"), r"\1"),  # boxes, heroes, larvae
    (re.compile(r"(?<=\w\w)use$"), "u"),  # viruses
    (re.compile(r"(?<=\w\w\w)si$"), "se"),  # analysis
]
_BRITISH = {
    r"(?<=\w\w)(?<!\bfl)our(?=$|[aeifhlsy])": "or",
    r"(?<=\w\w\w[iy])s(?=e[drs]?$|ers$|ing$|ation|able$)": "z",
    r"(?<=\w)ae(?=[cdmnst])|^ae(?=[st])": "e",
    r"(?:^|(?<=\bf)|(?<=rrh)|(?<=pn)|(?<=\bc))oe(?=[adlst])": "e",
    r"(?<=\w[bt])re(?=s?$)": "er",
    r"(?<=\w[bt])r(?=ed$)": "er",
    r"(?<=\w\w[ae]l)l(?=ed$|ing$|ers?$|ors?$)": "",
    r"(?<=\wlog)ue(?=s?$)": "",
    r"(?:(?<=defen)|(?<=licen)|(?<=offen))c": "s",
    r"(?<=sul)ph": "f",
    r"(?<=program)me(?=s?$)": "",
    r"(?<=alumin)i(?=um)|(?<=\bag)e(?=ing)|(?<=judg)e(?=ment)|(?<=\bmo)u(?=ld)": "",
    r"(?<=\bgr)e(?=y)": "a",
    r"(?<=\bart)e(?=fact)|(?<=\bt)y(?=res?$)": "i",
}
_SPELLINGS = [(re.compile(british), american) for british, american in _BRITISH.items()]
_ANY_BRITISH = re.compile(
    "our|[iy]s[aei]|[ao]e|[bt]re|ll[eio]|gue|enc|lph|mme|ium|ge|oul|rey|tef|ty"
)


def _american(word: str) -> str:
    """Spell a lower-case word as Americans do. The result is a key, and need not be a word."""
    if _ANY_BRITISH.search(word):
        for british, american in _SPELLINGS:
            word = british.sub(american, word)
    return word


def _unaccented(word: str) -> str:
    if word.isascii():
        return word
    return "".join(c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")


def folded(word: str) -> str:
    """Lower-case a tidied word, and undo ligatures and optional marks: "Cœur" gives "coeur"."""
    return word.lower() if word.isascii() else word.lower().translate(_OPTIONAL)


def _spelling(word: str, language: str) -> str:
    """Give what all the spellings of one form of a word share."""
    if language == "en":
        return _american(_unaccented(folded(word)))
    return folded(word).replace("ß", "ss")


@functools.lru_cache(1 << 16)
def word_key(word: str, language: str) -> str:
    """Give a key that a word shares with its variants, and with a few other words.

    In English it is a singular in American spelling. In other languages it is a Snowball stem.
    """
    word = folded(word)
    if language == "en":
        word = _unaccented(_IRREGULAR.get(word, word))
        if word.endswith("s") and not word.endswith("ss") and len(word) > 3:
            word = word[:-1]
        for ending, replacement in _PLURAL_ENDINGS:
            word = ending.sub(replacement, word)
        return _american(word)
    if not (name := row_of(language).name):
        return word
    import Stemmer

    # A stemmer has state, so threads cannot share one. Capitals often lose their accents.
    return _unaccented(Stemmer.Stemmer(name, 0).stemWord(word))


@functools.cache
def _dictionaries() -> "DictionaryLookupStrategy":
    from simplemma.strategies import DictionaryLookupStrategy, StreamDictionaryFactory

    # Streamed dictionaries load three times as fast as the default ones, in a tenth of the memory.
    return DictionaryLookupStrategy(StreamDictionaryFactory(cache_max_size=len(LANGUAGES)))


@functools.lru_cache(1 << 16)
def lemma(word: str, language: str) -> str | None:
    """Give a word's dictionary form, or None if the language's dictionary lacks the word."""
    if language not in LANGUAGES or not word.isalpha():
        return None
    return _dictionaries().get_lemma(word, language)


@functools.lru_cache(1 << 16)
def base_form(word: str, language: str) -> str | None:
    """Give the form that a noun or an adjective is listed under, or None if that is not known.

    In English only a plural changes: "learning" and "building" are nouns in their own right.
    """
    lower = folded(word)
    if language == "en":
        may_be_plural = lower.endswith("s") or tag(lower) <= Tag.NAME
        if lower.endswith(("ing", "ed")) or not may_be_plural:
            return lower
    elif lower in stop_words(language):
        return lower
    found = lemma(
        lower.capitalize() if word[:1].isupper() and language == "de" else lower, language
    )
    if found is None or (language != "en" and folded(found) in stop_words(language)):
        return None  # "stato" the noun is no form of "essere"
    # Russian has both "временной" and "временный", whose other forms are written alike.
    return re.sub("ой$", "ый", folded(found))


@functools.lru_cache(1 << 16)
def _forms(word: str, language: str) -> frozenset[str]:
    """Give a word's spelling, and those of the words that it may be an inflection of."""
    lower = folded(word)
    forms = [lower, base_form(word, language)]
    if language == "en":
        forms.append(_IRREGULAR.get(lower))
    elif language in ("es", "fr", "pt"):  # the dictionary may take a plural noun for a verb
        forms.append(lower.removesuffix("s"))
    return frozenset(_spelling(form, language) for form in forms if form)


@functools.lru_cache(1 << 16)
def word_keys(word: str, language: str) -> tuple[str, ...]:
    """Give the keys that a word is filed under. It shares one of them with each of its variants.

    A stemmer misses irregular forms, and endings that have lost their accents in capitals.
    """
    word = acronym_of(word) or word
    if language == "en":
        return (word_key(word, language),)
    forms = word, base_form(word, language) or word, _unaccented(word)
    return tuple(word_key(form, language) for form in forms)


def acronym_of(word: str) -> str | None:
    """Give "GPU" for "GPU" or "GPUs", and None for a word that is not a few capitals."""
    return found[1] if (found := _ACRONYM.fullmatch(word)) else None


def needs_capitals(word: str) -> bool:
    """Say whether an acronym would be another word in lower case, as "PET" and "WHO" would."""
    acronym = acronym_of(word)
    return acronym is not None and is_known(acronym)


@functools.lru_cache(1 << 16)
def is_same_word(one: str, other: str, language: str) -> bool:
    """Say whether two tidied words are inflections or spellings of one word.

    An acronym has no inflection but its plural: "AIDS" is not "aid", nor "PDAE" "PDA".
    """
    if acronym_of(one) or acronym_of(other):
        acronym, word = (one, other) if acronym_of(one) else (other, one)
        singular = folded(acronym_of(acronym) or "")
        if word == f"{singular}s" and not needs_capitals(acronym):
            return True
        return folded(acronym_of(word) or word) in (singular, folded(acronym))
    first, second = _spelling(one, language), _spelling(other, language)
    if first == second or not _forms(one, language).isdisjoint(_forms(other, language)):
        return True
    if base_form(one, language) and base_form(other, language):
        return False
    # The dictionary lacks one of them, so the rules decide.
    shared = len(os.path.commonprefix([_unaccented(first), _unaccented(second)]))  # noqa: RUF071
    differ_in_ending = max(len(first), len(second)) - shared <= _LONGEST_ENDING
    return differ_in_ending and not {*word_keys(one, language)}.isdisjoint(
        word_keys(other, language)
    )


def words_of(phrase: str, language: str) -> Words:
    """Split a phrase at spaces, hyphens and marks, and drop its possessive endings.

    Several words that are all in capitals are a heading, not acronyms, so they are lower-cased.
    """
    if _PLAIN_PHRASE.fullmatch(phrase):
        return tuple(phrase.replace("-", " ").split())
    phrase = tidy(with_plain_words(phrase, language))
    if " " in phrase and phrase.isupper():
        phrase = phrase.lower()
    return tuple(_WORD.findall(_POSSESSIVE.sub("", phrase))) or (phrase,)


def closed_up(words: Sequence[str]) -> str:
    """Write words as one, since "data set" is "dataset". Numbers stay apart."""
    joined = "".join(words)
    return joined if joined.isalpha() else _BETWEEN_WORDS.sub("", " ".join(words))


def phrase_spelling(phrase: str, language: str) -> str:
    """Give a phrase's letters without case, spaces or hyphens, to compare it across languages."""
    words = words_of(phrase, language)
    return closed_up([word if needs_capitals(word) else folded(word) for word in words])


def _are_variants(one: Words, other: Words, language: str) -> bool:
    """Compare two phrases that share a key."""
    if len(one) != len(other):  # as "data set" and "dataset", which no dictionary can judge
        return True
    return all(
        a == b or (needs_capitals(a) == needs_capitals(b) and is_same_word(a, b, language))
        for a, b in zip(one, other, strict=True)
    )


class Variants:
    """Phrases of one language, in groups that differ only in inflection, spelling, hyphens or case.

    Example:
        >>> variants = Variants("en", ["tumor dataset", "organ"])
        >>> "Tumour data-sets" in variants, "organisation" in variants
        (True, False)
    """

    def __init__(self, language: str, phrases: Iterable[str] = ()) -> None:
        self._language = language
        self._groups: dict[Words, str] = {}  # the name of each phrase's group
        self._filed: defaultdict[str, list[Words]] = defaultdict(list)  # the phrases, by their keys
        for phrase in phrases:
            self.add(phrase)

    def _keys(self, words: Words) -> list[str]:
        of_words = [word_keys(word, self._language) for word in words]
        return [*dict.fromkeys(map(closed_up, zip(*of_words, strict=True)))]

    def _group(self, words: Words, keys: list[str]) -> str | None:
        for key in keys:
            for filed in self._filed.get(key, ()):
                if _are_variants(words, filed, self._language):
                    return self._groups[filed]
        return None

    def add(self, phrase: str) -> str:
        """Put a phrase with its variants, and give a name that only their group has."""
        words = words_of(phrase, self._language)
        if words not in self._groups:
            keys = self._keys(words)
            n_before = len(self._filed[keys[0]])
            new_name = f"{keys[0]}\t{n_before}" if n_before else keys[0]
            self._groups[words] = self._group(words, keys) or new_name
            for key in keys:
                self._filed[key].append(words)
        return self._groups[words]

    def __contains__(self, phrase: str) -> bool:
        words = words_of(phrase, self._language)
        return self._group(words, self._keys(words)) is not None

"""Keys that the forms of one word or phrase share, in each language."""

import functools
import re
import unicodedata

from glocal_jax.text.languages import row_of, without_elisions
from glocal_jax.text.stemming import RUN, stem
from glocal_jax.text.tidying import tidy

_WORD = re.compile(r"[^\W_]+(?:\.\d+)*[+#]*")  # "C++" is not "C", nor "2.5" "25"
_PLURALS = """
    children:child women:woman men:man mice:mouse feet:foot teeth:tooth geese:goose
    criteria:criterion phenomena:phenomenon automata:automaton mitochondria:mitochondrion
    bacteria:bacterium spectra:spectrum curricula:curriculum strata:stratum optima:optimum
    maxima:maximum minima:minimum equilibria:equilibrium corpora:corpus genera:genus
    fungi:fungus nuclei:nucleus stimuli:stimulus loci:locus foci:focus radii:radius
    matrices:matrix indices:index vertices:vertex cortices:cortex vortices:vortex
    appendices:appendix leaves:leaf wolves:wolf calves:calf halves:half shelves:shelf
    knives:knife wives:wife midwives:midwife lives:life axes:axis biases:bias gases:gas
    lenses:lens buses:bus atlases:atlas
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


@functools.lru_cache(1 << 16)
def _english_key(word: str) -> str:
    is_acronym = word.isupper() and len(word) <= 4  # AIDS is no plural
    word = word.lower()
    word = _IRREGULAR.get(word, word)
    if word.endswith("s") and not word.endswith("ss") and len(word) > 3 and not is_acronym:
        word = word[:-1]
    for ending, replacement in _PLURAL_ENDINGS:
        word = ending.sub(replacement, word)
    return _american(word)


def _unaccented(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


@functools.lru_cache(1 << 16)
def word_stem(word: str, language: str) -> str:
    """Stem one word: by Porter for English, whatever its spelling, and by Snowball for others."""
    word = word.lower()
    if language == "en":
        return stem(_american(_IRREGULAR.get(word, word)))
    if not (name := row_of(language).name):
        return word
    import Stemmer

    # A stemmer has state, so threads cannot share one. Capitals often lose their accents.
    return _unaccented(Stemmer.Stemmer(name, 0).stemWord(word))


def word_stems(phrase: str, language: str = "en") -> tuple[str, ...]:
    """Stem each run of letters and digits, whatever stands between them."""
    return tuple(word_stem(word, language) for word in RUN.findall(tidy(phrase)))


def word_keys(phrase: str, language: str = "en") -> tuple[str, ...]:
    """Give each word's `variant_key`, whatever its case and whatever stands between the words."""
    return tuple(variant_key(word, language) for word in RUN.findall(tidy(phrase).lower()))


def variant_key(phrase: str, language: str = "en") -> str:
    """Give a key that a phrase shares with its plural, spelling, hyphen and case variants.

    "Tumour data-sets" has the key of "tumor dataset". Unlike a stem, it keeps "organ" and
    "organisation" apart. In other languages it is made of Snowball stems.
    """
    words = _WORD.findall(without_elisions(tidy(phrase), language))
    if language == "en":
        return "".join(map(_english_key, words)) or phrase
    return "".join(word_stem(word, language) for word in words) or phrase

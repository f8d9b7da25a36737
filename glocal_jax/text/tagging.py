"""Give English words coarse part-of-speech tags, from TextBlob's lexicon.

The lexicon holds each word's likeliest tag whatever its context, so a distinct word is tagged once.
"""

import contextlib
import enum
import functools
import gzip
import re
import warnings
import zlib
from importlib.metadata import version

from glocal_jax.storage.cache import cache_folder
from glocal_jax.storage.folders import written_whole


class Tag(enum.IntEnum):
    """Word classes. Saved models index embeddings by these numbers: only append."""

    NOUN = 0
    PLURAL = 1
    NAME = 2
    ADJECTIVE = 3
    GERUND = 4
    PARTICIPLE = 5
    VERB = 6
    VERB_S = 7
    ADVERB = 8
    NUMBER = 9
    OF = 10
    POSSESSIVE = 11
    DETERMINER = 12
    PREPOSITION = 13
    CONJUNCTION = 14
    AUXILIARY = 15
    PRONOUN = 16
    COMMA = 17
    STOP = 18
    OPEN = 19
    CLOSE = 20
    SYMBOL = 21


_PENN = {
    penn: tag
    for tag, names in {
        Tag.PLURAL: "NNS NNPS",
        Tag.NAME: "NNP",
        Tag.ADJECTIVE: "JJ JJR JJS",
        Tag.GERUND: "VBG",
        Tag.PARTICIPLE: "VBN VBD",
        Tag.VERB: "VB VBP",
        Tag.VERB_S: "VBZ",
        Tag.ADVERB: "RB RBR RBS RP UH",
        Tag.NUMBER: "CD",
        Tag.DETERMINER: "DT PDT PRP$ WP$",
        Tag.PREPOSITION: "IN TO",
        Tag.CONJUNCTION: "CC",
        Tag.AUXILIARY: "MD",
        Tag.PRONOUN: "PRP WP WDT WRB EX",
    }.items()
    for penn in names.split()
}

# Words and marks whose class the lexicon gives too coarsely, or as a content word.
_FIXED = {
    word: tag
    for tag, words in {
        Tag.OF: "of",
        Tag.POSSESSIVE: "'s",
        Tag.DETERMINER: "such other several many much various same own few more most less",
        Tag.PREPOSITION: "due via vs vs.",
        Tag.CONJUNCTION: "so also however thus therefore hence then e.g. i.e. etc et al",
        Tag.AUXILIARY: "be is are was were been being am have has had having do does did done "
        "not cannot",
        Tag.PRONOUN: "i here ours something anything nothing everything someone anyone everyone "
        "nobody others",
        Tag.COMMA: ", ; :",
        Tag.STOP: ". ? !",
        Tag.OPEN: "( [ {",
        Tag.CLOSE: ") ] }",
    }.items()
    for word in words.split()
}
_ACRONYMS = frozenset({"IT", "US", "WHO", "CAN"})
_CONTRACTION = re.compile(r"(n't|'(ve|re|ll|d|m))$")
# The endings that TextBlob guesses an unknown word's tag from. The first that fits wins.
_ENDINGS = {
    "VBP": re.compile("(ate|ify|ise|ize)$"),
    "VBN": re.compile("ed$"),
    "JJ": re.compile("-|(able|al|ful|ible|ient|ish|ive|less|tic|ous)$"),
    "NNS": re.compile("(?<![is])s$"),
    "RB": re.compile("ly$"),
    "VBG": re.compile("ing$"),
}


def penn_tag(word: str) -> str:
    """Give TextBlob's tag. Titles capitalise common words, so the lower-case entry goes first."""
    tags = penn_tags()
    if known := tags.get(word.lower().replace("\u2019", "'")) or tags.get(word):
        return known
    if word.istitle():
        return "NNP"
    return next((t for t in _ENDINGS if _ENDINGS[t].search(word)), "NN")


def tag(word: str) -> Tag:
    """Give the most likely class of one tidied token."""
    lower = word.lower().replace("\u2019", "'")
    if word in _ACRONYMS:
        return Tag.NAME
    if lower in _FIXED:
        return _FIXED[lower]
    if not (word[:1].isalpha() or any(map(str.isalpha, word))):
        return Tag.NUMBER if word[:1].isdigit() else Tag.SYMBOL
    if "'" in lower and _CONTRACTION.search(lower):
        return Tag.AUXILIARY
    penn = penn_tag(word)
    if word.isupper() and penn.startswith("NN") and lower not in penn_tags():
        return Tag.NAME
    return _PENN.get(penn.partition("|")[0], Tag.NOUN)


def is_known(word: str) -> bool:
    """Say whether the English lexicon holds the word."""
    return word.lower() in penn_tags()


def _from_textblob() -> dict[str, str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it leaves its file open
        from textblob import en

        return dict(en.lexicon.items())


@functools.cache
def penn_tags() -> dict[str, str]:
    """Give TextBlob's English lexicon: each word's likeliest Penn Treebank tag.

    TextBlob imports NLTK, which would double a short command's time. So it is imported once, and
    the lexicon is kept in the cache.
    """
    path = cache_folder() / "lexicon" / f"textblob-{version('textblob')}.txt.gz"
    with contextlib.suppress(OSError, EOFError, ValueError, zlib.error):  # missing or damaged
        fields = gzip.decompress(path.read_bytes()).decode().split(" ")
        return dict(zip(fields[::2], fields[1::2], strict=True))
    tags = _from_textblob()
    with contextlib.suppress(OSError), written_whole(path) as file:  # failing only costs time
        file.write(gzip.compress(" ".join(map(" ".join, tags.items())).encode(), 1))
    return tags

"""How a candidate is spelled, and what classes its words have."""

import functools

import numpy as np

from glocal_jax.papers.features.occurrences import Occurrences
from glocal_jax.papers.features.table import PHRASE_FEATURES, Source
from glocal_jax.text.keys import find
from glocal_jax.text.tagging import Tag, tag
from glocal_jax.text.tidying import tidy
from glocal_jax.text.tokens import LENGTH_SHIFT, Shape

_LENGTHS = np.arange(1, 6)[:, None]
_MARKS = np.array([[Shape.HYPHEN], [Shape.NOT_LETTERS], [Shape.INNER_CAPITAL]])
_CLASSES = (
    (Tag.ADJECTIVE,),
    (Tag.GERUND, Tag.PARTICIPLE),
    (Tag.VERB, Tag.VERB_S, Tag.AUXILIARY),
    (Tag.OF,),
    (Tag.PREPOSITION,),
    (Tag.CONJUNCTION, Tag.COMMA),
    (Tag.ADVERB,),
    (Tag.NUMBER,),
)
_CLASS_BITS = np.array([[sum(1 << one for one in tags)] for tags in _CLASSES])
_CONTENT_TAGS = Tag.NUMBER + 1


@PHRASE_FEATURES.add(Source.TEXT, len(_LENGTHS))
def length(o: Occurrences) -> np.ndarray:
    return np.minimum(o.candidates.length, len(_LENGTHS)) == _LENGTHS


@PHRASE_FEATURES.add(Source.TEXT)
def letters(o: Occurrences) -> np.ndarray:
    return np.log((o.shapes >> LENGTH_SHIFT).sum(axis=0).clip(1)) - 2.5


@PHRASE_FEATURES.add(Source.TEXT)
def shortest_word(o: Occurrences) -> np.ndarray:
    sizes = np.where(o.positions >= 0, o.shapes >> LENGTH_SHIFT, 99)
    return np.log(sizes.min(axis=0).clip(1)) - 1.5


@PHRASE_FEATURES.add(Source.TEXT, len(_MARKS))
def marks(o: Occurrences) -> np.ndarray:
    return np.bitwise_or.reduce(o.shapes) & _MARKS > 0


@PHRASE_FEATURES.add(Source.TEXT, len(_CLASSES))
def classes_within(o: Occurrences) -> np.ndarray:
    bits = (1 << o.tokens.tags[o.positions].astype(int)) * (o.positions >= 0)
    return np.bitwise_or.reduce(bits) & _CLASS_BITS > 0


@PHRASE_FEATURES.add(Source.TEXT, _CONTENT_TAGS)
def first_tag(o: Occurrences) -> np.ndarray:
    return o.histogram(o.tokens.tags[o.start], _CONTENT_TAGS) / o.count


@PHRASE_FEATURES.add(Source.TEXT, _CONTENT_TAGS)
def last_tag(o: Occurrences) -> np.ndarray:
    return o.histogram(o.tokens.tags[o.end - 1], _CONTENT_TAGS) / o.count


@PHRASE_FEATURES.add(Source.TEXT)
def first_capital(o: Occurrences) -> np.ndarray:
    return o.share(o.capital[o.start] & (o.before != Tag.STOP))


@PHRASE_FEATURES.add(Source.TEXT)
def last_capital(o: Occurrences) -> np.ndarray:
    return o.share(o.capital[o.end - 1])


@functools.lru_cache(1 << 14)
def _initials(spelling: str) -> str:
    """Give a word's initials in capitals. A function word of the English lexicon has none."""
    word = tidy(spelling)
    return "".join(part[:1] for part in word.split("-")).upper() * (tag(word) < _CONTENT_TAGS)


@PHRASE_FEATURES.add(Source.TEXT, 2)
def acronym(o: Occurrences) -> np.ndarray:
    """Link "support vector machine (SVM)": each side learns how often the other occurs."""
    tokens, (as_long, as_short) = o.tokens, np.zeros((2, o.n))
    bracketed = np.flatnonzero((o.after == Tag.OPEN) & (o.end + 2 < len(tokens)))
    closed = tokens.tags[o.end[bracketed] + 2] == Tag.CLOSE
    cites = tokens.tags[o.end[bracketed] + 1] == Tag.NUMBER
    is_letter = tokens.shapes[o.end[bracketed] + 1] == 1 << LENGTH_SHIFT  # as in "f(x)"
    bracketed = bracketed[closed & ~cites & ~is_letter]
    for owner, start, end in zip(
        *(x[bracketed].tolist() for x in (o.owner, o.start, o.end)), strict=True
    ):
        short = tidy(tokens.spellings[tokens.word[end + 1]]).removesuffix("s").upper()
        initials = (_initials(tokens.spellings[word]) for word in tokens.word[start:end].tolist())
        if len(short) > 1 and short == "".join(initials):
            [other] = find(o.candidates.keys, tokens.keys[end + 1 : end + 2])
            as_long[owner] = o.count[other] if other >= 0 else 1
            as_short[other] += o.count[owner] if other >= 0 else 0
    return np.log1p([as_long, as_short])

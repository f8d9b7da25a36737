"""What stands around a candidate."""

import numpy as np

from glocal_jax.papers.features.occurrences import Occurrences
from glocal_jax.papers.features.table import PHRASE_FEATURES, Source
from glocal_jax.text.layout import headings
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import stem_key

_CUES = ("propos", "present", "introduc", "paper", "call", "novel", "new", "studi")
_CUE_KEYS = np.array(list(map(stem_key, _CUES)), np.uint64)
_CONTEXTS = (
    (Tag.NOUN, Tag.PLURAL, Tag.NAME),
    (Tag.ADJECTIVE,),
    (Tag.GERUND, Tag.PARTICIPLE),
    (Tag.VERB, Tag.VERB_S, Tag.AUXILIARY),
    (Tag.OF,),
    (Tag.DETERMINER,),
    (Tag.PREPOSITION,),
    (Tag.CONJUNCTION, Tag.COMMA),
    (Tag.STOP,),
    (Tag.OPEN,),
    (Tag.CLOSE,),
    (Tag.SYMBOL, Tag.NUMBER),
)
_CONTEXT_OF_TAG = np.full(len(Tag), len(_CONTEXTS))
for _number, _tags in enumerate(_CONTEXTS):
    _CONTEXT_OF_TAG[list(_tags)] = _number


@PHRASE_FEATURES.add(Source.TEXT, len(_CONTEXTS))
def classes_before(o: Occurrences) -> np.ndarray:
    return o.histogram(_CONTEXT_OF_TAG[o.before], len(_CONTEXTS) + 1)[:-1] / o.count


@PHRASE_FEATURES.add(Source.TEXT, len(_CONTEXTS))
def classes_after(o: Occurrences) -> np.ndarray:
    return o.histogram(_CONTEXT_OF_TAG[o.after], len(_CONTEXTS) + 1)[:-1] / o.count


@PHRASE_FEATURES.add(Source.TEXT)
def variety_before(o: Occurrences) -> np.ndarray:
    return o.distinct(o.tokens.word[o.start - 1]) / o.count


@PHRASE_FEATURES.add(Source.TEXT)
def variety_after(o: Occurrences) -> np.ndarray:
    return o.distinct(o.tokens.word[np.minimum(o.end, len(o.tokens) - 1)]) / o.count


@PHRASE_FEATURES.add(Source.TEXT, 2)
def in_headings(o: Occurrences) -> np.ndarray:
    """Count a candidate's occurrences in any heading, and in numbered headings."""
    return np.array([o.log_total(lines[o.line]) for lines in headings(o.tokens)])


@PHRASE_FEATURES.add(Source.TEXT)
def in_cued_sentences(o: Occurrences) -> np.ndarray:
    """Count a candidate's occurrences in sentences like "we propose ..."."""
    cued = np.zeros(o.sentence_of_token[-1] + 1, bool)
    cued[
        o.sentence_of_token[
            (o.tokens.word_keys == _CUE_KEYS[:, None]).any(axis=0).take(o.tokens.word)
        ]
    ] = True
    return o.log_total(cued[o.sentence_of_token[o.start]])


@PHRASE_FEATURES.add(Source.TEXT)
def after_the(o: Occurrences) -> np.ndarray:
    return o.share(o.tokens.keys[o.start - 1] == stem_key("the"))

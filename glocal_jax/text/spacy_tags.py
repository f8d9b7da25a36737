"""Take word classes from a spaCy pipeline, for languages other than English."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from glocal_jax.errors import InputError, require
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Tokens, tokenise

_UNIVERSAL = {
    **dict.fromkeys(("NOUN", "X"), Tag.NOUN),
    **dict.fromkeys(("CCONJ", "SCONJ"), Tag.CONJUNCTION),
    **dict.fromkeys(("PRON", "PART", "INTJ"), Tag.PRONOUN),
    "PROPN": Tag.NAME,
    "ADJ": Tag.ADJECTIVE,
    "VERB": Tag.VERB,
    "ADV": Tag.ADVERB,
    "NUM": Tag.NUMBER,
    "ADP": Tag.OF,  # so that "de" or "von" can join a phrase as "of" does
    "DET": Tag.DETERMINER,
    "AUX": Tag.AUXILIARY,
}


def tokens_from_doc(doc: Any) -> Tokens:
    """Tokenise a Doc's text as usual, and give each word the class of spaCy's token at its end."""
    tokens = tokenise(doc.text)
    if not len(tokens):
        return tokens
    if not doc.has_annotation("POS"):
        raise InputError("the spaCy pipeline sets no part-of-speech tags")
    theirs = np.array([_UNIVERSAL.get(token.pos_, Tag.SYMBOL) for token in doc], np.int8)
    at = np.searchsorted([token.idx for token in doc], tokens.ends - 1, side="right") - 1
    return dataclasses.replace(
        tokens, tags=np.where(tokens.tags >= Tag.COMMA, tokens.tags, theirs[at])
    )


def spacy_tokeniser(pipeline: str) -> Callable[[str], Tokens]:
    """Open a pipeline that the user names, by package or folder."""
    try:
        nlp = require("spacy", extra="spacy").load(
            pipeline, exclude=["parser", "ner", "lemmatizer"]
        )
    except OSError as error:
        raise InputError(
            f"{pipeline}: not an installed spaCy pipeline or a folder of one"
        ) from error
    nlp.max_length = 10**9  # its limit is for the parser's memory; ours is checked before
    return lambda text: tokens_from_doc(nlp(text))

"""Tokens of a text in any language, tagged from its stop words and capitals alone."""

import dataclasses
import functools
import re

import numpy as np
from jaxtyping import Bool

from glocal_jax.text.dotted_names import with_dotted_names
from glocal_jax.text.languages import row_of, stop_words, without_elisions
from glocal_jax.text.tagging import Tag, tag
from glocal_jax.text.tokens import Shape, Tokens, stem_key, tokenise
from glocal_jax.text.variants import word_stem

_HEADLINE_SHARE = 0.7  # of a sentence's words have capitals, so these mark no names
_HEADLINE_WORDS = 5


def _tag(word: str, language: str) -> Tag:
    """Give `OF` for a joiner, and `PRONOUN` for a stop word of which no more is known."""
    if not any(map(str.isalpha, word)):
        return tag(word) if word else Tag.SYMBOL
    row, lower = row_of(language), word.lower().replace("\u2019", "'")
    if lower in row.joiners.split():
        return Tag.OF
    if lower in row.articles.split():
        return Tag.DETERMINER
    if lower in row.prepositions.split():
        return Tag.PREPOSITION
    if lower in row.before_verbs.split():
        return Tag.AUXILIARY
    has_pronoun = word.islower() and lower.rpartition("-")[2] in stop_words(language)  # dit-il
    if lower in stop_words(language) or has_pronoun or len(lower) == 1:
        return Tag.PRONOUN
    if word.islower() and row.verb_endings and re.search(rf"\w\w(?:{row.verb_endings})$", word):
        return Tag.VERB
    return Tag.NOUN


@functools.lru_cache(1 << 16)
def _describe(word: str, language: str) -> tuple[int, Tag]:
    stems = (word_stem(part, language) for part in word.split("-"))
    return stem_key("-".join(stems)), _tag(word, language)


def _capitals(tokens: Tokens) -> tuple[Bool[np.ndarray, " token"], Bool[np.ndarray, " token"]]:
    """Mark the capitalised words, apart from those of headlines, and those that open a sentence."""
    is_word = tokens.tags < Tag.COMMA
    ends_sentence = tokens.tags == Tag.STOP
    sentence = np.cumsum(np.roll(ends_sentence, 1) | tokens.opens_paragraph)
    capital = tokens.has(Shape.CAPITAL) & is_word
    n_word, n_capital = (np.bincount(sentence, marked) for marked in (is_word, capital))
    is_headline = (n_word >= _HEADLINE_WORDS) & (n_capital > _HEADLINE_SHARE * n_word)

    opens = tokens.opens_line | (np.roll(tokens.tags, 1) == Tag.SYMBOL)  # after a quotation mark
    opens[np.flatnonzero(is_word)[np.diff(sentence[is_word], prepend=-1) > 0]] = True
    return capital & ~is_headline[sentence], opens


def _names(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Mark the words whose capital a sentence's start does not explain."""
    capital, opens = _capitals(tokens)
    is_content = tokens.tags == Tag.NOUN
    within = capital & ~opens
    before_name = np.append(within[1:] & is_content[1:], False)
    is_acronym = capital & tokens.has(Shape.INNER_CAPITAL)
    # A stop word is part of a name in "Le Monde" or "São Paulo", and is one in "EU".
    is_closed = np.isin(tokens.tags, (Tag.DETERMINER, Tag.PREPOSITION, Tag.OF, Tag.AUXILIARY))
    ends_name = np.roll(within, 1) & ~is_closed  # "Santo Domingo"
    names = (within & (is_content | before_name | ends_name)) | is_acronym
    named_elsewhere = np.isin(tokens.keys, tokens.keys[names])
    is_common = np.isin(tokens.keys, tokens.keys[~tokens.has(Shape.CAPITAL)])
    opening_name = (named_elsewhere | before_name) & ~is_common
    return names | (tokens.has(Shape.CAPITAL) & is_content & opening_name)


def _verbs(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Mark the words after an auxiliary, and those before an article that open no noun phrase."""
    before_article = np.append((tokens.tags == Tag.DETERMINER)[1:] & ~tokens.opens_line[1:], False)
    before = np.roll(tokens.tags, 1)
    opens_phrase = np.isin(before, (Tag.DETERMINER, Tag.PREPOSITION, Tag.OF))
    placed_as_verb = (before == Tag.AUXILIARY) | (before_article & ~opens_phrase)
    return (tokens.tags == Tag.NOUN) & ~tokens.has(Shape.CAPITAL) & placed_as_verb


def _paragraphs(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Let a second line that starts with a capital open a paragraph: the first is a title."""
    opens = tokens.opens_paragraph.copy()
    second_line = np.flatnonzero(tokens.opens_line)[1:2]
    opens[second_line] |= tokens.has(Shape.CAPITAL)[second_line]
    return opens


def tokenise_in(text: str, language: str) -> Tokens:
    """Tokenise a text, and give its words the stems of `language` and coarse tags.

    A content word is a `NAME`, a `VERB` if its ending or its place says so, and otherwise a `NOUN`.
    """
    text = without_elisions(text, language)
    tokens = with_dotted_names(text, tokenise(text), language)
    if not len(tokens):
        return tokens
    keys, tags = zip(*(_describe(word, language) for word in tokens.words), strict=True)
    word_keys = np.array(keys, np.uint64)
    tokens = dataclasses.replace(
        tokens,
        word_keys=word_keys,
        keys=word_keys[tokens.word],
        tags=np.array(tags, np.int8)[tokens.word],
        opens_paragraph=_paragraphs(tokens),
    )
    tagged = np.where(_verbs(tokens), np.int8(Tag.VERB), tokens.tags)
    if row_of(language).capital_nouns:
        tagged[(tagged == Tag.NOUN) & ~tokens.has(Shape.CAPITAL)] = Tag.ADJECTIVE
    else:
        tagged[_names(tokens)] = Tag.NAME
    return dataclasses.replace(tokens, tags=tagged)

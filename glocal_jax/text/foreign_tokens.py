"""Tokenise a text in any language, and tag it from its stop words and capitals alone."""

import dataclasses
import functools
import re

import numpy as np
from jaxtyping import Bool, Int, UInt64

from glocal_jax.text.dotted_names import with_dotted_names
from glocal_jax.text.identification import ENGLISH_WORDS, FOREIGN_WORDS, other_languages
from glocal_jax.text.languages import APOSTROPHES, core_words, row_of, stop_words, with_plain_words
from glocal_jax.text.tagging import Tag, tag
from glocal_jax.text.tokens import Shape, Tokens, stem_key, tokenise
from glocal_jax.text.variants import Variants, folded, lemma

_HEADLINE_SHARE = 0.7  # of a sentence's words have capitals, so these mark no names
_HEADLINE_WORDS = 5
_OPENS_NOUN_PHRASE = (Tag.DETERMINER, Tag.PREPOSITION, Tag.OF)
_CLOSED = (*_OPENS_NOUN_PHRASE, Tag.CONJUNCTION, Tag.AUXILIARY)


def _english_tag(word: str) -> Tag:
    """Give the English tagger's class, as coarse as those of the other languages."""
    own = tag(word)
    if own in _CLOSED:
        return own
    if own in (Tag.VERB_S, Tag.PARTICIPLE, Tag.ADVERB):
        return Tag.VERB
    return Tag.NOUN if own < Tag.ADVERB and len(word) > 1 else Tag.PRONOUN


def _is_stop_word(word: str, language: str) -> bool:
    row, listed, lower = row_of(language), stop_words(language), folded(word)
    if lower in listed or word.lower() in listed or len(lower) == 1 or lower == "'s":
        return True
    if word.islower() and "-" in word and lower.rpartition("-")[2] in listed:  # dit-il
        return True
    if row.stop_lemmas and lower not in f"{row.common_words} {row.content_words}".split():
        return folded(lemma(lower, language) or "") in listed
    return False


@functools.lru_cache(1 << 16)
def _tag(word: str, language: str) -> Tag:
    """Give `OF` for a joiner, and `PRONOUN` for a stop word of which no more is known."""
    if not any(map(str.isalpha, word)):
        return tag(word) if word else Tag.SYMBOL
    if language == "en":
        return _english_tag(word)
    row, lower = row_of(language), folded(word)
    for words, their_tag in (
        (row.joiners, Tag.OF),
        (row.articles, Tag.DETERMINER),
        (row.prepositions, Tag.PREPOSITION),
        (row.conjunctions, Tag.CONJUNCTION),
        (row.before_verbs, Tag.AUXILIARY),
    ):
        if lower in words.split():
            return their_tag
    if _is_stop_word(word, language):
        return Tag.PRONOUN
    # Another language's function word, in a name or a quotation, may only join a phrase.
    is_borrowed = word in ENGLISH_WORDS or word in FOREIGN_WORDS
    if lower in ("the", "of", "with") or (is_borrowed and not lemma(word, language)):
        return Tag.OF
    if word.islower() and row.verb_endings and re.search(rf"\w\w(?:{row.verb_endings})$", lower):
        return Tag.VERB
    return Tag.NOUN


def _marked(tokens: Tokens, words: str | frozenset[str]) -> Bool[np.ndarray, " token"]:
    listed = frozenset(words.split()) if isinstance(words, str) else words
    return np.array([folded(word) in listed for word in tokens.words], bool)[tokens.word]


def common_words(tokens: Tokens, language: str) -> Bool[np.ndarray, " token"]:
    """Mark the nouns and adjectives that are so common that the stop list holds them."""
    return _marked(tokens, row_of(language).common_words)


def _idle_common_words(tokens: Tokens, language: str) -> Bool[np.ndarray, " token"]:
    """Mark the common words that stand in no noun phrase, as "stato" in "è stato approvato"."""
    is_common = common_words(tokens, language)
    tags = np.where(is_common, np.int8(Tag.ADJECTIVE), tokens.tags)
    padded = np.pad(tags, 2, constant_values=Tag.STOP)
    before = np.where(tokens.opens_paragraph, Tag.STOP, padded[1:-3])
    after, next_but_one = padded[3:-1], padded[4:]
    leads = (after == Tag.NOUN) | ((after == Tag.OF) & (next_but_one == Tag.NOUN))
    follows = (before == Tag.NOUN) | ((before == Tag.OF) & (padded[:-4] == Tag.NOUN))
    after_stop_word = (before == Tag.AUXILIARY) | (before == Tag.PRONOUN)
    in_phrase = ((leads | follows) & ~after_stop_word) | (before == Tag.DETERMINER)
    # "meio ambiente" is a noun phrase after any word, if it is one somewhere else.
    pairs = tokens.keys * np.uint64(3) + np.roll(tokens.keys, -1)
    in_phrase |= leads & np.isin(pairs, pairs[is_common & in_phrase & leads])
    return is_common & ~in_phrase


def _capitals(tokens: Tokens) -> tuple[Bool[np.ndarray, " token"], Bool[np.ndarray, " token"]]:
    """Mark the capitalised words, apart from those of headlines, and those that open a sentence."""
    is_word = tokens.tags < Tag.COMMA
    ends_sentence = tokens.tags == Tag.STOP
    sentence = np.cumsum(np.roll(ends_sentence, 1) | tokens.opens_paragraph)
    capital = tokens.has(Shape.CAPITAL) & is_word
    n_word, n_capital = (np.bincount(sentence, marked) for marked in (is_word, capital))
    is_headline = (n_word >= _HEADLINE_WORDS) & (n_capital > _HEADLINE_SHARE * n_word)
    is_upper = np.array([word.isupper() for word in tokens.words], bool)[tokens.word]
    is_headline |= (n_word > 1) & (np.bincount(sentence, is_upper & is_word) == n_word)
    is_headline |= (n_capital == n_word) & (np.bincount(sentence, tokens.tags == Tag.OF) > 0)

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
    ends_name = np.roll(within, 1) & ~np.isin(tokens.tags, _CLOSED)  # "Santo Domingo"
    names = (within & (is_content | before_name | ends_name)) | is_acronym
    named_elsewhere = np.isin(tokens.keys, tokens.keys[names])
    is_common = np.isin(tokens.keys, tokens.keys[~tokens.has(Shape.CAPITAL)])
    opening_name = (named_elsewhere | before_name) & ~is_common
    return names | (tokens.has(Shape.CAPITAL) & is_content & opening_name)


def _verbs(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Mark the words after an auxiliary, and those before an article that open no noun phrase."""
    before_article = np.append((tokens.tags == Tag.DETERMINER)[1:] & ~tokens.opens_line[1:], False)
    before = np.roll(tokens.tags, 1)
    opens_phrase = np.isin(before, _OPENS_NOUN_PHRASE)
    placed_as_verb = (before == Tag.AUXILIARY) | (before_article & ~opens_phrase)
    return (tokens.tags == Tag.NOUN) & ~tokens.has(Shape.CAPITAL) & placed_as_verb


def _paragraphs(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Let a second line that starts with a capital open a paragraph: the first is a title."""
    opens = tokens.opens_paragraph.copy()
    second_line = np.flatnonzero(tokens.opens_line)[1:2]
    opens[second_line] |= tokens.has(Shape.CAPITAL)[second_line]
    return opens


def _word_keys(tokens: Tokens, languages: np.ndarray, main: str) -> UInt64[np.ndarray, " word"]:
    """Give each distinct word a key that only its variants share."""
    of_word = np.full(len(tokens.words), main, object)
    of_word[tokens.word] = languages
    of_word[tokens.word[languages == main]] = main
    variants = {code: Variants(code) for code in set(of_word)}
    names = (variants[code].add(word) for word, code in zip(tokens.words, of_word, strict=True))
    return np.array(list(map(stem_key, names)), np.uint64)


def _listed_tags(
    text: str, tokens: Tokens, languages: np.ndarray, main: str
) -> Int[np.ndarray, " token"]:
    """Tag each token by the lists of its sentence's language."""
    tags = np.array([_tag(word, main) for word in tokens.words], np.int8)[tokens.word]
    if (languages != main).any():
        # The main language's commonest words are never content, in case a sentence is misjudged.
        is_core = _marked(tokens, core_words(main))
        for at in np.flatnonzero(languages != main).tolist():
            own = _tag(tokens.words[tokens.word[at]], languages[at])
            tags[at] = tags[at] if is_core[at] and own == Tag.NOUN else own
    for at in np.flatnonzero((languages == "it") & (tags == Tag.NOUN)).tolist():
        after = text[tokens.ends[at] : tokens.ends[at] + 2]
        if len(after) == 2 and after[0] in APOSTROPHES and after[1].isalnum():  # nessun'opera
            tags[at] = Tag.DETERMINER
    return tags


def tokenise_in(text: str, language: str) -> Tokens:
    """Tokenise a text, and give its words coarse tags, and keys that their inflections share.

    A content word is a `NAME`, a `VERB` if its ending or its place says so, and otherwise a `NOUN`.

    Args:
        text: the text. A sentence in another supported language is read in that language.
        language: the code of its main language.
    """
    stretches = [] if language == "en" else list(other_languages(text, language))
    pieces, done = [], 0
    for start, end, code in stretches:
        pieces += [with_plain_words(text[done:start], language)]
        pieces += [with_plain_words(text[start:end], code)]
        done = end
    plain = "".join(pieces) + with_plain_words(text[done:], language)
    tokens = with_dotted_names(plain, tokenise(plain), language)
    if not len(tokens):
        return tokens
    languages = np.full(len(tokens), language, object)  # of each token
    for start, end, code in stretches:
        languages[slice(*tokens.starts.searchsorted([start, end]))] = code

    word_keys = _word_keys(tokens, languages, language)
    tokens = dataclasses.replace(
        tokens,
        word_keys=word_keys,
        keys=word_keys[tokens.word],
        tags=_listed_tags(text, tokens, languages, language),
        opens_paragraph=_paragraphs(tokens),
    )
    capital_nouns = np.zeros(len(tokens), bool)
    for code in sorted(set(languages)):
        row, own = row_of(code), languages == code
        after_article = np.append(False, tokens.tags[:-1] == Tag.DETERMINER)
        tokens.tags[own & after_article & _marked(tokens, row.after_articles)] = Tag.NOUN
        tokens.tags[own & _idle_common_words(tokens, code)] = Tag.PRONOUN
        capital_nouns[own] = row.capital_nouns
    tags = np.where(_verbs(tokens), np.int8(Tag.VERB), tokens.tags)
    tags[capital_nouns & (tags == Tag.NOUN) & ~tokens.has(Shape.CAPITAL)] = Tag.ADJECTIVE
    tags[_names(tokens) & ~capital_nouns] = Tag.NAME
    return dataclasses.replace(tokens, tags=tags)


def function_words(tokens: Tokens, language: str) -> Bool[np.ndarray, " token"]:
    """Mark the stop words, also where they are part of a name. An acronym such as "EU" is none."""
    is_stop = [_tag(word, language) > Tag.NUMBER and not word.isupper() for word in tokens.words]
    return np.array(is_stop, bool)[tokens.word]

"""Find a user's terms in a text, in any inflection or spelling, and rank them by a model."""

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from glocal_jax.extraction.results import Keyphrase, Ranking, Span
from glocal_jax.text.identification import other_languages
from glocal_jax.text.languages import with_plain_words
from glocal_jax.text.scanning import scan, split
from glocal_jax.text.tagging import Tag, tag
from glocal_jax.text.tidying import commonest_spelling, tidy
from glocal_jax.text.variants import (
    Words,
    base_form,
    closed_up,
    folded,
    is_same_word,
    lemma,
    needs_capitals,
    word_key,
    word_keys,
)

_PART_SHARE = 0.5  # of the score of the best phrase within it, for a term that a model lacks
_DASH = re.compile("[-\u2013]")
_POSSESSIVES = ("'s", "'")
_NO_SMALL_LETTERS = re.compile(r"^[^a-z\n]++$", re.MULTILINE)


def _parts(token: str) -> Words:
    """Split a token at its hyphens. A lone dash has no parts, nor has a possessive ending."""
    if folded(token) in _POSSESSIVES:
        return ()
    return tuple(filter(None, _DASH.split(tidy(token))))


def _is_heading(line: str) -> bool:
    """Several words in capitals are a heading, whose short words are no acronyms."""
    return line.isupper() and len(line.split()) > 1


def _is_in_capitals(terms: Sequence[str]) -> bool:
    """Say whether a vocabulary sets its words in capitals, so that "SOIL" is no acronym in it."""
    return any(map(_is_heading, terms)) and all(term == term.upper() for term in terms)


def _keys(word: str, language: str) -> set[str]:
    """Give the keys under which a word is filed and sought: its own, and its base form's."""
    return {*word_keys(word, language), word_key(base_form(word, language) or word, language)}


def _is_plural_in_ses(one: str, other: str) -> bool:
    """Pair "diagnosis" with "diagnoses", which the dictionary takes for a verb."""
    plural, singular = sorted((one.lower(), other.lower()))
    return singular.endswith("sis") and plural == f"{singular[:-2]}es"


@dataclasses.dataclass(eq=False)
class _Node:
    """The terms that start with the same words."""

    following: dict[str, "_Node"] = dataclasses.field(default_factory=dict)  # by the next word
    ends_term: bool = False


class _Terms:
    """A vocabulary in one language, as a tree of words. A search does not slow as it grows."""

    def __init__(self, terms: Sequence[str], language: str) -> None:
        self._language, self._root = language, _Node()
        words: set[str] = set()
        in_capitals = _is_in_capitals(terms)
        for term in terms:
            tokens = list(map(_parts, split(with_plain_words(tidy(term), language))))
            in_parts = [part for parts in tokens for part in parts]
            closed = [closed_up(parts) for parts in tokens if parts]  # "email" for "e-mail"
            no_acronyms = in_capitals or _is_heading(term)
            for spelling in (in_parts, closed):
                self._add([word.lower() for word in spelling] if no_acronyms else spelling, words)
        self._words: defaultdict[str, list[str]] = defaultdict(list)  # by their keys
        for word in words:
            for key in _keys(word, language):
                self._words[key].append(word)
        is_english = language == "en"
        self._verbs = {w for w in self._root.following if is_english and tag(w) == Tag.VERB}
        self._readings = functools.lru_cache(1 << 17)(self._read)

    def _add(self, term: list[str], words: set[str]) -> None:
        node = self._root
        for word in term:
            node = node.following.setdefault(word, _Node())
        node.ends_term = True
        words.update(term)

    def _matching(self, word: str, in_heading: bool) -> set[str]:
        """Give the words of terms that a word of the text is a form of."""
        language, own = self._language, word.lower() if in_heading else word
        found = {
            listed
            for key in _keys(own, language)
            for listed in self._words.get(key, ())
            if (is_same_word(listed, own, language) or _is_plural_in_ses(listed, own))
            and (in_heading or not needs_capitals(listed) or word[:2].isupper())
        }
        if self._verbs and (verb := lemma(word.lower(), "en")) in self._verbs:
            found.add(verb)
        return found

    def _read(self, token: str, in_heading: bool) -> list[list[set[str]]]:
        """Give the ways to read a token as words of terms: part by part, and as one word."""
        parts = _parts(token)
        spellings = [parts, (closed_up(parts),)] if len(parts) > 1 else [parts]
        readings = ([self._matching(word, in_heading) for word in words] for words in spellings)
        return [reading for reading in readings if all(reading)]

    def find(self, text: str) -> dict[_Node, list[Span]]:
        """Give the occurrences of each term that a text holds, in the order of their first."""
        scanned = scan(with_plain_words(text, self._language))
        spellings, words = scanned.spellings, scanned.word.tolist()
        of_words = [self._readings(spelling, False) for spelling in spellings]
        readings = [of_words[word] for word in words]
        for line in _NO_SMALL_LETTERS.finditer(text):
            in_heading = _is_heading(line[0])
            for at in range(*scanned.starts.searchsorted(line.span())):
                readings[at] = self._readings(spellings[words[at]], in_heading)
        starts, ends = scanned.starts.tolist(), scanned.ends.tolist()
        goes_on = [*(scanned.line_ends[1:] < 2).tolist(), False]  # within its paragraph

        found: defaultdict[_Node, list[Span]] = defaultdict(list)
        for first in (at for at, own in enumerate(readings) if own and own[0]):
            nodes = [self._root]
            for last in range(first, len(words)):
                nodes = [node for reading in readings[last] for node in _after(nodes, reading)]
                if nodes and readings[last][0]:
                    for node in dict.fromkeys(node for node in nodes if node.ends_term):
                        found[node].append((starts[first], ends[last]))
                if not (nodes and goes_on[last]):
                    break
        return found


def _after(nodes: list[_Node], reading: list[set[str]]) -> list[_Node]:
    """Follow the tree from some nodes by each word of a token."""
    for words in reading:
        nodes = [own for node in nodes for word in words if (own := node.following.get(word))]
    return nodes


def _merged(terms: Iterable[list[Span]]) -> list[list[Span]]:
    """Make one phrase of the terms that were found at one place, such as "cell" and "cells"."""
    owner: dict[Span, set[Span]] = {}
    for spans in terms:
        joined = set(spans).union(*{id(owner[s]): owner[s] for s in spans if s in owner}.values())
        owner.update(dict.fromkeys(joined, joined))
    return sorted(map(sorted, {id(spans): spans for spans in owner.values()}.values()))


def _scores(terms: list[list[Span]], ranking: Iterator[Keyphrase]) -> list[float]:
    """Give each term the score of the same phrase, or else a share of that of its best part."""
    if isinstance(ranking, Ranking):
        ranking = ranking.within([span for spans in terms for span in spans])
    by_start: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    for phrase in ranking:
        for start, end in phrase.spans:
            by_start[start].append((end, phrase.score))

    def score(spans: list[Span]) -> float:
        same = [own for a, b in spans for end, own in by_start.get(a, ()) if end == b]
        if same:
            return max(same)
        a, b = spans[0]
        parts = (own for at in range(a, b) for end, own in by_start.get(at, ()) if end <= b)
        return _PART_SHARE * max(parts, default=0.0)

    return list(map(score, terms))


class Vocabulary:
    """A user's terms, which are prepared once for each language that is met."""

    def __init__(self, terms: tuple[str, ...]) -> None:
        self._terms_in = functools.cache(functools.partial(_Terms, terms))

    def _in_other_languages(self, text: str, language: str) -> Iterable[list[Span]]:
        """Find the terms in the sentences of a bilingual text's second language."""
        found: defaultdict[_Node, list[Span]] = defaultdict(list)
        for start, end, code in [] if language == "en" else other_languages(text, language):
            for term, spans in self._terms_in(code).find(text[start:end]).items():
                found[term] += [(start + a, start + b) for a, b in spans]
        return found.values()

    def rank(self, text: str, language: str, ranking: Iterator[Keyphrase]) -> Iterator[Keyphrase]:
        """Give the terms that a text holds, as it spells them. Ties go to the more frequent."""
        found = self._terms_in(language).find(text).values()
        terms = _merged([*found, *self._in_other_languages(text, language)])
        if not terms:
            return
        scored = zip(_scores(terms, ranking), terms, strict=True)
        for score, spans in sorted(scored, key=lambda pair: (-pair[0], -len(pair[1]))):
            yield Keyphrase(commonest_spelling(text, spans), score, spans)


vocabulary_of = functools.lru_cache(4)(Vocabulary)

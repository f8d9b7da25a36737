"""Candidate phrases: runs of content words, keyed by their stems."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Int, UInt64

from glocal_jax.readers.documents import Gold
from glocal_jax.text.compiled import compiled
from glocal_jax.text.dotted_names import split_phrase
from glocal_jax.text.keys import find
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import Shape, Tokens, stem_key

MAX_WORDS = 6
MAX_CANDIDATES = 8192  # a book has more; the least frequent are dropped
_PLAIN_WORDS = 4  # longer candidates, like those with a joining word, need more evidence
_EARLY = 300  # tokens
_MULTIPLIER = 0x9E3779B97F4A7C15


@dataclasses.dataclass(frozen=True)
class Candidates:
    """A document's candidates, and their occurrences grouped by candidate and in text order."""

    keys: UInt64[np.ndarray, " candidate"]
    length: Int[np.ndarray, " candidate"]  # in tokens
    bounds: Int[np.ndarray, " candidate_and_one"]  # candidate c owns bounds[c]:bounds[c + 1]
    start: Int[np.ndarray, " occurrence"]  # the first token
    whole: Bool[np.ndarray, " occurrence"]  # no noun or adjective before it, no noun after it

    def __len__(self) -> int:
        return len(self.keys)

    @functools.cached_property
    def owner(self) -> Int[np.ndarray, " occurrence"]:
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    def positions(self) -> Int[np.ndarray, "candidate word"]:
        """Give the tokens of each candidate's first occurrence, then -1."""
        offsets = np.arange(MAX_WORDS)[None]
        first = self.start[self.bounds[:-1], None]
        return np.where(offsets < self.length[:, None], first + offsets, -1)

    def only(self, kept: Bool[np.ndarray, " candidate"]) -> "Candidates":
        bounds, own = np.append(np.int64(0), np.diff(self.bounds)[kept].cumsum()), kept[self.owner]
        return Candidates(
            self.keys[kept], self.length[kept], bounds, self.start[own], self.whole[own]
        )


def among(tags: np.ndarray, *wanted: Tag) -> Bool[np.ndarray, "*shape"]:
    table = np.zeros(len(Tag), bool)
    table[list(wanted)] = True
    return table.take(tags)


def phrase_key(stemmed: str) -> int:
    """Give the key that a candidate with these stems has. One word's key is its stem's."""
    key = 0
    for token in split_phrase(stemmed):
        key = (key * _MULTIPLIER + stem_key(token)) % 2**64
    return key


def longer_keys(keys: np.ndarray, next_words: np.ndarray) -> UInt64[np.ndarray, " phrase"]:
    """Give the keys of phrases once each has gained a word."""
    return keys * np.uint64(_MULTIPLIER) + next_words


def gold_keys(gold: Gold) -> UInt64[np.ndarray, " form"]:
    return np.array([phrase_key(form) for forms in gold for form in forms], np.uint64)


def _joins(tokens: Tokens) -> Bool[np.ndarray, " token"]:
    """Mark the words of which a phrase may have one within it."""
    tags, capital = tokens.tags, tokens.has(Shape.CAPITAL)
    possessive = (tags == Tag.POSSESSIVE) & np.append(False, capital[:-1])  # Parkinson's disease
    possessive &= np.append(tags[1:] <= Tag.NAME, False)
    is_and = (tokens.keys == stem_key("and")) & (tags == Tag.CONJUNCTION)
    return among(tags, Tag.OF, Tag.PREPOSITION) | is_and | possessive


def _runs(tokens: Tokens) -> tuple[np.ndarray, ...]:
    """List every run that could be a phrase: its key, start, length and joining word's tag."""
    tags, n = tokens.tags, len(tokens)
    content, joins = tags <= Tag.NUMBER, _joins(tokens)
    start = np.flatnonzero(content)
    key, joiner = tokens.keys[start], np.zeros(len(start), np.int8)
    has_word = tags[start] != Tag.NUMBER
    found = []
    for length in range(1, MAX_WORDS + 1):
        last = start + length - 1
        ends = content[last] & has_word
        found.append((key[ends], start[ends], np.full(ends.sum(), length), joiner[ends]))
        following = np.minimum(last + 1, n - 1)
        goes_on = content[following] | (joins[following] & (joiner == 0))
        goes_on &= (last + 1 < n) & ~tokens.opens_paragraph[following]
        start, following = start[goes_on], following[goes_on]
        key = longer_keys(key[goes_on], tokens.keys[following])
        joiner = np.where(joins[following], tags[following], joiner[goes_on])
        has_word = has_word[goes_on] | (tags[following] < Tag.NUMBER)
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def neighbour_tags(tokens: Tokens, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give the tags before and after runs of tokens. A paragraph's edge counts as a full stop."""
    stop = np.int8(Tag.STOP)
    before = np.where(tokens.opens_paragraph, stop, np.roll(tokens.tags, 1))
    after = np.append(np.where(tokens.opens_paragraph, stop, tokens.tags), stop)
    return before[start], after[end]


def plain_candidates(tokens: Tokens, in_body: Bool[np.ndarray, " token"]) -> Candidates:
    """Keep the runs that look like noun phrases. Rarer ones must look more so.

    Only the body decides, but a candidate's occurrences include those in reference lists.
    """
    key, start, length, joiner = _runs(tokens)
    order = np.argsort(key, kind="stable")
    key, start, length, joiner = key[order], start[order], length[order], joiner[order]
    is_first = np.append(True, key[1:] != key[:-1])[: len(key)]
    first, owner = np.flatnonzero(is_first), np.cumsum(is_first) - 1

    head, last = tokens.tags[start], tokens.tags[start + length - 1]
    before, after = neighbour_tags(tokens, start, start + length)
    # The tagger calls "search" a verb even in "local search is".
    ends_in_noun = among(last, Tag.NOUN, Tag.PLURAL, Tag.NAME, Tag.GERUND) | (
        among(last, Tag.VERB, Tag.VERB_S) & (after > Tag.NUMBER) & (after != Tag.DETERMINER)
    )
    bounded = (after > Tag.NAME) & ~among(before, Tag.NOUN, Tag.NAME)
    bounded &= ~among(head, Tag.VERB_S, Tag.ADVERB, Tag.NUMBER)

    def count(where: np.ndarray | bool) -> np.ndarray:
        return np.bincount(owner[where & in_body[start]], minlength=len(first))

    counts, nominal, stands_alone = count(True), count(ends_in_noun) > 0, count(bounded) > 0
    salient = (counts > 1) | (count(start < _EARLY) > 0)
    plain = (joiner[first] == 0) & (length[first] <= _PLAIN_WORDS)
    evidence = nominal.astype(int) + stands_alone + salient
    keep = evidence >= np.where(plain, 2, 3)
    keep &= (joiner[first] != Tag.PREPOSITION) | (counts > 2)
    whole = bounded & ~among(before, Tag.ADJECTIVE, Tag.PLURAL)
    return Candidates(key[first], length[first], np.append(first, len(key)), start, whole).only(
        keep
    )


def find_candidates(tokens: Tokens, in_body: Bool[np.ndarray, " token"]) -> Candidates:
    """Give the most frequent `plain_candidates`, by its C++ twin if that was built."""
    if twin := compiled("candidates"):
        text = tokens.keys, tokens.tags, _joins(tokens), tokens.opens_paragraph, in_body
        arrays = twin(*text, MAX_WORDS, _PLAIN_WORDS, _EARLY)
        found = Candidates(*map(np.frombuffer, arrays, (np.uint64, *[np.int64] * 3, bool)))
    else:
        found = plain_candidates(tokens, in_body)
    if len(found) <= MAX_CANDIDATES:
        return found
    counts = np.bincount(found.owner[in_body[found.start]], minlength=len(found))
    ranks = np.lexsort((found.start[found.bounds[:-1]], -counts)).argsort()
    return found.only(ranks < MAX_CANDIDATES)


def containment(tokens: Tokens, candidates: Candidates) -> Int[np.ndarray, "2 pair"]:
    """List the pairs of a candidate and a shorter one within it."""
    words, offsets = tokens.keys[candidates.positions().T], np.arange(MAX_WORDS)[:, None]
    parts, outers, keys = [], [], words  # keys[offset] is of the run of `length` words from there
    for length in range(1, MAX_WORDS):
        fits = offsets[: len(keys)] + length <= candidates.length[None]
        fits[0] = length < candidates.length
        parts.append(keys[fits])
        outers.append(fits.nonzero()[1])
        keys = longer_keys(keys[:-1], words[length:])
    inner = find(candidates.keys, np.concatenate(parts))
    return np.array([np.concatenate(outers), inner], np.int32)[:, inner >= 0]

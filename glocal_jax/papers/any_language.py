"""Keyphrases in a language that the network has not learned, from counts, places and capitals."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from glocal_jax.extraction import Keyphrase
from glocal_jax.papers.candidates import Candidates, among, containment, neighbour_tags
from glocal_jax.papers.ngrams import runs_between, words_before
from glocal_jax.papers.ranking import RankedCandidates
from glocal_jax.text.foreign_tokens import common_words, function_words, tokenise_in
from glocal_jax.text.tagging import Tag
from glocal_jax.text.tokens import LENGTH_SHIFT, Tokens

_MAX_TOKENS = 5
_BY_LENGTH = np.array([1, 1.4, 0.8, 0.3, 0.1])  # the weight of one to five content words
_EVEN_ODDS = 4  # the weight that scores a half

Column = Float[np.ndarray, " candidate"]


class Evidence(NamedTuple):
    """What a text shows of each candidate. A share is one of its occurrences."""

    occurrences: Column
    first: Column  # the words before its first occurrence
    n_word: Column  # content words
    joined: Column  # it holds a joiner, such as "de"
    letters: Column  # in its longest word
    name: Column  # the share in which all its content words are names
    mixed: Column  # the share in which only some are
    cuts_name: Column  # the share that start or end within a name
    opens: Column  # the share with no content word before them
    closes: Column  # the share with none after them
    after_article: Column  # the share after an article, a preposition or a joiner
    noun_phrase: Column  # where nouns are known, the share that have them last
    in_longer: Column  # the occurrences of the commonest longer candidate that holds it
    word_count: Column  # the geometric mean of its content words' counts
    last_count: Column  # the count of its last word
    common: Column  # the share of its content words that are very common, such as "parte"


def find_phrases(tokens: Tokens, language: str) -> Candidates:
    """Group the runs of content words, which a joiner and its article may link."""
    tags = tokens.tags
    joiner = tags == Tag.OF
    inside = joiner | ((tags == Tag.DETERMINER) & np.roll(joiner, 1))
    runs = runs_between(tokens, tags <= Tag.ADJECTIVE, inside, _MAX_TOKENS)
    # "Le" is part of the name "Le Monde", but no phrase by itself.
    in_name = np.append(function_words(tokens, language) & (tags == Tag.NAME), True)
    return runs.only(~(in_name | np.append(inside, True))[runs.positions()].all(axis=1))


def _ties(tags: Int[np.ndarray, " token"]) -> Float[np.ndarray, " token_and_one"]:
    """Say how surely the gap before each token lies within a name."""
    is_name = np.pad(tags == Tag.NAME, 2)
    is_joiner = np.pad(tags == Tag.OF, 2)
    adjacent = is_name[1:-2] & is_name[2:-1]
    before_joiner = is_name[1:-2] & is_joiner[2:-1] & is_name[3:]  # "Afrique du Sud"
    after_joiner = is_name[:-3] & is_joiner[1:-2] & is_name[2:-1]
    return adjacent + 0.4 * (before_joiner | after_joiner)


def gather_evidence(tokens: Tokens, candidates: Candidates, language: str) -> Evidence:
    """Count what the text shows of each candidate."""
    tags, owner, start = tokens.tags, candidates.owner, candidates.start
    end = start + candidates.length[owner]
    count = np.diff(candidates.bounds)
    before, after = neighbour_tags(tokens, start, end)

    def share(values: np.ndarray) -> Column:
        return np.bincount(owner, values, len(candidates)) / count

    def within(values: np.ndarray) -> np.ndarray:
        """Sum a value of the tokens over each occurrence."""
        sums = np.append(np.int64(0), np.cumsum(values))
        return sums[end] - sums[start]

    is_content, is_name = tags <= Tag.ADJECTIVE, tags == Tag.NAME
    n_word, n_name = within(is_content), within(is_name)
    ties = _ties(tags) * np.append(~tokens.opens_paragraph, False)
    cuts_name = np.maximum(ties[start], ties[end])
    is_adjective = tags == Tag.ADJECTIVE
    after_noun = is_adjective & (np.roll(tags, 1) == Tag.NOUN)
    nouns_last = ~is_adjective[end - 1] & (within(after_noun) == 0)
    after_article = among(before, Tag.DETERMINER, Tag.PREPOSITION, Tag.OF)
    # As "l'Union européenne" or "la Coupe du monde", which are half a name.
    titled = after_article & is_name[start] & (n_word == 2) & (n_name == 1)
    titled &= (end - start == 2) | (before == Tag.DETERMINER)
    _, word, word_counts = np.unique(tokens.keys, return_inverse=True, return_counts=True)
    positions = candidates.positions()
    longer, part = containment(tokens, candidates)
    in_longer = np.zeros(len(candidates))
    np.maximum.at(in_longer, part, count[longer])
    return Evidence(
        occurrences=count,
        first=words_before(tokens)[positions[:, 0]],
        n_word=share(n_word),
        joined=share(within(tags == Tag.OF)),
        letters=((tokens.shapes[positions] >> LENGTH_SHIFT) * (positions >= 0)).max(axis=1),
        name=share((n_name == n_word) + titled / 2),
        mixed=share((n_name > 0) & (n_name < n_word) & ~titled),
        cuts_name=share(cuts_name),
        opens=share(before > Tag.ADJECTIVE),
        closes=share(after > Tag.NAME),
        after_article=share(after_article),
        noun_phrase=share(nouns_last),
        in_longer=in_longer,
        word_count=np.exp(share(within(np.log(word_counts[word]) * is_content) / n_word)),
        last_count=share(word_counts[word[end - 1]]),
        common=share(within(common_words(tokens, language) & ~is_name) / n_word),
    )


def weigh(e: Evidence) -> Column:
    """Multiply what speaks for a phrase: it is frequent, early, a name, and a whole noun phrase."""
    is_name = e.name > 0.5
    own_count = e.occurrences - 0.5 * np.where(
        e.in_longer > 1, np.minimum(e.in_longer, e.occurrences), 0
    )
    by_surname = 0.5 * e.name * (e.n_word > 1) * (e.last_count - e.occurrences)
    frequency = (own_count + by_surname) * (e.word_count / e.occurrences) ** 0.25
    earliness = (1 + e.first / 15) ** -0.4
    names = (1 + 1.2 * e.name) * (1 - 0.6 * e.mixed) * (1 - 0.9 * e.cuts_name)
    by_length = _BY_LENGTH[e.n_word.round().astype(int) - 1] * 0.8**e.joined
    form = np.where(is_name, 1, by_length) * (np.minimum(e.letters, 10) / 10) ** 0.4
    bounds = (0.7 + 0.3 * e.opens) * (0.6 + 0.4 * e.closes) * (1 + 0.3 * e.after_article)
    is_term = (e.n_word > 1) & (e.occurrences > 1)  # as "meio ambiente", when it recurs
    form *= np.where(is_term, 1, 1 - 0.7 * e.common)
    return frequency * earliness * names * form * bounds * (0.1 + 0.9 * e.noun_phrase)


def rank_in(
    text: str, language: str, weigh: Callable[[Evidence], Column] = weigh
) -> Iterator[Keyphrase]:
    """Give a text's phrases, best first. Scores are between 0 and 1, and only rank."""
    tokens = tokenise_in(text, language)
    candidates = find_phrases(tokens, language)
    if not len(candidates):
        return iter(())
    weights = weigh(gather_evidence(tokens, candidates, language))
    return RankedCandidates(
        text, tokens, candidates, weights / (weights + _EVEN_ODDS), english=False
    )

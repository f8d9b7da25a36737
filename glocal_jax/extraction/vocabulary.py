"""Find a user's terms in a text by their stems, and rank them by a model's scores."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from glocal_jax.extraction.results import Keyphrase, Ranking, Span
from glocal_jax.text.languages import without_elisions
from glocal_jax.text.scanning import scan, split
from glocal_jax.text.stemming import RUN
from glocal_jax.text.tagging import is_known
from glocal_jax.text.tidying import commonest_spelling, tidy
from glocal_jax.text.variants import word_stem

_PART_SHARE = 0.5  # of the score of the best phrase within it, for a term that a model lacks
_DASH = re.compile("[-\u2013]")


@functools.lru_cache(1 << 17)
def _token_key(token: str, language: str) -> str:
    """Stem a token and end it with a space. A hyphen is a space too."""
    stemmed = RUN.sub(lambda run: word_stem(run[0], language), tidy(token).replace("\u2019", "'"))
    return "".join(f"{part} " for part in _DASH.split(stemmed) if part)


class _Terms:
    """A vocabulary's keys in one language. The time to search a text does not grow with it."""

    def __init__(self, terms: Iterable[str], language: str) -> None:
        self.language = language
        self.keys: set[str] = set()
        self.beginnings: set[str] = set()
        acronyms: set[str] = set()  # that are also common words: WHO, AIDS
        for term in terms:
            tokens = split(without_elisions(tidy(term), language))
            key = "".join(_token_key(token, language) for token in tokens)
            is_acronym = term.isupper() and len(term.strip()) <= 4 and is_known(term.strip())
            (acronyms if is_acronym else self.keys).add(key)
            self.beginnings.update(itertools.accumulate(f"{word} " for word in key.split()))
        self.capitals_only = acronyms - self.keys
        self.keys |= acronyms

    def find(self, text: str) -> list[list[Span]]:
        """Give the occurrences of each term that a text holds, in the order of their first."""
        scanned = scan(without_elisions(text, self.language))
        word_keys = [_token_key(spelling, self.language) for spelling in scanned.spellings]
        keys = [word_keys[word] for word in scanned.word.tolist()]
        starts, ends = scanned.starts.tolist(), scanned.ends.tolist()
        goes_on = [*(scanned.line_ends[1:] < 2).tolist(), False]  # within its paragraph
        found = defaultdict(list)
        for first, key in enumerate(keys):
            last = first
            while key in self.beginnings:
                start, end = starts[first], ends[last]
                miscased = key in self.capitals_only and not text[start : start + 2].isupper()
                if key in self.keys and keys[last] and not miscased:
                    found[key].append((start, end))
                if not goes_on[last]:
                    break
                last += 1
                key += keys[last]
        return list(found.values())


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
    """A user's terms, which are stemmed once for each language that is met."""

    def __init__(self, terms: tuple[str, ...]) -> None:
        self._terms_in = functools.cache(functools.partial(_Terms, terms))

    def rank(self, text: str, language: str, ranking: Iterator[Keyphrase]) -> Iterator[Keyphrase]:
        """Give the terms that a text holds, as it spells them. Ties go to the more frequent."""
        terms = self._terms_in(language).find(text)
        if not terms:
            return
        scored = zip(_scores(terms, ranking), terms, strict=True)
        for score, spans in sorted(scored, key=lambda pair: (-pair[0], -len(pair[1]))):
            yield Keyphrase(commonest_spelling(text, spans), score, spans)


vocabulary_of = functools.lru_cache(4)(Vocabulary)

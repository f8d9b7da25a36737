"""Choose which of a text's ranked phrases to list, by the options of `extract`.

The text code is imported inside functions, so that `import glocal_jax` does not load it.
"""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from glocal_jax.extraction.results import Keyphrase

if TYPE_CHECKING:
    from glocal_jax.text.variants import Variants

_BLOCK = 256  # characters


class ListedSpans:
    """Where the listed phrases occur, filed under each block of the text that they touch."""

    def __init__(self) -> None:
        self._blocks: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, phrase: Keyphrase) -> None:
        if phrase.text.isalnum():  # one word holds no other
            return
        for span in phrase.spans:
            for block in range(span[0] // _BLOCK, span[1] // _BLOCK + 1):
                self._blocks[block].append(span)

    def cover(self, phrase: Keyphrase) -> bool:
        """Say whether each occurrence of a phrase lies within one of a listed phrase."""
        return all(self._cover(start, end) for start, end in phrase.spans)

    def _cover(self, start: int, end: int) -> bool:
        return any(a <= start and end <= b for a, b in self._blocks.get(start // _BLOCK, ()))


Stems = tuple[str, ...]


class Listing(NamedTuple):
    """What a model itself leaves out of a list, beside what the user's options do."""

    merge_variants: bool = False  # plural, spelling and hyphen variants take one place
    drop_fragments: bool = False  # no phrase whose every occurrence lies within a better one


def _stems(phrase: str, language: str) -> Stems:
    from glocal_jax.text.stemming import stem
    from glocal_jax.text.tidying import tidy
    from glocal_jax.text.variants import word_key, words_of

    if language != "en":
        return tuple(word_key(word, language) for word in words_of(phrase, language))
    return tuple(stem(tidy(phrase)).replace("-", " ").split())


def _within(inner: Stems, outer: Stems) -> bool:
    return any(outer[at : at + len(inner)] == inner for at in range(len(outer)))


@functools.lru_cache(16)
def _in_any_case(phrases: tuple[str, ...], language: str) -> "Variants":
    from glocal_jax.text.variants import Variants

    return Variants(language, map(str.lower, phrases))


def _has_stop_word(phrase: str, stop_words: "Variants", language: str) -> bool:
    from glocal_jax.text.variants import words_of

    words = words_of(phrase.lower(), language)
    bounds = itertools.combinations(range(len(words) + 1), 2)
    return any(" ".join(words[start:end]) in stop_words for start, end in bounds)


def _as_strings(values: Iterable[str], name: str) -> tuple[str, ...]:
    if isinstance(values, str | bytes):
        raise TypeError(f"{name} takes a list of phrases, not one string")
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} takes a list of phrases, not {type(values).__name__}")
    strings = tuple(values)
    for kind in set(map(type, strings)):
        if not issubclass(kind, str):
            raise TypeError(f"{name} takes a list of strings, but holds a {kind.__name__}")
    return strings


@dataclasses.dataclass(frozen=True)
class Selection:
    """The options of `extract`. Calling it on a ranking gives the phrases to list."""

    top: int = 10
    min_score: float | None = None
    min_words: int = 1
    max_words: int | None = None
    exclude: Collection[str] = ()
    nested: bool = True  # whether a phrase may lie within a better one, or hold one
    max_overlap: float = 1.0  # of shared stems over all stems, with any better phrase
    language: str = "auto"
    vocabulary: Collection[str] | None = None  # the only terms to rank
    stop_words: Collection[str] | None = None  # that no phrase may hold

    def __post_init__(self) -> None:
        for name in ("exclude", "vocabulary", "stop_words"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, _as_strings(values, name))
        if not isinstance(self.language, str):
            raise TypeError(f'language takes a code such as "fr", not {self.language!r}')
        if self.top < 0:
            raise ValueError(f"top must not be negative, but is {self.top}")
        if self.max_words is not None and self.max_words < max(self.min_words, 1):
            raise ValueError("max_words must be at least 1, and at least min_words")
        if not 0 <= self.max_overlap <= 1:
            raise ValueError(f"max_overlap must be from 0 to 1, not {self.max_overlap}")

    def __call__(
        self, ranking: Iterable[Keyphrase], language: str = "en", listing: Listing | None = None
    ) -> list[Keyphrase]:
        """Choose among the phrases of a text that is in `language`."""
        fitting = self._fitting(ranking, language)
        distinct = self._distinct(fitting, language, listing or Listing())
        return list(itertools.islice(distinct, self.top))

    def _fitting(self, ranking: Iterable[Keyphrase], language: str) -> Iterator[Keyphrase]:
        """Keep the phrases that the options allow, each judged alone."""
        excluded = _in_any_case(tuple(self.exclude), language)
        barred = _in_any_case(tuple(self.stop_words or ()), language)
        for phrase in ranking:
            if self.min_score is not None and phrase.score < self.min_score:
                return
            n_word = len(phrase.text.split())
            if not self.min_words <= n_word <= (self.max_words or n_word):
                continue
            if self.exclude and phrase.text.lower() in excluded:
                continue
            if not (self.stop_words and _has_stop_word(phrase.text, barred, language)):
                yield phrase

    def _distinct(
        self, phrases: Iterable[Keyphrase], language: str, listing: Listing
    ) -> Iterator[Keyphrase]:
        """Drop the phrases that repeat a better one that is listed."""
        from glocal_jax.text.variants import Variants

        kept: list[Stems] = []
        variants, groups = Variants(language), set()
        listed = ListedSpans()
        compares_stems = not self.nested or self.max_overlap < 1
        for phrase in phrases:
            if listing.drop_fragments and listed.cover(phrase):
                continue
            stems = _stems(phrase.text, language) if compares_stems else ()
            if self._repeats(stems, kept):
                continue
            if listing.merge_variants:
                if (group := variants.add(phrase.text)) in groups:
                    continue
                groups.add(group)
            kept.append(stems)
            if listing.drop_fragments:
                listed.add(phrase)
            yield phrase

    def _repeats(self, stems: Stems, kept: list[Stems]) -> bool:
        if not self.nested and any(_within(stems, k) or _within(k, stems) for k in kept):
            return True
        own = set(stems)
        return self.max_overlap < 1 and any(
            len(own.intersection(k)) > self.max_overlap * len(own.union(k)) for k in kept
        )

"""Choose among ranked phrases."""

import dataclasses
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator

from glocal_jax.extraction.results import Keyphrase


def _stems(phrase: str) -> tuple[str, ...]:
    from glocal_jax.text.stemming import stem  # here, since `import glocal_jax` loads no text code
    from glocal_jax.text.tidying import tidy

    return tuple(stem(tidy(phrase)).replace("-", " ").split())


def _within(inner: tuple[str, ...], outer: tuple[str, ...]) -> bool:
    return any(outer[at : at + len(inner)] == inner for at in range(len(outer)))


@dataclasses.dataclass(frozen=True)
class Selection:
    """The options of `extract`. Phrases are compared by their stems, whatever the hyphens."""

    top: int = 10
    min_score: float | None = None
    min_words: int = 1
    max_words: int | None = None
    exclude: Collection[str] = ()
    nested: bool = True  # whether a phrase may lie within a better one, or hold one
    max_overlap: float = 1.0  # of shared stems over all stems, with any better phrase

    def __post_init__(self) -> None:
        if isinstance(self.exclude, str):
            raise TypeError("exclude takes a list of phrases, not one string")
        if self.top < 0:
            raise ValueError(f"top must not be negative, but is {self.top}")
        if self.max_words is not None and self.max_words < max(self.min_words, 1):
            raise ValueError("max_words must be at least 1, and at least min_words")
        if not 0 <= self.max_overlap <= 1:
            raise ValueError(f"max_overlap must be from 0 to 1, not {self.max_overlap}")
        object.__setattr__(self, "exclude", tuple(self.exclude))

    def __call__(self, ranking: Iterable[Keyphrase]) -> list[Keyphrase]:
        return list(itertools.islice(self._allowed(ranking), self.top))

    def _allowed(self, ranking: Iterable[Keyphrase]) -> Iterator[Keyphrase]:
        excluded = _excluded(tuple(self.exclude))
        kept: list[tuple[str, ...]] = []
        compares = excluded or not self.nested or self.max_overlap < 1
        for phrase in ranking:
            if self.min_score is not None and phrase.score < self.min_score:
                return
            stems, n_word = _stems(phrase.text) if compares else (), len(phrase.text.split())
            fits = self.min_words <= n_word <= (self.max_words or n_word)
            if fits and stems not in excluded and not self._repeats(stems, kept):
                kept.append(stems)
                yield phrase

    def _repeats(self, stems: tuple[str, ...], kept: list[tuple[str, ...]]) -> bool:
        if not self.nested and any(_within(stems, k) or _within(k, stems) for k in kept):
            return True
        own = set(stems)
        return self.max_overlap < 1 and any(
            len(own.intersection(k)) > self.max_overlap * len(own.union(k)) for k in kept
        )


@functools.lru_cache(1)
def _excluded(phrases: tuple[str, ...]) -> frozenset[tuple[str, ...]]:
    return frozenset(map(_stems, phrases))

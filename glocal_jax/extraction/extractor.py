"""What every keyphrase extractor offers."""

import abc
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Self

from glocal_jax.errors import InputError
from glocal_jax.extraction.chunking import chunked
from glocal_jax.extraction.results import Keyphrase, WordGraph, WordWeight
from glocal_jax.extraction.selection import Selection
from glocal_jax.forking import check_not_forked
from glocal_jax.readers.limits import check_length

_FILE_NAME = re.compile(
    r"\S+\.(txt|text|md|pdf|html?|jsonl?|csv|tsv|gz|docx?|tex|ris|n?bib|n?xml)", re.IGNORECASE
)
_LETTER = re.compile(r"[^\W\d_]")


class TextWarning(UserWarning):
    """A text is not what the model is for."""


class Extractor(abc.ABC):
    """Finds keyphrases. It keeps no state between texts."""

    english = True
    for_posts = False  # then its phrases are a set of tagged spans, not the top of a ranking
    uses_jax = False  # then it cannot be used in a forked process
    styles: tuple[str, ...] = ()  # the kinds of phrases that it can give; the first is its default

    def extract(
        self, text: str, top: int = 10, *, style: str | None = None, **options: Any
    ) -> list[Keyphrase]:
        """Give at most `top` keyphrases of a text, best first, in one of the model's `styles`.

        `options` are `min_score`, `min_words`, `max_words`, `exclude`, `nested` and `max_overlap`.
        """
        select = Selection(top, **options)
        return select(self.styled(style)._rank([self._checked(text)])[0])

    def extract_many(
        self, texts: Iterable[str], top: int = 10, *, style: str | None = None, **options: Any
    ) -> Iterator[list[Keyphrase]]:
        """Give each text's keyphrases, in order. Texts are read lazily and scored in batches."""
        if isinstance(texts, str | bytes):
            raise TypeError("extract_many takes a list of texts; for one string, use extract")
        if hasattr(texts, "columns"):
            raise TypeError(
                'extract_many takes texts, not a table; pass a column, as table["text"]'
            )
        chunks = chunked(map(self._checked, texts), len)
        rankings = itertools.chain.from_iterable(map(self.styled(style)._rank, chunks))
        return map(Selection(top, **options), rankings)

    def attention(self, text: str) -> list[WordWeight]:
        """Give the attention on each token, summing to one, if this model attends to tokens."""
        return []

    def word_graph(self, text: str, size: int = 36) -> WordGraph | None:
        """Give the `size` words with the highest β, if this model attends on a word graph."""
        return None

    def explain(
        self, text: str, top: int = 10, *, style: str | None = None, **options: Any
    ) -> tuple[list[Keyphrase], WordGraph | None, list[WordWeight]]:
        """Give what `extract`, `word_graph` and `attention` give, for the HTML report."""
        select = Selection(top, **options)
        ranking, graph = self.styled(style)._rank_with_graph(self._checked(text))
        return select(ranking), graph, self.attention(text)

    def styled(self, style: str | None) -> Self:
        """Give this model with another default style. The two share their weights."""
        if style is None:
            return self
        if style not in self.styles:
            has = f"it has {' and '.join(self.styles)}" if self.styles else "it has no styles"
            raise InputError(f"this model has no style {style!r}: {has}")
        return self._in_style(style)

    def _in_style(self, style: str) -> Self:
        return self

    def _rank_with_graph(self, text: str) -> tuple[Iterator[Keyphrase], WordGraph | None]:
        """A model with a word graph makes both from one analysis."""
        return self._rank([text])[0], self.word_graph(text)

    @abc.abstractmethod
    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        """Give all of each text's phrases, best first, built as they are asked for."""

    def _checked(self, text: str) -> str:
        if self.uses_jax:
            check_not_forked()
        if not isinstance(text, str):
            hint = "; read the file first" if isinstance(text, os.PathLike) else ""
            raise TypeError(f"a text must be a str, not {type(text).__name__}{hint}")
        check_length(len(text), "the text")
        if len(text) < 1000 and _FILE_NAME.fullmatch(text) and "://" not in text:
            message = f"{text!r} looks like a file name: pass the file's text, not its name"
            warnings.warn(message, TextWarning, stacklevel=3)
        letters = _LETTER.findall(text[:: len(text) // 500 + 1])
        if self.english and 2 * sum(letter > "\u024f" for letter in letters) > len(letters):
            message = "the model is for English, and this text is in another script"
            warnings.warn(message, TextWarning, stacklevel=3)
        return text

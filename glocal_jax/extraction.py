"""What every keyphrase extractor offers."""

import abc
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from glocal_jax.results import Keyphrase, WordGraph, WordWeight
from glocal_jax.selection import Selection

_FILE_NAME = re.compile(r"\S+\.(txt|text|md|pdf|html?|jsonl?|csv|tsv|gz|docx?|tex)", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")
_CHUNK_TEXTS, _CHUNK_CHARACTERS = 512, 400_000  # the most that `extract_many` reads ahead


class Extractor(abc.ABC):
    """Finds keyphrases. It keeps no state between texts."""

    english = True
    for_posts = False  # then its phrases are a set of tagged spans, not the top of a ranking

    def extract(self, text: str, top: int = 10, **options: Any) -> list[Keyphrase]:
        """Give at most `top` keyphrases of a text, best first.

        `options` are `min_score`, `min_words`, `max_words`, `exclude`, `nested` and `max_overlap`.
        """
        select = Selection(top, **options)
        self._check(text)
        return select(self._rank([text])[0])

    def extract_many(
        self, texts: Iterable[str], top: int = 10, **options: Any
    ) -> Iterator[list[Keyphrase]]:
        """Give each text's keyphrases, in order. Texts are read lazily and scored in batches."""
        if isinstance(texts, str | bytes):
            raise TypeError("extract_many takes a list of texts; for one string, use extract")
        rankings = itertools.chain.from_iterable(map(self._rank, self._chunks(texts)))
        return map(Selection(top, **options), rankings)

    def attention(self, text: str) -> list[WordWeight]:
        """Give the attention on each token, summing to one, if this model attends to tokens."""
        return []

    def word_graph(self, text: str, size: int = 36) -> WordGraph | None:
        """Give the `size` words with the highest β, if this model attends on a word graph."""
        return None

    @abc.abstractmethod
    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        """Give all of each text's phrases, best first, built as they are asked for."""

    def _check(self, text: str) -> None:
        from glocal_jax.readers.limits import check_length

        if not isinstance(text, str):
            hint = "; read the file first" if isinstance(text, os.PathLike) else ""
            raise TypeError(f"a text must be a str, not {type(text).__name__}{hint}")
        check_length(len(text), "the text")
        if len(text) < 1000 and _FILE_NAME.fullmatch(text) and "://" not in text:
            message = f"{text!r} looks like a file name: pass the file's text, not its name"
            warnings.warn(message, stacklevel=3)
        letters = _LETTER.findall(text[:: len(text) // 500 + 1])
        if self.english and 2 * sum(letter > "\u024f" for letter in letters) > len(letters):
            warnings.warn(
                "the model is for English, and this text is in another script", stacklevel=3
            )

    def _chunks(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Group texts. The first groups are small, so that the first results come soon."""
        chunk: list[str] = []
        size, room = 16, _CHUNK_CHARACTERS
        for text in texts:
            self._check(text)
            chunk.append(text)
            room -= len(text)
            if len(chunk) == size or room <= 0:
                yield chunk
                chunk, size, room = [], min(4 * size, _CHUNK_TEXTS), _CHUNK_CHARACTERS
        if chunk:
            yield chunk

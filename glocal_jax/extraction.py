"""What every keyphrase extractor offers."""

import abc
import dataclasses
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator

_FILE_NAME = re.compile(r"\S+\.(txt|text|md|pdf|html?|jsonl?|csv|tsv|gz|docx?|tex)", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")
_CHUNK_TEXTS, _CHUNK_CHARACTERS = 64, 400_000  # the most that `extract_many` reads ahead


@dataclasses.dataclass(frozen=True)
class Keyphrase:
    """A phrase as the text spells it, tidied, with its (start, end) character offsets there."""

    text: str
    score: float
    spans: list[tuple[int, int]]


class Extractor(abc.ABC):
    """Finds keyphrases. It keeps no state between texts."""

    def extract(self, text: str, top: int = 10) -> list[Keyphrase]:
        """Give at most `top` keyphrases of a text, best first."""
        _check_top(top)
        _check_text(text)
        return list(itertools.islice(self._rank([text])[0], top))

    def extract_many(self, texts: Iterable[str], top: int = 10) -> Iterator[list[Keyphrase]]:
        """Give each text's keyphrases, in order. Texts are read lazily and scored in batches."""
        _check_top(top)
        if isinstance(texts, str | bytes):
            raise TypeError("extract_many takes a list of texts; for one string, use extract")
        rankings = itertools.chain.from_iterable(map(self._rank, _chunks(texts)))
        return (list(itertools.islice(ranking, top)) for ranking in rankings)

    @abc.abstractmethod
    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        """Give all of each text's phrases, best first, built as they are asked for."""


def _check_top(top: int) -> None:
    if top < 0:
        raise ValueError(f"top must not be negative, but is {top}")


def _check_text(text: str) -> None:
    if not isinstance(text, str):
        hint = "; read the file first" if isinstance(text, os.PathLike) else ""
        raise TypeError(f"a text must be a str, not {type(text).__name__}{hint}")
    if len(text) < 1000 and _FILE_NAME.fullmatch(text):
        message = f"{text!r} looks like a file name: pass the file's text, not its name"
        warnings.warn(message, stacklevel=3)
    letters = _LETTER.findall(text[:: len(text) // 500 + 1])
    if 2 * sum(letter > "\u024f" for letter in letters) > len(letters):  # beyond the Latin blocks
        warnings.warn("the model is for English, and this text is in another script", stacklevel=3)


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    for text in texts:
        _check_text(text)
        chunk.append(text)
        if len(chunk) == _CHUNK_TEXTS or sum(map(len, chunk)) >= _CHUNK_CHARACTERS:
            yield chunk
            chunk = []
    if chunk:
        yield chunk

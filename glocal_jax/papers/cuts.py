"""Shorter copies of training documents, so that a text's length says nothing of its gold."""

import dataclasses
import re
import zlib
from collections.abc import Iterator

import numpy as np

from glocal_jax.readers.documents import Document

_WORDS = 70, 1500  # the range of a cut's length; short ones are likelier
_ONE_LINE, _LOWER_CASE, _UNTITLED = 0.25, 0.15, 0.1  # shares of cuts that are as people paste them


def _first_words(text: str, n_word: int) -> str | None:
    """Cut a text, unless that would leave most of it."""
    if len(text.split(maxsplit=n_word * 3 // 2)) <= n_word * 3 // 2:
        return None
    return text[: -len(text.split(maxsplit=n_word)[-1])].rstrip()


def cuts(document: Document, count: int) -> Iterator[Document]:
    """Yield up to `count` starts of a document, with its gold. They depend on its text alone."""
    random = np.random.default_rng(zlib.crc32(document.text.encode("utf-8", "replace")))
    for part in range(count):
        place = ((part + random.random()) / count) ** 2
        text = _first_words(document.text, int(_WORDS[0] * (_WORDS[1] / _WORDS[0]) ** place))
        if text is None:
            return
        if random.random() < _UNTITLED:
            text = re.sub(r"\A\s*[^\n]{1,200}\n", "", text)
        if random.random() < _ONE_LINE:
            text = " ".join(text.split())
        if random.random() < _LOWER_CASE:
            text = text.lower()
        yield dataclasses.replace(document, text=text)

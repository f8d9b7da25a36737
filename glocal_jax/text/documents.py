"""Give documents their gold: the stems of their phrases."""

import dataclasses
from collections.abc import Iterable, Sequence

from glocal_jax.documents import Document, Gold
from glocal_jax.text.stemming import stem
from glocal_jax.text.tidying import tidy


def stem_gold(phrases: Iterable[str | Sequence[str]]) -> Gold:
    """Stem gold phrases. An item is a phrase, or a list of accepted forms of one phrase."""
    entries = ([phrase] if isinstance(phrase, str) else phrase for phrase in phrases)
    stemmed = (tuple(stem(tidy(form)) for form in forms if form.strip()) for forms in entries)
    return tuple(forms for forms in stemmed if forms)


def with_gold(document: Document) -> Document:
    """Trim the phrases that a user wrote, and stem them."""
    phrases = tuple(filter(None, map(str.strip, document.phrases or ())))
    return dataclasses.replace(document, phrases=phrases, gold=stem_gold(phrases))

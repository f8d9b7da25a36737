"""Give documents their gold: the stems of their phrases."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document, Gold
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


class GoldDocuments:
    """Labelled documents, read anew on each pass so that their texts need not fit in memory.

    Each error or note among them goes to `report` once. It may raise, or let the rest be read.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[], Iterable[Document | InputError]],
        report: Callable[[InputError], None],
    ) -> None:
        self._name, self._read, self._report = name, read, report
        self._reported: set[str] = set()

    def __iter__(self) -> Iterator[Document]:
        found = False
        for item in self._read():
            if isinstance(item, Document):
                found = True
                yield with_gold(item)
            elif str(item) not in self._reported:
                self._report(item)
                self._reported.add(str(item))
        if not found:
            raise InputError(f"{self._name}: holds no labelled document")

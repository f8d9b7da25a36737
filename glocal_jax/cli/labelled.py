"""Labelled data for `train` and `evaluate`."""

from collections.abc import Iterator

from glocal_jax import InputError
from glocal_jax.cli.output import complain, progress
from glocal_jax.documents import Document
from glocal_jax.errors import Note
from glocal_jax.readers.labelled import read_labelled
from glocal_jax.readers.source import Reading
from glocal_jax.text.documents import with_gold


class LabelledData:
    """Documents that can be read several times. A bad one is reported once and left out."""

    def __init__(self, path: str, how: Reading) -> None:
        self.path, self._how = path, how
        self._reported: set[str] = set()
        self.failed = False

    def __iter__(self) -> Iterator[Document]:
        found = False
        for document in progress(read_labelled(self.path, self._how), "reading"):
            if not isinstance(document, InputError):
                found = True
                yield with_gold(document)
            elif str(document) not in self._reported:
                self._reported.add(str(document))
                self.failed = self.failed or not isinstance(document, Note)
                complain(document)
        if not found:
            raise InputError(f"{self.path}: holds no labelled document")

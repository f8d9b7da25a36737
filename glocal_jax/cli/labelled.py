"""Labelled data for `train` and `evaluate`."""

from glocal_jax import InputError
from glocal_jax.cli.output.printing import complain, progress
from glocal_jax.errors import Note
from glocal_jax.readers.labelled import read_labelled
from glocal_jax.readers.source import Reading
from glocal_jax.text.documents import GoldDocuments


class LabelledData(GoldDocuments):
    """Documents that can be read several times. A bad one is reported once and left out."""

    def __init__(self, path: str, how: Reading) -> None:
        super().__init__(
            path, lambda: progress(read_labelled(path, how), "reading"), self._complain
        )
        self.failed = False

    def _complain(self, error: InputError) -> None:
        self.failed = self.failed or not isinstance(error, Note)
        complain(error)

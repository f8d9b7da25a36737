"""Read plain text: whole, or a document for each line."""

import re
from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.source import Source

# Lists of records that are laid out for the eye, with no sure bounds between their fields.
_PRINTED_EXPORTS = {
    r"\s*Scopus\s+EXPORT DATE": "Scopus's plain text; export it as CSV, RIS or BibTeX",
    r"(?s)\s*1[.:] .{,9000}?\bPMID: \d+.{,999}?\n2[.:] ": "PubMed's summaries or abstracts; "
    "save them in the format called PubMed",
}


def read(source: Source) -> Document:
    """Read a file as one document, unless it is an export that was laid out for printing."""
    text = source.text()
    for opening, advice in _PRINTED_EXPORTS.items():
        if not source.how.kind and re.match(opening, text):
            raise InputError(f"{source.path}: holds {advice}, or give --input text")
    return Document(source.path, text)


def read_lines(source: Source) -> Iterator[Document | InputError]:
    """Yield a document for each line, blank ones too, so that output lines up with input."""
    for number, line in enumerate(source.lines(), 1):
        if len(line) > MAX_CHARACTERS:
            yield too_long(f"{source.path}, line {number}")
        else:
            yield Document(f"{source.path}:{number}", line.rstrip("\r\n"))

"""BibTeX and BibLaTeX: a document for each entry, under its key."""

import logging
import re
from collections.abc import Iterator, Mapping

import bibtexparser
from bibtexparser.model import Block, Entry, ParsingFailedBlock, String

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.exports.bibtex_text import plain_text
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.records import reference
from glocal_jax.readers.source import Source

# It logs each entry that it cannot parse, which is reported here with the file's name.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())


class _Fields(Mapping[str, str]):
    """An entry's fields, a line for each repeat. Only those that are asked for are converted."""

    def __init__(self, written: dict[str, list[str]], place: str) -> None:
        self._written, self._place = written, place

    def __getitem__(self, name: str) -> str:
        if name in ("doi", "url", "file"):
            return re.sub(r"\\(?=[_%&#])|[{}]", "", "\n".join(self._written[name]))
        return "\n".join(plain_text(value, self._place) for value in self._written[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def __len__(self) -> int:
        return len(self._written)


def _value(raw: str, strings: dict[str, str]) -> str:
    """Take a field out of its braces or quotes, or look up the @string that it names."""
    raw = raw.strip()
    return raw[1:-1] if raw.startswith(("{", '"')) else strings.get(raw.lower(), raw)


def _despite_repeats(block: Block) -> Block:
    """Exports often repeat a key or a field. The parser keeps such an entry within its error."""
    while isinstance(block, ParsingFailedBlock) and block.ignore_error_block:
        block = block.ignore_error_block
    return block


def _document(entry: Entry, strings: dict[str, str], place: str, default_id: str) -> Document:
    written: dict[str, list[str]] = {}
    for field in entry.fields:
        if value := " ".join(_value(field.value, strings).split()):
            written.setdefault(field.key.lower(), []).append(value)
    fields = _Fields(written, place)
    return reference(
        entry.key or default_id,
        first_filled(fields, ("title", "booktitle")),
        first_filled(fields, ("abstract",)),
        first_filled(fields, ("author_keywords", "keywords", "keyword")),
        fields,
        commas=1,
    )


def read(source: Source) -> Iterator[Document | InputError]:
    text = re.sub(r"\r\n?", "\n", source.text())
    strings: dict[str, str] = {}
    for block in map(_despite_repeats, bibtexparser.parse_string(text, parse_stack=[]).blocks):
        number = (block.start_line or 0) + 1
        place = f"{source.path}, line {number}"
        if isinstance(block, String):
            strings[block.key.lower()] = _value(block.value, strings)
        elif isinstance(block, ParsingFailedBlock):
            yield InputError(f"{place}: the entry has an unmatched brace or lacks a comma")
        elif isinstance(block, Entry):
            try:
                yield _document(block, strings, place, f"{source.path}:{number}")
            except InputError as error:
                yield error

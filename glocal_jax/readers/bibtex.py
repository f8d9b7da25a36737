"""BibTeX and BibLaTeX: a document for each entry, under its key."""

import logging
import re
from collections.abc import Iterator

import bibtexparser
from bibtexparser.model import Block, Entry, ParsingFailedBlock, String

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.records import reference
from glocal_jax.readers.source import Source

# It logs each entry that it cannot parse, which is reported here with the file's name.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())

_FIELDS = (("title", "booktitle"), ("abstract",), ("author_keywords", "keywords", "keyword"))
_UNESCAPED = re.compile(r"(?<!\\)(?:[%&#]|\$(?=\d[\d.,]*(?:\s|$)))")  # vendors leave these bare


def _plain(value: str, name: str) -> str:
    if not re.search(r"[\\$~]|--|``|''", value):
        return value.replace("{", "").replace("}", "")
    from glocal_jax.readers.latex_text import LatexText

    return LatexText(name)(_UNESCAPED.sub(r"\\\g<0>", value))


def _value(raw: str, strings: dict[str, str]) -> str:
    """Take a field out of its braces or quotes, or look up the @string that it names."""
    raw = raw.strip()
    return raw[1:-1] if raw.startswith(("{", '"')) else strings.get(raw.lower(), raw)


def _despite_repeats(block: Block) -> Block:
    """Exports often repeat a key or a field. The parser keeps such an entry within its error."""
    while isinstance(block, ParsingFailedBlock) and block.ignore_error_block:
        block = block.ignore_error_block
    return block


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
            fields: dict[str, list[str]] = {}
            for field in block.fields:
                value = " ".join(_value(field.value, strings).split())
                fields.setdefault(field.key.lower(), []).extend(filter(None, [value]))
            try:
                title, abstract, keywords = (
                    "\n".join(
                        _plain(v, place) for v in next(filter(None, map(fields.get, names)), [])
                    )
                    for names in _FIELDS
                )
            except InputError as error:
                yield error
            else:
                id_ = block.key or f"{source.path}:{number}"
                yield reference(id_, title, abstract, keywords, commas=1)

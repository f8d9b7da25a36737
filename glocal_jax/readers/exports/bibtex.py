"""Read BibTeX and BibLaTeX: a document for each entry, under its key."""

import logging
import re
from collections.abc import Iterator, Mapping

import bibtexparser
from bibtexparser.model import Block, Entry, ParsingFailedBlock, String

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.records import reference
from glocal_jax.readers.source import Source

_DOLLAR = re.compile(r"(?<!\\)\$")
_DISPLAY = re.compile(r"\$\$([^$]{1,400})\$\$")  # which Springer writes for any formula
_MATH_SIGN = re.compile(r"\\[a-zA-Z]|[_^]")
_COMMAND_OR_GROUP = re.compile(r"\\[a-zA-Z]+|\{[^{}]*\}")
_PROSE_WORD = re.compile(r"(?<=\s)[^\W\d_]{2,}[,.;]?(?=\s|$)")
_CURRENCY = re.compile(r"\b(?:US|U\.S\.|AU?|CA?N?|NZ|HK|SG?|NT|R)\Z")
_LONGEST_FORMULA = 400


def _is_formula(before: str, inside: str, after: str) -> bool:
    """Say whether two dollar signs are a pair, and not those of prices."""
    if not inside.strip() or len(inside) > _LONGEST_FORMULA:
        return False
    n_word = len(_PROSE_WORD.findall(_COMMAND_OR_GROUP.sub("", inside)))
    is_price = bool(re.match(r" ?\d", inside))
    if _MATH_SIGN.search(inside):
        return n_word == 0 or (n_word < 4 and not is_price and not before[-1:].isdigit())
    is_spaced = inside != inside.strip()
    price_follows = after[:1].isdigit() or _CURRENCY.search(inside)
    if is_price and (price_follows or _CURRENCY.search(before)):
        return False
    is_between_amounts = before[-1:].isdigit() and inside[-1].isdigit()  # as in 5$/10$
    return n_word == 0 and not is_between_amounts and (not is_spaced or len(inside.strip()) == 1)


def _with_prices_escaped(latex: str) -> str:
    pieces = _DOLLAR.split(_DISPLAY.sub(lambda formula: f"${formula[1].strip()}$", latex))
    escaped, at = pieces[0], 1
    while at < len(pieces):
        if at + 1 < len(pieces) and _is_formula(pieces[at - 1][-9:], pieces[at], pieces[at + 1]):
            escaped += f"${pieces[at]}${{}}{pieces[at + 1]}"
            at += 2
        else:
            escaped += rf"\${pieces[at]}"
            at += 1
    return escaped


def plain_text(value: str, place: str) -> str:
    if not re.search(r"[\\$~]|--|``|''", value):
        return value.replace("{", "").replace("}", "")
    from glocal_jax.readers.latex.text import LatexText

    latex = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", _with_prices_escaped(value))
    return LatexText(place)(latex)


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

"""Read BibTeX and BibLaTeX: a document for each entry, under its key."""

import logging
import re
from collections.abc import Iterator, Mapping

import bibtexparser
from bibtexparser import model
from bibtexparser.model import Block, ParsingFailedBlock

from glocal_jax.errors import InputError, Note
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.records import Entry, read_entry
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
    """Convert a field to plain text. It is LaTeX, but vendors leave "$", "%" and "&" unescaped."""
    if not re.search(r"[\\$~]|--|``|''", value):
        return value.replace("{", "").replace("}", "")
    from glocal_jax.readers.latex.text import LatexText

    latex = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", _with_prices_escaped(value))
    return LatexText(place)(latex)


_OPENS_BLOCK = re.compile(r"(?m)^([ \t]*@)[ \t]*(\w+)(\s*)([{(])")
_VALUE_MARK = re.compile(r"""\\.|[{}"#]|(?<=[}"])\s*+([\w-]++)\s*=(?=\s*[{"])""")
_STRAY_FIELD = re.compile(r"""(?im)^[^%\n]*?\b(?:title|abstract)\s*=\s*[{"]""")
_TEXT_FIELDS = {"title", "abstract"}


class _Fields(Mapping[str, str]):
    """An entry's fields, a line for each repeat. Only those that are asked for are converted."""

    def __init__(self, written: dict[str, list[str]], place: str) -> None:
        self._written, self._place = written, place

    def __getitem__(self, name: str) -> str:
        if name in ("doi", "url", "file"):
            return re.sub(r"\\(?=[_%&#])|[{}]", "", "\n".join(self._written[name]))
        return "\n".join(plain_text(value, self._place) for value in self._written[name])

    def __contains__(self, name: object) -> bool:
        return name in self._written

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def __len__(self) -> int:
        return len(self._written)


def _value(name: str, raw: str, strings: dict[str, str]) -> str:
    """Join the parts that "#" separates: texts in braces or quotes, and the names of @strings."""
    parts, start, depth, is_quoted = [], 0, 0, False
    for mark in _VALUE_MARK.finditer(raw):
        is_outside = depth == 0 and not is_quoted
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        is_quoted ^= mark[0] == '"' and depth == 0
        if is_outside and mark[0] == "#":
            parts.append(raw[start : mark.start()].strip())
            start = mark.end()
        elif is_outside and mark[1] and _TEXT_FIELDS & {name, mark[1].lower()}:
            raise ValueError(f"the entry lacks a comma before {mark[1]}")
    parts.append(raw[start:].strip())
    return "".join(
        part[1:-1] if part.startswith(("{", '"')) else strings.get(part.lower(), part)
        for part in parts
    )


def _despite_repeats(block: Block) -> Block:
    """Recover an entry that repeats a key or a field, which the parser holds within an error."""
    while isinstance(block, ParsingFailedBlock) and block.ignore_error_block:
        block = block.ignore_error_block
    return block


def _blocks(text: str) -> list[Block]:
    """Parse a file, without the parser's own log of the faults that `read` reports."""
    # BibTeX allows a line break before an entry's brace, but the parser takes that for a comment.
    text = _OPENS_BLOCK.sub(r"\1\2\4\3", re.sub(r"\r\n?", "\n", text))
    log, nothing = logging.getLogger("bibtexparser.splitter"), logging.Filter("nothing")
    log.addFilter(nothing)
    try:
        return list(map(_despite_repeats, bibtexparser.parse_string(text, parse_stack=[]).blocks))
    finally:
        log.removeFilter(nothing)


def _document(
    block: model.Entry, strings: dict[str, str], source: Source, number: int
) -> Document | InputError:
    place = f"{source.path}, line {number}"
    written: dict[str, list[str]] = {}
    for field in block.fields:
        name = field.key.lower()
        if value := " ".join(_value(name, field.value, strings).split()):
            written.setdefault(name, []).append(value)
    fields = _Fields(written, place)
    entry = Entry(
        block.key or f"{source.path}:{number}",
        first_filled(fields, ("title", "booktitle")),
        first_filled(fields, ("abstract",)),
        first_filled(fields, ("author_keywords", "keywords", "keyword")),
        fields,
        commas=1,
    )
    return read_entry(entry, source.how.text_column, place, written.items())


def read(source: Source) -> Iterator[Document | InputError]:
    """Yield a document or an error for each entry."""
    strings: dict[str, str] = {}
    for block in _blocks(source.text()):
        number = (block.start_line or 0) + 1
        place = f"{source.path}, line {number}"
        try:
            if isinstance(block, model.Entry):
                yield _document(block, strings, source, number)
            elif isinstance(block, model.String):
                strings[block.key.lower()] = _value("", block.value, strings)
            elif isinstance(block, ParsingFailedBlock):
                yield InputError(f"{place}: the entry has an unmatched brace or lacks a comma")
            elif isinstance(block, model.ImplicitComment) and _STRAY_FIELD.search(block.comment):
                yield Note(f"{place}: a title or an abstract is in no entry, and is left out")
        except ValueError as error:
            yield error if isinstance(error, InputError) else InputError(f"{place}: {error}")

"""Exports with a tag at the start of each field: RIS, PubMed, Web of Science and others."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

import rispy

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.records import reference
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.source import Source

_BARE_TAG = r"([A-Z][A-Z0-9])(?=\s|$)"
_RETYPED = str.maketrans("\u00a0\u2013", " -")  # by a web page or a word processor


@dataclasses.dataclass(frozen=True)
class _Dialect:
    """Each field lists the tags that may hold it, best first."""

    name: str
    tag: str  # a pattern for the start of a field, with the tag as its group
    start: str  # the tag that opens a record
    id: str
    title: str
    abstract: str
    keywords: str


class _Parser(rispy.RisParser):
    """Gives each field as a list of its lines. All but wrapped ones start with a line end."""

    def __init__(self, dialect: _Dialect) -> None:
        self.START_TAG, self.tag = dialect.start, re.compile(dialect.tag)
        tags = " ".join([dialect.id, dialect.title, dialect.abstract, dialect.keywords]).split()
        super().__init__(
            mapping={dialect.start: "start"} | {tag: tag for tag in tags},
            list_tags=tags,
            skip_unknown_tags=True,
        )

    def parse_line(self, line: str) -> tuple[str | None, str]:
        if found := self.tag.match(line):
            return found[1], "\n" + line[found.end() :].strip()
        return None, (" " if line[0] in " \t" else "\n") + line.strip()

    def fields(self, lines: list[str]) -> dict[str, str]:
        """rispy takes the first line for a type, and would drop a record that has no end tag."""
        [record] = self.parse_lines(iter([lines[0], *lines, "ER  - "]))[:1]
        return {tag: "".join(value).strip() for tag, value in record.items()}


def _records(lines: Iterable[str], parser: _Parser) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each record's line number and lines, or None for the lines if they are too long."""
    record: list[str] = []
    first = size = 0
    for number, line in enumerate(lines, 1):
        # Joined files have a BOM in their midst, and Web of Science at times writes "nullPT J".
        line = re.sub(r"^(\ufeff|null(?=PT ))", "", line) if line[0] in "\ufeffn" else line
        line = line[:6].translate(_RETYPED) + line[6:]
        if line.startswith(parser.START_TAG) and parser.parse_line(line)[0] == parser.START_TAG:
            if first:
                yield first, record if size <= MAX_CHARACTERS else None
            first, size, record = number, 0, []
        size += len(line)
        if first and size <= MAX_CHARACTERS:
            record.append(line)
    if first:
        yield first, record if size <= MAX_CHARACTERS else None


def _read(source: Source, dialect: _Dialect) -> Iterator[Document | InputError]:
    parser, number = _Parser(dialect), 0
    wanted = (dialect.id, dialect.title, dialect.abstract, dialect.keywords)
    for number, lines in _records(source.lines(), parser):
        if lines is None:
            yield too_long(f"{source.path}, line {number}")
            continue
        fields = parser.fields(lines)
        id_, title, abstract, keywords = (
            next(filter(None, map(fields.get, tags.split())), "") for tags in wanted
        )
        id_ = id_.partition("\n")[0] or f"{source.path}:{number}"
        yield reference(id_, title, abstract, keywords)
    if not number:
        raise InputError(
            f"{source.path}: holds no {dialect.name} record, which starts with {dialect.start}"
        )


def read_ris(source: Source) -> Iterator[Document | InputError]:
    tag = r"([A-Z][A-Z0-9])(?:  -| -(?=\s|$))"
    return _read(source, _Dialect("RIS", tag, "TY", "ID AN DO", "TI T1 CT BT", "AB N2", "KW"))


def read_pubmed(source: Source) -> Iterator[Document | InputError]:
    """OT holds the authors' keywords. MH, the indexers' headings, is not gold."""
    tag = r"(?=.{4}-)([A-Z][A-Z0-9]{1,3}) *-(?=\s|$)"
    return _read(source, _Dialect("PubMed", tag, "PMID", "PMID", "TI BTI TT", "AB OAB", "OT"))


def read_web_of_science(source: Source) -> Iterator[Document | InputError]:
    """DE holds the authors' keywords. ID, which a program makes, is not gold."""
    return _read(source, _Dialect("Web of Science", _BARE_TAG, "PT", "UT DI", "TI", "AB", "DE"))


def read_refworks(source: Source) -> Iterator[Document | InputError]:
    return _read(source, _Dialect("RefWorks", _BARE_TAG, "RT", "ID DO", "T1", "AB", "K1"))


def read_endnote(source: Source) -> Iterator[Document | InputError]:
    tag = r"(%\S|ER(?=  -))(?=\s|$)"
    return _read(source, _Dialect("EndNote", tag, "%0", "%F %M %R", "%T", "%X", "%K"))

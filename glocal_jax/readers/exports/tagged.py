"""Read exports that start each field with a tag: RIS, PubMed, Web of Science and others."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator

import rispy

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.fields import first_filled
from glocal_jax.readers.limits import MAX_CHARACTERS, too_long
from glocal_jax.readers.records import Entry, read_entry
from glocal_jax.readers.source import Source

_BARE_TAG = r"([A-Z][A-Z0-9])(?=\s|$)"
_RETYPED = str.maketrans("\u00a0\u2013", " -")  # by a web page or a word processor


@dataclasses.dataclass(frozen=True)
class _Dialect:
    """One format's tags. Each part of a record lists the tags that may hold it, best first."""

    name: str
    tag: str  # a pattern for the start of a field, with the tag as its group
    start: str  # the tag that opens a record
    id: str
    title: str
    abstract: str
    keywords: str
    end: str = ""  # the tag that closes a record, where other tags may come before `start`


class _Parser(rispy.RisParser):
    """Parses a record into the lines of each field. A wrapped line starts with a space."""

    START_TAG = "start"

    def __init__(self, tag: str, tags: frozenset[str]) -> None:
        self.tag = re.compile(tag)
        mapping = {"start": "start"} | {tag: tag for tag in tags}
        super().__init__(mapping=mapping, list_tags=list(tags), skip_unknown_tags=True)

    def parse_line(self, line: str) -> tuple[str | None, str]:
        if line == self.START_TAG:
            return line, ""
        if found := self.tag.match(line):
            return found[1], "\n" + line[found.end() :].strip()
        return None, (" " if line[0] in " \t" else "\n") + line.strip()


_parser = functools.lru_cache(256)(_Parser)


@dataclasses.dataclass
class _Record:
    number: int  # of its first line
    lines: list[str] = dataclasses.field(default_factory=list)
    tags: set[str] = dataclasses.field(default_factory=set)
    size: int = 0

    def fields(self, dialect: _Dialect) -> dict[str, str]:
        """Parse the fields. A start and an end tag are added, without which rispy drops text."""
        parser = _parser(dialect.tag, frozenset(self.tags - {"ER"}))
        [record] = parser.parse_lines(iter([parser.START_TAG, *self.lines, "ER  - "]))[:1]
        return {tag: "".join(record[tag]).strip() for tag in record if tag in self.tags}


def _records(lines: Iterable[str], dialect: _Dialect) -> Iterator[_Record]:
    """Gather lines into records. One ends at its end tag, or where the next starts."""
    pattern, record = re.compile(dialect.tag), None
    for number, line in enumerate(lines, 1):
        # Joined files have a BOM in their midst, and Web of Science at times writes "nullPT J".
        line = re.sub(r"^(\ufeff|null(?=PT ))", "", line) if line[0] in "\ufeffn" else line
        line = line[:6].translate(_RETYPED) + line[6:]
        tag = found[1] if (found := pattern.match(line)) else None
        if record and (tag == dialect.end or (tag == dialect.start and tag in record.tags)):
            yield record
            record = None
        if not record and (tag == dialect.start or (tag and dialect.end and tag != dialect.end)):
            record = _Record(number)
        if record and line:
            record.size += len(line)
            record.tags.update([tag] if tag else [])
            if record.size <= MAX_CHARACTERS:
                record.lines.append(line)
    if record:
        yield record


def _read(source: Source, dialect: _Dialect) -> Iterator[Document | InputError]:
    n_record = 0
    for record in _records(source.lines(), dialect):
        if record.tags.isdisjoint(f"{dialect.start} {dialect.title} {dialect.abstract}".split()):
            continue  # a stray tag between records
        n_record += 1
        if record.size > MAX_CHARACTERS:
            yield too_long(f"{source.path}, line {record.number}")
            continue
        fields = record.fields(dialect)
        id_ = first_filled(fields, dialect.id.split()).partition("\n")[0]
        entry = Entry(
            id_ or f"{source.path}:{record.number}",
            first_filled(fields, dialect.title.split()),
            first_filled(fields, dialect.abstract.split()),
            first_filled(fields, dialect.keywords.split()),
            {tag: value.replace("\n", "; ") for tag, value in fields.items()},
        )
        yield read_entry(entry, source.how.text_column, f"{source.path}, line {record.number}")
    if not n_record:
        raise InputError(
            f"{source.path}: holds no {dialect.name} record, which starts with {dialect.start}"
        )


def read_ris(source: Source) -> Iterator[Document | InputError]:
    """Read RIS. Its keywords, KW, are gold."""
    tag = r"([A-Z][A-Z0-9])(?:  -| -(?=\s|$))"
    return _read(source, _Dialect("RIS", tag, "TY", "ID AN DO", "TI T1 CT BT", "AB N2", "KW", "ER"))


def read_pubmed(source: Source) -> Iterator[Document | InputError]:
    """Read MEDLINE's format. The authors' keywords, OT, are gold, and MeSH headings are not."""
    tag = r"(?=.{4}-)([A-Z][A-Z0-9]{1,3}) *-(?=\s|$)"
    return _read(source, _Dialect("PubMed", tag, "PMID", "PMID", "TI BTI TT", "AB OAB", "OT"))


def read_web_of_science(source: Source) -> Iterator[Document | InputError]:
    """Read Web of Science. The authors' keywords, DE, are gold, and Keywords Plus are not."""
    return _read(source, _Dialect("Web of Science", _BARE_TAG, "PT", "UT DI", "TI", "AB", "DE"))


def read_refworks(source: Source) -> Iterator[Document | InputError]:
    """Read RefWorks' tagged format."""
    return _read(source, _Dialect("RefWorks", _BARE_TAG, "RT", "ID DO", "T1", "AB", "K1"))


def read_endnote(source: Source) -> Iterator[Document | InputError]:
    """Read EndNote's tagged format."""
    tag = r"(%\S|ER(?=  -))(?=\s|$)"
    return _read(source, _Dialect("EndNote", tag, "%0", "%F %M %R", "%T", "%X", "%K"))

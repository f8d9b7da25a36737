"""Read a paper's title, abstract, body and captions from JATS or TEI.

JATS is the XML of PubMed Central and of many publishers. TEI is what GROBID makes of a PDF.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.xml import (
    Element,
    content_of,
    first_at,
    is_raised,
    parse_xml,
    stream_records,
    tag_of,
    text_of,
    texts_at,
)
from glocal_jax.readers.prose import CITATION, Prose
from glocal_jax.readers.source import Source


@dataclasses.dataclass(frozen=True)
class Schema:
    """What the tags of one kind of XML mean for an article's prose."""

    blocks: frozenset[str]  # the tags that stand apart from the text around them
    skipped: frozenset[str]  # those that hold no prose
    cites: Callable[[Element], bool]  # whether an element points to a reference or a footnote

    def text(self, parts: Iterable[Element]) -> str:
        prose = Prose()
        for part in parts:
            self._gather(part, prose)
            prose.end_paragraph()
        return prose.text() + "\n"

    def _gather(self, element: Element, prose: Prose) -> None:
        tag = tag_of(element)
        if tag in self.blocks:
            prose.end_paragraph()
        if self.cites(element):
            prose.add(CITATION)
        elif is_raised(element):
            prose.add_raised(text_of(element))
        elif tag not in self.skipped:
            for part in content_of(element):
                if isinstance(part, str):
                    prose.add(part)
                else:
                    self._gather(part, prose)
        if tag in self.blocks:
            prose.end_paragraph()
        elif tag == "s":  # TEI's sentences have no space between them
            prose.add(" ")


_META = "{*}front/{*}article-meta/{*}"
_JATS_TITLE = f"{_META}title-group/{{*}}article-title"
_JATS_PARTS = (
    _JATS_TITLE,
    f"{_META}title-group/{{*}}subtitle",
    f"{_META}abstract",
    "{*}body",
    # Figures and tables may be kept apart from the body.
    *("{*}floats-group", "{*}floats-wrap", "{*}back/{*}fig", "{*}back/{*}table-wrap"),
    *("{*}back/{*}sec/{*}fig", "{*}back/{*}sec/{*}table-wrap"),
)
_JATS_BLOCKS = "p title sec list-item term caption disp-quote break verse-line disp-formula"
_JATS_SKIPPED = (
    "label object-id ref-list fn kwd-group permissions alt-text table disp-formula tex-math "
    "annotation code preformat graphic media"
)


def _jats_cites(element: Element) -> bool:
    if tag_of(element) == "sup":
        return element.find("{*}xref") is not None
    targets = ("bibr", "ref", "fn", "table-fn", "aff")
    return tag_of(element) == "xref" and element.get("ref-type") in targets


_JATS = Schema(frozenset(_JATS_BLOCKS.split()), frozenset(_JATS_SKIPPED.split()), _jats_cites)


def _jats_document(article: Element, id_: str) -> Document:
    names = article.iterfind(f"{_META}contrib-group/{{*}}contrib/{{*}}name")
    fields = {
        "title": " ".join(_JATS.text(article.iterfind(_JATS_TITLE)).split()),
        "year": first_at(article, f"{_META}pub-date/{{*}}year"),
        "doi": first_at(article, f"{_META}article-id[@pub-id-type='doi']"),
        "journal": first_at(article, "{*}front/{*}journal-meta//{*}journal-title"),
        "authors": "; ".join(", ".join(texts_at(name, "*")) for name in names),
        "keywords": "; ".join(texts_at(article, f"{_META}kwd-group/{{*}}kwd")),
    }
    parts = (part for path in _JATS_PARTS for part in article.iterfind(path))
    return Document(id_, _JATS.text(parts), fields=fields)


def read_jats(source: Source) -> Document:
    """Read a file that holds one JATS article."""
    root = parse_xml(source.markup(), source.path)
    articles = [
        a for a in root.iter("{*}article") if any(a.find(p) is not None for p in _JATS_PARTS)
    ]
    if len(articles) != 1:
        advice = "pmc reads a set of them" if articles else "html gives its text"
        raise InputError(f"{source.path}: the XML is not one JATS article; --input {advice}")
    return _jats_document(articles[0], source.path)


def read_jats_set(source: Source) -> Iterator[Document]:
    """Yield a document for each article of one of PubMed Central's sets."""
    for number, article in enumerate(stream_records(source, "article"), 1):
        id_ = first_at(article, f"{_META}article-id")
        yield _jats_document(article, id_ or f"{source.path}:{number}")


_TEI_TITLE = "{*}teiHeader/{*}fileDesc/{*}titleStmt/{*}title"
_PROFILE = "{*}teiHeader/{*}profileDesc/"
_PAPER = "{*}teiHeader/{*}fileDesc/{*}sourceDesc/{*}biblStruct/"  # its own entry, not one it cites
_TEI_PARTS = (_TEI_TITLE, _PROFILE + "{*}abstract", "{*}text/{*}body")
_TEI_BLOCKS = "p head div item figure figDesc formula l lg ab sp"
_TEI_SKIPPED = "listBibl biblStruct note table label formula graphic fw del"


def _tei_cites(element: Element) -> bool:
    return tag_of(element) == "ref" and element.get("type") in ("bibr", "foot")


_TEI = Schema(frozenset(_TEI_BLOCKS.split()), frozenset(_TEI_SKIPPED.split()), _tei_cites)


def read_tei(source: Source) -> Document:
    """Read a TEI file, without its references."""
    root = parse_xml(source.markup(), source.path)
    if tag_of(root) != "TEI":
        raise InputError(f"{source.path}: the XML is not one TEI document")
    dates = root.iterfind("{*}teiHeader/{*}fileDesc//{*}date")
    names = root.iterfind(_PAPER + "{*}analytic/{*}author/{*}persName")
    fields = {
        "title": first_at(root, _TEI_TITLE),
        "date": " ".join(date.get("when") or date.text or "" for date in dates),
        "doi": first_at(root, _PAPER + "/{*}idno[@type='DOI']"),
        "journal": first_at(root, _PAPER + "{*}monogr/{*}title"),
        "authors": "; ".join(" ".join(texts_at(name, "*")) for name in names),
        "keywords": "; ".join(texts_at(root, _PROFILE + "{*}textClass/{*}keywords/{*}term")),
    }
    parts = (part for path in _TEI_PARTS for part in root.iterfind(path))
    return Document(source.path, _TEI.text(parts), fields=fields)

"""JATS, the XML of PubMed Central and many publishers: the title, abstract, body and captions."""

from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.xml import (
    Element,
    first_at,
    parse_xml,
    stream_records,
    tag_of,
    texts_at,
)
from glocal_jax.readers.markup.xml_prose import Schema
from glocal_jax.readers.source import Source

_META = "{*}front/{*}article-meta/{*}"
_TITLE = f"{_META}title-group/{{*}}article-title"
_PARTS = (
    _TITLE,
    f"{_META}title-group/{{*}}subtitle",
    f"{_META}abstract",
    "{*}body",
    # Figures and tables may be kept apart from the body.
    *("{*}floats-group", "{*}floats-wrap", "{*}back/{*}fig", "{*}back/{*}table-wrap"),
    *("{*}back/{*}sec/{*}fig", "{*}back/{*}sec/{*}table-wrap"),
)
_BLOCKS = "p title sec list-item term caption disp-quote break verse-line disp-formula"
_SKIPPED = (
    "label object-id ref-list fn kwd-group permissions alt-text table disp-formula tex-math "
    "annotation code preformat graphic media"
)


def _cites(element: Element) -> bool:
    if tag_of(element) == "sup":
        return element.find("{*}xref") is not None
    targets = ("bibr", "ref", "fn", "table-fn", "aff")
    return tag_of(element) == "xref" and element.get("ref-type") in targets


_JATS = Schema(frozenset(_BLOCKS.split()), frozenset(_SKIPPED.split()), _cites)


def _document(article: Element, id_: str) -> Document:
    names = article.iterfind(f"{_META}contrib-group/{{*}}contrib/{{*}}name")
    fields = {
        "title": " ".join(_JATS.text(article.iterfind(_TITLE)).split()),
        "year": first_at(article, f"{_META}pub-date/{{*}}year"),
        "doi": first_at(article, f"{_META}article-id[@pub-id-type='doi']"),
        "journal": first_at(article, "{*}front/{*}journal-meta//{*}journal-title"),
        "authors": "; ".join(", ".join(texts_at(name, "*")) for name in names),
        "keywords": "; ".join(texts_at(article, f"{_META}kwd-group/{{*}}kwd")),
    }
    parts = (part for path in _PARTS for part in article.iterfind(path))
    return Document(id_, _JATS.text(parts), fields=fields)


def read(source: Source) -> Document:
    root = parse_xml(source.markup(), source.path)
    articles = [a for a in root.iter("{*}article") if any(a.find(p) is not None for p in _PARTS)]
    if len(articles) != 1:
        advice = "pmc reads a set of them" if articles else "html gives its text"
        raise InputError(f"{source.path}: the XML is not one JATS article; --input {advice}")
    return _document(articles[0], source.path)


def read_set(source: Source) -> Iterator[Document]:
    for number, article in enumerate(stream_records(source, "article"), 1):
        id_ = first_at(article, f"{_META}article-id")
        yield _document(article, id_ or f"{source.path}:{number}")

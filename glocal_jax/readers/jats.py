"""JATS, the XML of PubMed Central and many publishers: the title, abstract and body."""

from collections.abc import Iterator

from glocal_jax.documents import Document
from glocal_jax.errors import InputError
from glocal_jax.readers.prose import CITATION, Prose
from glocal_jax.readers.source import Source
from glocal_jax.readers.xml import Element, content_of, parse_xml, tag_of, text_of

_META = "{*}front/{*}article-meta/{*}"
_PARTS = (
    f"{_META}title-group/{{*}}article-title",
    f"{_META}title-group/{{*}}subtitle",
    f"{_META}abstract",
    "{*}body",
)
_SKIPPED = {
    *("label", "object-id", "ref-list", "fn", "kwd-group", "permissions", "alt-text", "table"),
    *("disp-formula", "tex-math", "annotation", "code", "preformat", "graphic", "media"),
}
_BLOCKS = {"p", "title", "sec", "list-item", "term", "caption", "disp-quote", "break", "verse-line"}


def _gather(element: Element, prose: Prose) -> None:
    tag = tag_of(element)
    cites = tag == "xref" and element.get("ref-type") in ("bibr", "ref", "fn", "table-fn", "aff")
    if cites or (tag == "sup" and element.find("{*}xref") is not None):
        prose.add(CITATION)
    elif tag == "sup":
        prose.add_raised(text_of(element))
    elif tag not in _SKIPPED:
        if tag in _BLOCKS:
            prose.end_paragraph()
        for part in content_of(element):
            prose.add(part) if isinstance(part, str) else _gather(part, prose)
    if tag in _BLOCKS or tag == "disp-formula":
        prose.end_paragraph()


def _text(article: Element) -> str:
    prose = Prose()
    for path in _PARTS:
        for part in article.iterfind(path):
            _gather(part, prose)
            prose.end_paragraph()
    return prose.text() + "\n"


def read(source: Source) -> str:
    root = parse_xml(source.markup(), source.path)
    articles = [a for a in root.iter("{*}article") if any(a.find(p) is not None for p in _PARTS)]
    if len(articles) != 1:
        advice = "pmc reads a set of them" if articles else "html gives its text"
        raise InputError(f"{source.path}: the XML is not one JATS article; --input {advice}")
    return _text(articles[0])


def read_set(source: Source) -> Iterator[Document]:
    for number, article in enumerate(parse_xml(source.markup(), source.path).iter("{*}article"), 1):
        id_ = article.findtext(f"{_META}article-id") or f"{source.path}:{number}"
        yield Document(id_.strip(), _text(article))

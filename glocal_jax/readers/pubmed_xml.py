"""PubMed's XML: a document for each article or book, under its PMID."""

from collections.abc import Iterator

from glocal_jax.documents import Document
from glocal_jax.readers.records import reference
from glocal_jax.readers.source import Source
from glocal_jax.readers.xml import Element, parse_xml, text_of


def _lines(record: Element, path: str) -> str:
    return "\n".join(" ".join(text_of(found).split()) for found in record.iterfind(path))


def read(source: Source) -> Iterator[Document]:
    root = parse_xml(source.markup(), source.path)
    for record in root.iter("MedlineCitation", "BookDocument"):
        yield reference(
            _lines(record, "PMID") or f"{source.path}:{record.sourceline}",
            _lines(record, ".//ArticleTitle") or _lines(record, ".//BookTitle"),
            _lines(record, ".//Abstract/AbstractText"),
            _lines(record, "KeywordList/Keyword"),
        )

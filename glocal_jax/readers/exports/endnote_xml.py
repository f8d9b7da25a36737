"""EndNote's XML, which Zotero and Mendeley write too: a document for each record."""

from collections.abc import Iterator

from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.xml import first_at, stream_records, tag_of, text_of, texts_at
from glocal_jax.readers.records import reference
from glocal_jax.readers.source import Source


def read(source: Source) -> Iterator[Document]:
    for number, record in enumerate(stream_records(source, "record"), 1):
        fields = {tag_of(child): text_of(child).strip() for child in record if tag_of(child)}
        fields |= {
            "year": first_at(record, "dates/year"),
            "doi": first_at(record, "electronic-resource-num"),
            "authors": "; ".join(texts_at(record, "contributors/authors/author")),
            "journal": first_at(record, "periodical/full-title", "titles/secondary-title"),
            "keywords": "; ".join(texts_at(record, "keywords/keyword")),
        }
        id_ = first_at(record, "accession-num", "electronic-resource-num", "rec-number")
        yield reference(
            id_ or f"{source.path}:{number}",
            first_at(record, "titles/title"),
            first_at(record, "abstract"),
            fields["keywords"],
            fields,
        )

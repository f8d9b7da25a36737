"""Read the XML of PubMed and of EndNote, which Zotero and Mendeley write too, record by record."""

from collections.abc import Iterator

from glocal_jax.errors import InputError
from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.xml import (
    Element,
    first_at,
    stream_records,
    tag_of,
    text_of,
    texts_at,
)
from glocal_jax.readers.records import Entry, read_entry
from glocal_jax.readers.source import Source

_PUBMED_ABSTRACTS = ("Article/Abstract", "Abstract", "OtherAbstract")  # best first


def _pubmed_fields(record: Element) -> dict[str, str]:
    """Give an article's own fields. The paths are exact, since its references have DOIs too."""
    authors = (
        " ".join(name.text or "" for name in author.iterchildren("LastName", "Initials"))
        or first_at(author, "CollectiveName")
        for author in record.iterfind("*/*/AuthorList/Author")
    )
    return {
        "pmid": first_at(record, "*/PMID"),
        "doi": first_at(
            record, "*/ArticleIdList/ArticleId[@IdType='doi']", "*/*/ELocationID[@EIdType='doi']"
        ),
        "date": first_at(
            record,
            "*/Article/Journal/JournalIssue/PubDate/*",
            "*/Book/PubDate/Year",
            "*/Article/ArticleDate/Year",
        ),
        "journal": first_at(record, "*/Article/Journal/Title"),
        "authors": "; ".join(authors),
        "mesh": "; ".join(texts_at(record, "*/MeshHeadingList/MeshHeading/DescriptorName")),
    }


def read_pubmed(source: Source) -> Iterator[Document | InputError]:
    """Yield a document for each article or book, under its PMID."""
    for record in stream_records(source, "PubmedArticle", "PubmedBookArticle"):
        fields = _pubmed_fields(record)
        abstracts = (texts_at(record, f"*/{path}/AbstractText") for path in _PUBMED_ABSTRACTS)
        entry = Entry(
            fields["pmid"] or f"{source.path}:{record.sourceline}",
            first_at(record, "*/Article/ArticleTitle", "*/ArticleTitle", "*/Book/BookTitle"),
            " ".join(next(filter(None, abstracts), [])),
            "\n".join(texts_at(record, "*/KeywordList/Keyword")),
            fields,
        )
        yield read_entry(entry, source.how.text_column, f"{source.path}, line {record.sourceline}")


def read_endnote(source: Source) -> Iterator[Document | InputError]:
    """Yield a document for each record, under its accession number, DOI or record number."""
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
        entry = Entry(
            id_ or f"{source.path}:{number}",
            first_at(record, "titles/title"),
            first_at(record, "abstract"),
            fields["keywords"],
            fields,
        )
        yield read_entry(entry, source.how.text_column, f"{source.path}, line {record.sourceline}")

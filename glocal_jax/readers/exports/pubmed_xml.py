"""PubMed's XML, of any size: a document for each article or book, under its PMID."""

from collections.abc import Iterator

from glocal_jax.readers.documents import Document
from glocal_jax.readers.markup.xml import Element, first_at, stream_records, texts_at
from glocal_jax.readers.records import reference
from glocal_jax.readers.source import Source


def _fields(record: Element) -> dict[str, str]:
    """The references of an article have DOIs too, so no path is left open."""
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


def read(source: Source) -> Iterator[Document]:
    for record in stream_records(source, "PubmedArticle", "PubmedBookArticle"):
        fields = _fields(record)
        abstract = texts_at(record, "*/Article/Abstract/AbstractText")
        yield reference(
            fields["pmid"] or f"{source.path}:{record.sourceline}",
            first_at(record, "*/Article/ArticleTitle", "*/ArticleTitle", "*/Book/BookTitle"),
            " ".join(abstract or texts_at(record, "*/Abstract/AbstractText")),
            "\n".join(texts_at(record, "*/KeywordList/Keyword")),
            fields,
        )

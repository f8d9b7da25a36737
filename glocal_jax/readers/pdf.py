"""A PDF's text in reading order, without running headers and the numbers of pages and lines."""

from collections.abc import Iterator

import pypdfium2

from glocal_jax.errors import InputError
from glocal_jax.readers.limits import MAX_BINARY_BYTES, check_length
from glocal_jax.readers.pdf_order import joined, reading_order
from glocal_jax.readers.pdf_page import Page, without_headers
from glocal_jax.readers.pdf_runs import read_page
from glocal_jax.readers.source import Source

_LEAST_A_PAGE = 20  # characters, on average


def _pages(data: bytes, name: str) -> Iterator[Page]:
    length = 0
    try:
        with pypdfium2.PdfDocument(data) as document:
            for page in document:
                found = read_page(page)
                page.close()
                length += sum(len(run.text) for run in found.runs)
                check_length(length, name)
                yield found
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise InputError(
            f"{name}: the PDF is {'locked with a password' if locked else 'damaged'}"
        ) from error


def read(source: Source) -> str:
    """Extract the text. A word broken across lines keeps its hyphen, which the tokeniser mends."""
    data, name = source.data(MAX_BINARY_BYTES), source.path
    if b"%PDF-" not in data[:1024]:
        raise InputError(f"{name}: not a PDF, despite its name")
    pages = list(_pages(data, name))
    text = "".join(joined([list(reading_order(runs)) for runs in without_headers(pages)]))
    # A scan often has a cover page, or a stamp on each page, that is real text.
    if not any(map(str.isalpha, text)) or (
        len(pages) > 3 and len(text) < _LEAST_A_PAGE * len(pages)
    ):
        raise InputError(f"{name}: the PDF has little or no text; if it is scanned, run OCR on it")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") + "\n"
